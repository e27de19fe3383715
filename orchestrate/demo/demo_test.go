package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "demo-service":
		if err := Serve(os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	case len(os.Args) == 2 && os.Args[1] == "demo":
		d, err := Start()
		if err != nil {
			panic(err)
		}
		fmt.Println(strings.Trim(fmt.Sprint(d.PIDs()), "[]"), "started")
		time.Sleep(time.Hour)
	default:
		proctest.Main(m)
	}
}

func start(t *testing.T) *Demo {
	d, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func socketOf(pid int) string { return report.SocketPath(os.Geteuid(), pid) }

// gone is false for a zombie too.
func gone(pid int) bool {
	_, process := os.Lstat(fmt.Sprint("/proc/", pid))
	_, socket := os.Lstat(socketOf(pid))
	return process != nil && socket != nil
}

// story is what a service reported of its stop.
type story struct {
	asked   bool
	backlog int64
	last    map[string]report.Message
}

// stop drains a service, grants what it asks for and sends TERM. It returns when the service has left, or the hook
// "ledger" has come as far as it ever does.
func stop(t *testing.T, c *child) story {
	s := story{last: map[string]report.Message{}}
	conn, err := net.Dial("unix", socketOf(c.cmd.Process.Pid))
	if err != nil {
		t.Error(err)
		return s
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * proctest.Patience))
	stage, lines := report.Drain, json.NewDecoder(conn)
	allow := func(d time.Duration) {
		_ = json.NewEncoder(conn).Encode(report.Message{Type: report.TypeStage, Stage: stage, MS: d.Milliseconds()})
	}
	for draining := false; s.last["ledger"].Done < ledgerStall; {
		var m report.Message
		if lines.Decode(&m) != nil {
			break
		}
		s.last[m.Name], s.backlog = m, max(s.backlog, m.Active+m.Queued)
		switch {
		case !draining && m.Completed > 0:
			draining = true
			allow(DrainTimeout)
		case m.Type == report.TypeExtend && stage == report.Drain:
			// The drain's last wish can come after "drained", and must not shorten the terminate stage.
			s.asked = true
			allow(time.Duration(m.MS) * time.Millisecond)
		case m.Phase == report.PhaseDrained:
			stage = report.Terminate
			allow(proctest.Patience)
			_ = c.cmd.Process.Signal(syscall.SIGTERM)
		}
	}
	return s
}

func TestEachServiceStopsInItsOwnWay(t *testing.T) {
	t.Parallel()
	d := start(t)
	var stories [3]story
	var stops sync.WaitGroup
	for i := range stories {
		stops.Go(func() { stories[i] = stop(t, d.children[i]) })
	}
	stops.Wait()
	gateway, orders, billing := stories[0], stories[1], stories[2]
	if gateway.backlog < 10 || gateway.last["access-log"].State != report.Done {
		t.Errorf("gateway: %+v", gateway)
	}
	if !orders.asked || orders.last["workers"].Dropped != 0 || orders.last["db"].State != report.Done {
		t.Errorf("orders: %+v", orders)
	}
	if billing.last["invoices"].State != report.Done || billing.last["ledger"].State != report.Running || gone(d.PIDs()[2]) {
		t.Errorf("billing: %+v", billing)
	}
	if _, err := os.Lstat(socketOf(d.PIDs()[3])); err == nil {
		t.Error("legacy has a socket")
	}
	_ = d.children[2].cmd.Process.Kill()
	_ = d.children[3].cmd.Process.Signal(syscall.SIGTERM)
	for i, c := range d.children {
		proctest.Eventually(t, c.name+" is reaped and its socket is gone", func() bool { return gone(c.cmd.Process.Pid) })
		<-c.reaped
		if clean := i < 2; c.cmd.ProcessState.Success() != clean {
			said, _ := io.ReadAll(c.output)
			t.Errorf("%s ended with %v: %s", c.name, c.cmd.ProcessState, said)
		}
	}
}

func TestServicesHaveTheirOwnNamesAndSessionsAndCloseLeavesNothing(t *testing.T) {
	t.Parallel()
	d := start(t)
	for i, name := range []string{"gateway", "orders", "billing", "legacy"} {
		pid := d.PIDs()[i]
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		fields := strings.Fields(string(stat))
		if fields[1] != "("+name+")" || fields[5] != fmt.Sprint(pid) || !strings.HasPrefix(string(cmdline), name+"\x00") {
			t.Errorf("%s runs as %q with %s", name, cmdline, stat)
		}
	}
	d.Close()
	for _, pid := range d.PIDs() {
		if !gone(pid) {
			t.Errorf("something is left of %d", pid)
		}
	}
}

func TestAKilledParentLeavesNothing(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	self, _ := os.Executable()
	parent := proctest.Start(t, exec.Command(self, "demo"))
	parent.Await(t, "started")
	var pids [4]int
	if _, err := fmt.Sscan(parent.Output(), &pids[0], &pids[1], &pids[2], &pids[3]); err != nil || gone(pids[0]) {
		t.Fatal(pids, err)
	}
	parent.Signal(t, syscall.SIGKILL)
	for _, pid := range pids {
		proctest.Eventually(t, "the service and its socket are gone", func() bool { return gone(pid) })
	}
}

func TestAnUnknownServiceIsAnError(t *testing.T) {
	if err := Serve("nope"); err == nil || !strings.Contains(err.Error(), `"nope"`) {
		t.Errorf("got %v", err)
	}
}
