package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { supervisortest.Main(m) }

// folder returns a folder that all may enter and only its owner may write.
func folder(t *testing.T) string {
	dir := proctest.Dir(t)
	proctest.Must(t, os.Chmod(dir, 0o755))
	return dir
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	proctest.WriteFile(t, path, text, 0o755)
	return path
}

// server writes a script that records its PID and becomes a sleep with no environment, as nginx has none.
func server(t *testing.T, dir, name string) string {
	return write(t, filepath.Join(dir, name), "#!/bin/sh\necho $$ >\"$0.pid\"\nexec /usr/bin/env -i /bin/sleep 600\n")
}

// running waits for the server of that script, and returns its PID.
func running(t *testing.T, script string) (pid int) {
	t.Helper()
	proctest.Eventually(t, script+" runs", func() bool {
		text, _ := os.ReadFile(script + ".pid")
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		p := proc.Read(proc.Default(), pid)
		return pid != 0 && p.Running() && p.Name() == "sleep"
	})
	return pid
}

func gone(t *testing.T, pid int) {
	t.Helper()
	proctest.Eventually(t, "the process exits", func() bool { return !proc.Read(proc.Default(), pid).Running() })
}

func terminate(t *testing.T, pid int) {
	t.Helper()
	proctest.Must(t, syscall.Kill(pid, syscall.SIGTERM))
	gone(t, pid)
}

func detect(pid int, spared bool) (*Control, error) {
	table := proc.NewTable(proc.Default())
	return Detect(table, table.Get(pid), spared)
}

func controlled(t *testing.T, pid int, spared bool) *Control {
	t.Helper()
	c, err := detect(pid, spared)
	if c == nil || err != nil {
		t.Fatalf("got %+v, %v; want a control", c, err)
	}
	return c
}

func unsupervised(t *testing.T, pid int) {
	t.Helper()
	if c, err := detect(pid, false); c != nil || err != nil {
		t.Fatalf("got %+v, %v; want no supervisor", c, err)
	}
}

func refused(t *testing.T, pid int, spared bool, texts ...string) {
	t.Helper()
	c, err := detect(pid, spared)
	if err == nil {
		t.Fatalf("got %+v, want a refusal", c)
	}
	holds(t, err.Error()+"\n"+fault.Of(err).Hint, texts...)
}

func holds(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("%q lacks %q", got, text)
		}
	}
}

// signalled requires a control that leaves the stop to a plain signal.
func signalled(t *testing.T, c *Control, watched bool, warnings ...string) {
	t.Helper()
	if c.Stop != nil || c.Once != nil || (c.Respawn > 0) != watched {
		t.Fatalf("got %+v, want a plain signal, watched: %v", c, watched)
	}
	holds(t, strings.Join(c.Warnings, "\n"), warnings...)
}

func hasSettings(t *testing.T, c *Control, want Settings) {
	t.Helper()
	proctest.Equal(t, "settings", fmt.Sprintf("%+v", c.Settings), fmt.Sprintf("%+v", want))
}

func run(t *testing.T, c *action.Command) {
	t.Helper()
	if c == nil {
		t.Fatal("the command is missing")
	}
	var last string
	if err := c.Run(t.Context(), func(line string) { last = line }); err != nil {
		t.Fatalf("%s: %v: %s", c, err, last)
	}
}

func comesBack(t *testing.T, c *Control) {
	t.Helper()
	proctest.Eventually(t, c.Name+" comes back", func() bool { return strings.Contains(c.Comeback(), c.Name) })
}

func staysDown(t *testing.T, c *Control) {
	t.Helper()
	if who := c.Comeback(); who != "" {
		t.Fatalf("it came back: %s", who)
	}
}

// named runs a shell script in a process that calls itself name.
func named(t *testing.T, name, script string, attr *syscall.SysProcAttr) *proctest.Process {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Args[0], cmd.SysProcAttr = name, attr
	return proctest.Start(t, cmd)
}
