package launch_test

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		// It is healthy once its folder has no file named "sick".
		panic(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if _, err := os.Stat("sick"); err == nil {
				http.Error(w, "warming up", http.StatusServiceUnavailable)
			}
		})))
	}
	// These tests wait more than they work.
	_ = flag.Set("test.parallel", "16")
	proctest.Main(m)
}

// fixture is a service with a folder and a port of its own.
type fixture struct {
	launch.Service
	t    *testing.T
	port int
}

// service reads the keys of a service, in which PORT is its port and SERVE a command that listens there.
func service(t *testing.T, keys ...string) *fixture {
	t.Helper()
	f := &fixture{t: t, port: proctest.Port(t)}
	// Under its own name, a pattern would take the test's binary for another softstop.
	const server = "/tmp/server"
	self, _ := os.Executable()
	_ = os.Symlink(self, server)
	text := "services:\n  app:\n    " + strings.Join(keys, "\n    ")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "SERVE", server+" serve PORT"), "PORT", fmt.Sprint(f.port))
	file, err := config.Parse(filepath.Join(proctest.Dir(t), "softstop.yaml"), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	f.Service = launch.Service{Service: file.Services[0], File: file, Find: func(table *proc.Table, selector proc.Selector) (int, error) {
		found, err := table.Select(selector)
		if fault.IsNoMatch(err) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		return found[0].PID, nil
	}}
	return f
}

func (f *fixture) starts(want event.Outcome, reasons ...string) launch.Result {
	f.t.Helper()
	return f.requires(f.Start(f.t.Context()), want, reasons...)
}

func (f *fixture) requires(got launch.Result, want event.Outcome, reasons ...string) launch.Result {
	f.t.Helper()
	if got.Outcome != want {
		f.t.Fatalf("got %+v, want %s", got, want)
	}
	for _, reason := range reasons {
		if !strings.Contains(got.Reason, reason) {
			f.t.Fatalf("got %+v, want %q", got, reason)
		}
	}
	if found, _ := f.Find(proc.NewTable(proc.Default()), f.Selector); want.Reached() && (found != got.PID || found == 0) {
		f.t.Fatalf("got %+v, but the selectors find %d", got, found)
	}
	return got
}

func (f *fixture) path(name string) string { return filepath.Join(f.Dir, name) }

func (f *fixture) read(name string) string { return proctest.ReadFile(f.path(name)) }

func (f *fixture) write(name, text string) {
	f.t.Helper()
	proctest.WriteFile(f.t, f.path(name), text, 0o644)
}

func (f *fixture) awaitFile(name string) {
	f.t.Helper()
	proctest.Eventually(f.t, name+" is written", func() bool { return f.read(name) != "" })
}

// occupy makes the test itself listen on the service's port.
func (f *fixture) occupy() net.Listener {
	f.t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", f.port))
	proctest.Must(f.t, err)
	f.t.Cleanup(func() { listener.Close() })
	return listener
}

func process(pid int) *proc.Process { return proc.Read(proc.Default(), pid) }

// follows makes the start a restart of a process of that user.
func (f *fixture) follows(as *syscall.Credential) {
	f.t.Helper()
	cmd := exec.Command("sleep", "100")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	f.Old = launch.ReadOriginal(process(proctest.Start(f.t, cmd).PID), nil)
}
