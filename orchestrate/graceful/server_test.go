package graceful

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func (r *rig) serveHTTP(handler http.HandlerFunc, http2 bool) *httptest.Server {
	ts := httptest.NewUnstartedServer(handler)
	r.Server("http", ts.Config)
	if ts.EnableHTTP2 = http2; http2 {
		ts.StartTLS()
	} else {
		ts.Start()
	}
	r.t.Cleanup(ts.Close)
	return ts
}

// get answers with the body, or with the error's text.
func get(ts *httptest.Server) <-chan string {
	answer := make(chan string, 1)
	go func() {
		response, err := ts.Client().Get(ts.URL)
		if err != nil {
			answer <- err.Error()
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		answer <- string(body)
	}()
	return answer
}

func (c *console) awaitActive(t *testing.T, n int64) {
	t.Helper()
	proctest.Eventually(t, "requests are in flight", func() bool { return c.last(report.TypePool, "http").Active == n })
}

func TestAServerClosesItsPortAndFinishesItsRequests(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		r, release, body := newRig(t), make(chan struct{}), strings.Repeat("x", 1<<20)
		ts := r.serveHTTP(func(w http.ResponseWriter, _ *http.Request) { <-release; fmt.Fprint(w, body) }, http2)
		c := r.connect(0)
		first := get(ts)
		c.awaitActive(t, 1)
		second := get(ts)
		c.awaitActive(t, 2)
		r.Drain()
		port := ts.Listener.Addr().(*net.TCPAddr).Port
		proctest.Eventually(t, "the port closes", func() bool { return !proctest.Listens(port) })
		c.awaitPhase(t, report.PhaseDraining)
		close(release)
		if <-first != body || <-second != body {
			t.Error("a response was cut")
		}
		c.awaitPhase(t, report.PhaseDrained)
		c.wantPool(t, report.Pool{Name: "http", State: report.Done, Completed: 2})
		r.finish()
	}
}

func TestARequestThatOutlastsTheStopIsCancelledAndCounted(t *testing.T) {
	r, cancelled := newRig(t, DrainTimeout(0)), make(chan struct{})
	ts := r.serveHTTP(func(w http.ResponseWriter, request *http.Request) {
		// Closing the server does not reach a hijacked connection.
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		<-request.Context().Done()
		close(cancelled)
	}, false)
	c := r.connect(0)
	answer := get(ts)
	c.awaitActive(t, 1)
	r.finish(`pool "http"`, "1 dropped")
	<-cancelled
	<-answer
}

func TestANewConnectionGetsItsFirstAnswerAndASilentOneDoesNotHoldTheDrain(t *testing.T) {
	r := newRig(t)
	ts := r.serveHTTP(func(http.ResponseWriter, *http.Request) {}, false)
	s := r.pools[0].work.(*server)
	dial := func(nth int) net.Conn {
		conn, err := net.Dial("tcp", ts.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		proctest.Eventually(t, "it is accepted", func() bool { return len(s.unused()) == nth })
		return conn
	}
	slow := dial(1)
	for _, conn := range s.unused() {
		// A loaded machine must not use up the connection's time.
		conn.accepted = time.Now().Add(time.Minute)
	}
	dial(2)
	c := r.connect(0)
	fmt.Fprint(slow, "GET / HTTP/1.1\r\n")
	r.Drain()
	proctest.Eventually(t, "the server drains", func() bool { return c.last(report.TypePool, "http").State == report.Draining })
	fmt.Fprint(slow, "Host: test\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(slow), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if !response.Close {
		t.Error("the client was not told to close")
	}
	r.finish()
}
