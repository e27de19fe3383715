package traffic

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func (s *server) hasRules() bool {
	rules, err := exec.Command(proctest.Need(s.t, "nft"), "list", "ruleset").Output()
	proctest.Must(s.t, err)
	return strings.Contains(string(rules), fmt.Sprint("dport ", s.port))
}

func TestAServerAnswersAgainOnceSoftstopIsAbortedOrKilled(t *testing.T) {
	t.Parallel()
	for program, line := range map[string]string{"node": node, "go": golang} {
		for _, root := range []bool{true, false} {
			t.Run(fmt.Sprint(program, " root ", root), func(t *testing.T) {
				t.Parallel()
				s, random := start(t, line), rand.New(rand.NewPCG(14, 1))
				for i := range 4 * *stops {
					kept := s.client(true)
					s.hold()
					fates, begun := make(chan fate), s.ledger("begin")
					go func() { fates <- kept.post("/hold") }()
					s.awaitBegun(begun + 1)

					call := s.softstop(root, "stop").AwaitStdout(`"stage":"drain","action":"hold new clients of`)
					if i < 2 {
						awaitInFlight(t, call, 1)
						proctest.Eventually(t, "root's gate is in the firewall", func() bool { return s.hasRules() == root })
					}
					time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
					call.Signal(t, []syscall.Signal{syscall.SIGINT, syscall.SIGKILL}[i%2])
					call.Wait(t)

					s.release()
					proctest.Equal(t, "the request in flight", <-fates, answered)
					proctest.Equal(t, "the next on its connection", kept.post("/0"), answered)
					proctest.Equal(t, "one on a new connection", s.client(false).post("/0"), answered)
					proctest.Equal(t, "rules are left", s.hasRules(), false)
					kept.CloseIdleConnections()
				}
			})
		}
	}
}

func TestARequestThatComesDuringADrainsCommandIsFinished(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	// With no probe of its port, it is unused as the stop begins.
	s.Process = proctest.Start(t, s.command(node))
	proctest.Eventually(t, "it listens", func() bool { return proc.NewTable(proc.Default()).IsPort(s.port) })
	leave := "sleep 0.2; until test -s ledger; do sleep 0.01; done"
	s.write("softstop.yaml", fmt.Sprintf("services:\n  web: {port: %d, drain: {exec: '%s'}}\n", s.port, leave))
	call := s.stop("-c", s.dir+"/softstop.yaml").AwaitStdout(`"state":"running"`)
	l := s.send("/hold")
	proctest.Eventually(t, "the gate is closed", s.hasRules)
	s.release()
	call.Exits(0)
	proctest.Equal(t, "clients that were answered", l.wait()[answered], 1)
}

func TestALargeAnswerThatEndsWithItsConnectionIsWholeWithoutRoot(t *testing.T) {
	t.Parallel()
	s := start(t, python)
	conn := s.dial("POST /large HTTP/1.0\r\nContent-Length: 0\r\n\r\n")
	s.awaitBegun(1)
	call := s.softstop(false, "stop")
	awaitInFlight(t, call, 1)
	s.release()
	_ = conn.SetDeadline(time.Now().Add(proctest.Patience))
	if n, err := io.Copy(io.Discard, conn); n < 1<<20 || err != nil {
		t.Errorf("got %d bytes, and %v", n, err)
	}
	call.Exits(0)
}

func TestASiblingOnTheSamePortIsNeitherHeldNorCounted(t *testing.T) {
	t.Parallel()
	s := start(t, python+" reuse")
	l := s.send("/hold")
	sibling := newServer(t)
	sibling.port, sibling.address = s.port, s.address
	sibling.run(sibling.command(python + " reuse"))
	proctest.Eventually(t, "both listen", func() bool {
		listeners, _ := proc.NewTable(proc.Default()).Listeners(proc.Port{Number: s.port})
		return len(listeners) == 2
	})
	call := s.stop()
	awaitInFlight(t, call, 1)
	// The kernel sends each client to one of the two, and those for the target wait.
	proctest.Eventually(t, "the sibling has a request", func() bool {
		if conn, err := net.DialTimeout("tcp", s.address, 50*time.Millisecond); err == nil {
			t.Cleanup(func() { conn.Close() })
			fmt.Fprint(conn, "POST /hold HTTP/1.0\r\nContent-Length: 0\r\n\r\n")
		}
		return sibling.ledger("begin") > 0
	})
	s.release()
	call.Exits(0)
	proctest.Equal(t, "clients that were answered", l.wait()[answered], 1)
}

func TestASupervisorsSocketIsNotHeld(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	listener, err := net.Listen("tcp", s.address)
	proctest.Must(t, err)
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	proctest.Must(t, err)
	defer file.Close()
	cmd := s.command("node $APPS/server.js inherited")
	cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	l := s.run(cmd).send("/hold")
	call := s.stop().AwaitStdout("belongs to another process too")
	proctest.Equal(t, "a new client's fate", s.client(false).post("/0"), answered)
	s.release()
	call.Exits(0)
	proctest.Equal(t, "clients that were answered", l.wait()[answered], 1)
}

func TestAServerInAnotherNetworkNamespaceIsDrainedThere(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	cmd := s.command("sh -c")
	cmd.Args = append(cmd.Args, proctest.Need(t, "ip")+" link set lo up && exec "+strings.Join(s.command(node).Args, " "))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	s.Process = proctest.Start(t, cmd)
	proctest.Eventually(t, "it listens", func() bool {
		listeners, _ := proc.Default().Sockets(s.PID, proc.TCPListeners)
		return len(listeners) > 0
	})
	inside := func(argv ...string) *exec.Cmd {
		return exec.Command(proctest.Need(t, "nsenter"), append([]string{"-n", "-t", fmt.Sprint(s.PID)}, argv...)...)
	}
	client := proctest.Start(t, inside("node", "-e", "fetch('http://"+s.address+"/hold').then(r => r.text()).then(console.log)"))
	s.awaitBegun(1)
	call := s.stop()
	awaitInFlight(t, call, 1)
	proctest.Eventually(t, "the gate is in its namespace", func() bool {
		rules, _ := inside(proctest.Need(t, "nft"), "list", "ruleset").Output()
		return strings.Contains(string(rules), "softstop")
	})
	proctest.Equal(t, "rules in softstop's own", s.hasRules(), false)
	s.release()
	call.Exits(0)
	client.Await(t, "done")
}

func TestARequestOnAUnixSocketIsWaitedForAndThePlanSaysWhatIsUnseen(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.network, s.address = "unix", s.dir+"/socket"
	s.run(s.command("node $APPS/server.js $DIR/socket"))
	conn := s.dial("GET /500 HTTP/1.0\r\n\r\n")
	s.awaitBegun(1)
	s.stop().Exits(0).Says("clients of a unix socket cannot be held")
	if answer, _ := io.ReadAll(conn); !strings.HasSuffix(string(answer), "done") {
		t.Errorf("got %q", answer)
	}
}

func TestAStreamIsLeftForTheAppToEnd(t *testing.T) {
	t.Parallel()
	s := start(t, node+" close")
	conn := s.dial("GET /events HTTP/1.1\r\nHost: a\r\n\r\n")
	s.awaitBegun(1)
	call := s.stop("--drain-timeout", "1h").Exits(0)
	proctest.Equal(t, "the signals", call.Signals(""), "TERM")
	if events, _ := io.ReadAll(conn); !strings.Contains(string(events), "data: bye") {
		t.Errorf("the stream ended with %q", events)
	}
}

func TestADrainEarnsTimeWhileAnswersCome(t *testing.T) {
	t.Parallel()
	s := start(t, node)
	conn := s.dial("GET /download HTTP/1.1\r\nHost: a\r\n\r\n")
	s.awaitBegun(1)
	call := s.stop("--drain-timeout", "1s")
	var got int64
	proctest.Eventually(t, "the drain has a new deadline", func() bool {
		n, _ := io.CopyN(io.Discard, conn, 8<<10)
		got += n
		return len(e2e.All[event.Countdown](call, "")) > 1
	})
	rest, _ := io.Copy(io.Discard, conn)
	call.Exits(0)
	proctest.Equal(t, "the download is whole", got+rest > 24<<20, true)
}
