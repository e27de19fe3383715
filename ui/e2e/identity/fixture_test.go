// Package identity tests which process is taken for a service, whom a start runs as, and what a restart keeps.
package identity

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) {
	// These tests wait more than they work.
	_ = flag.Set("test.parallel", "8")
	proctest.Main(m)
}

//go:embed testdata/app.py
var app string

// project is a folder that only root may write to. In what is written there or run there, APP is a script whose name
// no other test has, and <name> is a port.
type project struct {
	t          *testing.T
	dir, state string
	script     string
	ports      proctest.Ports
	// as is who runs the commands, or nil for root.
	as *syscall.Credential
}

func newProject(t *testing.T, file string) *project {
	t.Helper()
	proctest.Need(t, "/usr/bin/python3")
	p := &project{t: t, state: proctest.Dir(t), script: fmt.Sprint("app", proctest.Port(t), ".py"), ports: proctest.Ports{}}
	return p.beside(file)
}

// beside makes another project with a script of the same name.
func (p *project) beside(file string) *project {
	p.t.Helper()
	other := *p
	other.dir = proctest.Dir(p.t)
	proctest.Must(p.t, os.Chmod(other.dir, 0o755))
	other.write("APP", app)
	if file != "" {
		other.write("softstop.yaml", "services:\n  "+strings.ReplaceAll(strings.TrimSpace(file), "\n", "\n  "))
	}
	p.t.Cleanup(func() {
		for _, left := range other.copies() {
			_ = syscall.Kill(left.PID, syscall.SIGKILL)
		}
	})
	return &other
}

func (p *project) asNobody() *project {
	other := *p
	other.as, other.state = proctest.Nobody(p.t), proctest.Dir(p.t)
	return &other
}

// asAnotherOperator has none of the notes of earlier runs.
func (p *project) asAnotherOperator() *project {
	other := *p
	other.state = proctest.Dir(p.t)
	return &other
}

func (p *project) port(name string) int { return p.ports.Of(p.t, name) }

func (p *project) fill(text string) string {
	return p.ports.Fill(p.t, strings.NewReplacer("APP", p.script, "DIR", p.dir).Replace(text))
}

func (p *project) path(name string) string { return filepath.Join(p.dir, p.fill(name)) }

func (p *project) write(name, text string) {
	p.t.Helper()
	proctest.WriteFile(p.t, p.path(name), p.fill(text), 0o755)
}

func (p *project) read(name string) string { return proctest.ReadFile(p.path(name)) }

func (p *project) await(name, text string) {
	p.t.Helper()
	proctest.AwaitFile(p.t, p.path(name), text)
}

func (p *project) shell(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", p.fill(line))
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.as}
	cmd.Env = []string{"XDG_STATE_HOME=" + p.state, "PATH=" + filepath.Dir(e2e.Binary(p.t)) + ":/usr/bin:/bin:/usr/sbin"}
	return cmd
}

func (p *project) begin(line string) *e2e.Call {
	p.t.Helper()
	return e2e.Start(p.t, p.shell(line))
}

// run runs a shell line and requires an exit code.
func (p *project) run(exit int, line string) *e2e.Call {
	p.t.Helper()
	return p.begin(line).Exits(exit)
}

// byHand runs a line that becomes the script, and waits until that is up.
func (p *project) byHand(line string) *proctest.Process {
	p.t.Helper()
	started := proctest.Start(p.t, p.shell(line))
	started.Await(p.t, "up ")
	return started
}

// awaitApp waits until <app> has a listener, and does not connect.
func (p *project) awaitApp() {
	p.t.Helper()
	proctest.Eventually(p.t, "it listens", func() bool {
		on, _ := proc.NewTable(proc.Default()).Listeners(proc.Port{Number: p.port("app")})
		return len(on) > 0
	})
}

// copies lists what runs the script, in any project of the test, with these among its arguments.
func (p *project) copies(args ...string) []*proc.Process {
	found, _ := proc.NewTable(proc.Default()).Scan(func(other *proc.Process) bool {
		lacks := func(arg string) bool { return !slices.Contains(other.Args(), p.fill(arg)) }
		return other.Name() == p.script && other.Running() && !slices.ContainsFunc(args, lacks)
	})
	return found
}

// only requires one copy.
func (p *project) only(args ...string) *proc.Process {
	p.t.Helper()
	found := p.copies(args...)
	if len(found) != 1 {
		p.t.Fatalf("copies with %q: %s", args, proc.List(found))
	}
	found[0].Status()
	return found[0]
}

func (p *project) crash(victim *proc.Process) {
	p.t.Helper()
	proctest.Must(p.t, syscall.Kill(victim.PID, syscall.SIGKILL))
	proctest.Eventually(p.t, "it has gone", func() bool { return !victim.Again().Running() })
}

func stillRuns(t *testing.T, pid int) {
	t.Helper()
	if !proc.Read(proc.Default(), pid).Running() {
		t.Fatalf("PID %d has been stopped", pid)
	}
}
