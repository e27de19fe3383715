package graceful

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func fixture(name string, env ...string) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command(self)
	cmd.Env = append(append(os.Environ(), fixtureVariable+"="+name, "GORACE=atexit_sleep_ms=0"), env...)
	return cmd
}

func start(t *testing.T, cmd *exec.Cmd) *proctest.Process {
	t.Helper()
	proctest.Anywhere(t)
	p := proctest.Start(t, cmd)
	p.Await(t, "ready")
	return p
}

func socketOf(p *proctest.Process) string { return report.SocketPath(os.Geteuid(), p.PID) }

func dialSocket(t *testing.T, path string) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func watch(t *testing.T, path string) *console {
	t.Helper()
	c := newConsole(dialSocket(t, path), 0)
	proctest.Eventually(t, "the state has come", func() bool { return c.phase() != "" })
	return c
}

// wantCleanStop checks the end of simpleApp.
func wantCleanStop(t *testing.T, p *proctest.Process) {
	t.Helper()
	if status := p.Wait(t); status != 0 {
		t.Errorf("the wait status is %#x", int(status))
	}
	var lines []string
	for line := range strings.Lines(p.Output()) {
		if strings.HasPrefix(line, "ran ") || strings.HasPrefix(line, "result:") {
			lines = append(lines, line)
		}
	}
	if got := strings.Join(lines, ""); got != "ran leave\nran outbox\nran db\nresult: <nil>\n" {
		t.Errorf("got %q", got)
	}
}

// stopUnderLoad returns what the stop lost, or "".
func stopUnderLoad(t *testing.T, name string) string {
	port := proctest.Port(t)
	p := start(t, fixture(name, fmt.Sprint("PORT=", port)))
	var answered atomic.Int64
	var clients sync.WaitGroup
	for i := range 16 {
		clients.Go(func() {
			client := http.Client{Transport: &http.Transport{DisableKeepAlives: i%2 == 0}}
			for {
				response, err := client.Post(fmt.Sprint("http://127.0.0.1:", port), "", nil)
				if err != nil {
					return
				}
				if response.Body.Close(); response.StatusCode == http.StatusOK {
					answered.Add(1)
				}
			}
		})
	}
	p.Await(t, "loaded")
	p.Signal(t, syscall.SIGTERM)
	status := p.Wait(t)
	clients.Wait()
	var accepted, stored, foundClosed int64
	_, totals, _ := strings.Cut(p.Output(), "totals:")
	if _, err := fmt.Sscan(totals, &accepted, &stored, &foundClosed); err != nil || status != 0 {
		t.Fatalf("wait status %#x, totals %v", int(status), err)
	}
	if accepted == answered.Load() && accepted == stored && foundClosed == 0 {
		return ""
	}
	return fmt.Sprintf("%d accepted, %d answered, %d stored, %d met a closed database", accepted, answered.Load(), stored, foundClosed)
}

func TestAStopUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	for round := range 20 {
		if lost := stopUnderLoad(t, "ordered"); lost != "" {
			t.Fatalf("round %d: %s", round, lost)
		}
	}
}

func TestTheSameServiceWithUnorderedHooksLosesWork(t *testing.T) {
	t.Parallel()
	for range 20 {
		if lost := stopUnderLoad(t, "unordered"); lost != "" {
			t.Log(lost)
			return
		}
	}
	t.Error("nothing was lost, so the load proves nothing")
}

func TestStuckTasksAndBadHooksAreNamedAndLaterHooksRun(t *testing.T) {
	t.Parallel()
	p := start(t, fixture("troubled"))
	c := watch(t, socketOf(p))
	proctest.Eventually(t, "the task hangs", func() bool { return c.last(report.TypePool, "workers").Queued == 2 })
	p.Signal(t, syscall.SIGTERM)
	<-c.closed
	stuck := c.last(report.TypePool, "workers")
	c.wantPool(t, report.Pool{Name: "workers", State: report.Stuck, Active: 1, Completed: 1, Dropped: 3, Detail: stuck.Detail})
	c.wantHook(t, "later", report.Done)
	for want, m := range map[string]report.Message{
		"graceful.deafTask (fixture_test.go:": stuck,
		"panic: boom":                         c.wantHook(t, "throws", report.Failed),
		"graceful.deafHook (fixture_test.go:": c.wantHook(t, "hangs", report.Timeout),
	} {
		if !strings.Contains(m.Detail, want) {
			t.Errorf("%+v does not say %q", m, want)
		}
	}
	if c.phase() != report.PhaseDone || !c.drainedAt().IsZero() {
		t.Errorf("got %+v", c.all())
	}
	p.Await(t, `result: pool "workers" is stuck in graceful.deafTask`)
}

func TestManyTriggersAtOnceRunEachHookOnce(t *testing.T) {
	t.Parallel()
	cmd := fixture("simple")
	task, _ := cmd.StdinPipe()
	p := start(t, cmd)
	c := watch(t, socketOf(p))
	var triggers sync.WaitGroup
	for range 10 {
		triggers.Go(func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	}
	triggers.Go(func() { _ = cmd.Process.Signal(syscall.SIGUSR2) })
	triggers.Go(func() { c.enter(report.Drain, time.Minute) })
	triggers.Wait()
	task.Close()
	// More of them land between the last hook and the exit.
	for cmd.Process.Signal(syscall.SIGTERM) == nil {
		time.Sleep(100 * time.Microsecond)
	}
	wantCleanStop(t, p)
}

func TestUSR2DrainsAndEachStopSignalStops(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		p := start(t, fixture("simple"))
		c := watch(t, socketOf(p))
		p.Signal(t, syscall.SIGUSR2)
		c.awaitPhase(t, report.PhaseDrained)
		c.wantHook(t, "outbox", report.Pending)
		p.Signal(t, sig)
		wantCleanStop(t, p)
	}
}

func TestNohupStillHolds(t *testing.T) {
	t.Parallel()
	cmd := fixture("simple")
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", `trap "" HUP; exec "$0"`, cmd.Path}
	p := start(t, cmd)
	p.Signal(t, syscall.SIGHUP)
	p.Signal(t, syscall.SIGUSR2)
	p.Await(t, "drained")
	if phase := watch(t, socketOf(p)).phase(); phase != report.PhaseDrained {
		t.Errorf("the phase is %s", phase)
	}
}

func TestLoggingToABrokenPipeDoesNotCutTheStop(t *testing.T) {
	t.Parallel()
	reader, writer, _ := os.Pipe()
	defer writer.Close()
	reader.Close()
	cmd := fixture("simple")
	cmd.Stderr = writer
	p := start(t, cmd)
	p.Signal(t, syscall.SIGTERM)
	wantCleanStop(t, p)
}
