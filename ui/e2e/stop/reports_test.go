package stop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func reporter(t *testing.T, env ...string) *proctest.Process {
	t.Helper()
	proctest.Anywhere(t)
	cmd := exec.Command(proctest.Need(t, "/usr/bin/python3"), filepath.Join(e2e.Root(), "testdata", "apps", "reporter.py"), "orders")
	cmd.Env = append(os.Environ(), env...)
	p := proctest.Start(t, cmd)
	p.Await(t, "ready")
	return p
}

// speaker starts an app that holds TERM back, greets one console, and then runs some Python.
func speaker(t *testing.T, script string) *proctest.Process {
	t.Helper()
	proctest.Anywhere(t)
	cmd := exec.Command(proctest.Need(t, "/usr/bin/python3"), "-c", `import itertools, os, signal, socket, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
listener = socket.socket(socket.AF_UNIX)
listener.bind(os.environ["SOFTSTOP_SOCKET"])
listener.listen()
print("ready", flush=True)
console = listener.accept()[0]
console.sendall(b'{"type":"hello","version":1,"can":["drain","stacks"]}\n')
`+script)
	cmd.Env = []string{report.SocketVariable + "=" + filepath.Join(proctest.Dir(t), "app.sock")}
	p := proctest.Start(t, cmd)
	p.Await(t, "ready")
	return p
}

func TestAnAppWrittenFromTheDocs(t *testing.T) {
	t.Parallel()
	p := reporter(t)
	e2e.Run(t, 0, "status", "--json", strconv.Itoa(p.PID)).Says(`"phase":"running"`, `"name":"workers"`)
	// Were TERM to wait for the deadline, the test would time out.
	call := stop(t, 0, p.PID, "--drain-timeout", "10m")
	call.Ends("reporter.py", event.Stopped)
	pools, hooks := e2e.All[event.Pool](call, ""), e2e.All[event.Hook](call, "")
	if len(pools) < 3 || pools[len(pools)-1].Is.Completed != 10 || hooks[len(hooks)-1].Is.State != report.Done || p.Output() != "ready\ndrained\nflushed\n" {
		t.Errorf("pools %+v, hooks %+v", pools, hooks)
	}
}

func TestSayingDoneDoesNotExcuseTasksThatAreLeft(t *testing.T) {
	t.Parallel()
	p := speaker(t, `console.sendall(b'{"type":"pool","name":"jobs","state":"draining","queued":9}\n')
signal.sigwait([signal.SIGTERM])
console.sendall(b'{"type":"phase","phase":"done"}\n')
`)
	stop(t, 4, p.PID, "--drain-timeout", "100ms").Says(`"outcome":"incomplete"`, "pool jobs still held 9 tasks")
}

func TestASocketIsTrustedOnlyIfItsPeerIsTheTarget(t *testing.T) {
	t.Parallel()
	variable := report.SocketVariable + "=" + filepath.Join(proctest.Dir(t), "app.sock")
	app, cmd := reporter(t, variable), exec.Command("sleep", "600")
	cmd.Env = []string{variable}
	stop(t, 0, proctest.Start(t, cmd).PID).Says("drain skipped")
	if strings.Contains(app.Output(), "drained") {
		t.Error("another process was asked to drain")
	}
	stop(t, 0, app.PID).Says("socket request")
}

func TestHostileAppsAreKilledOnTimeInBoundedMemory(t *testing.T) {
	for name, abuse := range map[string]string{
		"rubbish":      `os.urandom(4096)`,
		"endless line": `b"x" * 65536`,
		"flood":        `b'{"type":"pool","name":"p","state":"open","active":%d}\n{"type":"extend","ms":100000}\n' % i`,
		"many names":   `b"".join(b'{"type":"pool","name":"%d-%d","active":1}\n' % (i, n) for n in range(1000))`,
		"silence":      `time.sleep(600)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := speaker(t, fmt.Sprintf("for i in itertools.count(): console.sendall(%s)", abuse))
			softstop := e2e.Command(t, "stop", "--json", "--drain-timeout=0.5", "--term-timeout=0.5", "--max-extend=0.3", strconv.Itoa(p.PID))
			call := e2e.Start(t, softstop).Exits(4)
			stages := e2e.All[event.Countdown](call, "")
			kill := slices.IndexFunc(stages, func(s e2e.Timed[event.Countdown]) bool { return s.Is.Stage == report.Kill })
			// The margin is for a loaded machine. Waiting for such an app would take minutes.
			if late := stages[kill].Time.Sub(stages[kill-1].Is.Deadline); late < 0 || late > 3*time.Second {
				t.Errorf("KILL came %v after its deadline", late)
			}
			if total := stages[kill-1].Is.Deadline.Sub(stages[0].Time); total > 5*time.Second {
				t.Errorf("the deadlines were stretched to %v", total)
			}
			if kb := softstop.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; kb > 100<<10 {
				t.Errorf("softstop grew to %d kB", kb)
			}
		})
	}
}

func TestAClosedPipeDoesNotEndAStop(t *testing.T) {
	t.Parallel()
	p := reporter(t)
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	read.Close()
	defer write.Close()
	cmd := e2e.Command(t, "stop", "--json", strconv.Itoa(p.PID))
	cmd.Stdout = write
	if status := proctest.Start(t, cmd).Wait(t); status != 0 || !strings.Contains(p.Output(), "flushed") {
		t.Errorf("softstop ended with %v", status)
	}
}

func TestTheDemoLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	call := e2e.Run(t, 4, "demo", "--yes", "--json")
	call.Ends("billing", event.Killed)
	for _, name := range []string{"gateway", "orders", "legacy"} {
		call.Ends(name, event.Stopped)
	}
	for _, result := range e2e.All[event.Result](call, "") {
		if _, err := os.Lstat(report.SocketPath(os.Geteuid(), result.PID)); err == nil || proc.Read(proc.Default(), result.PID).Running() {
			t.Errorf("%s has left its process or its socket", result.Target)
		}
	}
	drains := slices.DeleteFunc(e2e.All[event.Countdown](call, "orders"), func(s e2e.Timed[event.Countdown]) bool { return s.Is.Stage != report.Drain })
	if len(drains) < 2 {
		t.Error("orders got no more time")
	}
}
