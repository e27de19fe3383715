package traffic

import (
	"fmt"
	"net"
	"slices"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

var five = slices.Repeat([]string{"/hold"}, 5)

// idle opens connections that have had one, two and three answers, and one that has said nothing.
func (s *server) idle() {
	for answers := 1; answers <= 3; answers++ {
		c := s.client(true)
		for range answers {
			proctest.Equal(s.t, "the request's fate", c.post("/0"), answered)
		}
	}
	s.dial("")
}

func (s *server) dial(text string) net.Conn {
	conn, err := net.Dial(s.network, s.address)
	proctest.Must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, text)
	return conn
}

func TestRequestsInFlightAreALossAndIdleConnectionsAreNot(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{"node": node, "python": python, "go": golang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, line)
			s.idle()
			l := s.send(five...)
			wantCut(t, s.stop("--drain", "none"), 5)
			proctest.Equal(t, "clients that were cut", l.wait()[cut], 5)

			s = start(t, line)
			s.idle()
			saw := s.stop("--drain", "none").Exits(0).Ends("", event.Stopped).Saw
			proctest.Equal(t, "what was seen", fmt.Sprint(saw), "[traffic]")
		})
	}
}

func TestClientsLeftInTheAcceptQueueAreALoss(t *testing.T) {
	t.Parallel()
	s := start(t, node)
	s.Signal(t, syscall.SIGSTOP)
	for range 3 {
		s.dial("GET /hold HTTP/1.0\r\n\r\n")
	}
	wantCut(t, s.stop("--drain", "none"), 3)
}

func TestUwsgiOnAUnixSocketIsDrainedAndItsCutRequestsAreCounted(t *testing.T) {
	t.Parallel()
	begin := func() (*server, *load) {
		s := newServer(t)
		s.network, s.address = "unix", s.dir+"/socket"
		s.run(s.command("uwsgi_python3 --master -p 2 --http-socket $DIR/socket --pythonpath $APPS -w server:wsgi"))
		return s, s.send("/hold", "/hold")
	}
	s, l := begin()
	call := s.stop()
	awaitInFlight(t, call, 2)
	s.release()
	call.Exits(0)
	proctest.Equal(t, "clients that were answered", l.wait()[answered], 2)

	s, _ = begin()
	wantCut(t, s.stop("--drain", "none"), 2)
}

func TestAWatchCountsTheRequestsThatSomeoneElseCuts(t *testing.T) {
	t.Parallel()
	s := start(t, node)
	s.idle()
	s.send(five...)
	call := s.softstop(true, "watch")
	awaitInFlight(t, call, 5)
	s.Signal(t, syscall.SIGTERM)
	wantCut(t, call, 5)
}

func TestARequestThatIsAnsweredAfterTheDrainRanOutIsNoLoss(t *testing.T) {
	t.Parallel()
	s := start(t, node+" close")
	l := s.send("/hold")
	call := s.stop("--drain-timeout", "200ms").AwaitStdout(`"signal":"TERM"`)
	s.release()
	call.Exits(0).Ends("", event.Stopped)
	proctest.Equal(t, "clients that were answered", l.wait()[answered], 1)
}

func TestADownloadThatIsCutIsALoss(t *testing.T) {
	t.Parallel()
	s := start(t, python)
	conn := s.dial("POST /download HTTP/1.1\r\nContent-Length: 0\r\n\r\n")
	_, err := conn.Read(make([]byte, 1))
	proctest.Must(t, err)
	wantCut(t, s.stop("--drain-timeout", "300ms", "--max-extend", "0"), 1)
}

func TestAServerWithOnlyIdleConnectionsIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	s := start(t, node)
	s.idle()
	s.websocket()
	call := s.stop("--drain-timeout", "1h").Exits(0)
	proctest.Equal(t, "pools shown", len(e2e.All[event.Pool](call, "")), 0)
}

func TestTheOpenConnectionIsWhyAServerHangs(t *testing.T) {
	t.Parallel()
	s := start(t, node+" close")
	s.websocket()
	s.stop("--term-timeout", "2s").Exits(4).Says(`"reason":"it still has 1 open connection (`)
}

func TestDrainOnlyIsNotEarnedByAHoldThatEndsWithSoftstop(t *testing.T) {
	t.Parallel()
	s := start(t, node)
	s.stop("--drain-only").Exits(5).Says("would end with softstop")

	s.write("softstop.yaml", fmt.Sprintf("services:\n  web: {port: %d, drain: {exec: 'true'}}\n", s.port))
	l := s.send("/hold")
	drain := []string{"--drain-only", "-c", s.dir + "/softstop.yaml"}
	s.stop(append(drain, "--drain-timeout", "300ms")...).Exits(5).Says("it still has 1 request in flight")
	s.release()
	s.stop(drain...).Exits(0).Ends("", event.Drained)
	proctest.Equal(t, "clients that were answered", l.wait()[answered], 1)
}

func (s *server) websocket() {
	_, err := s.dial("GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n").Read(make([]byte, 200))
	proctest.Must(s.t, err)
}
