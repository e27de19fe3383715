package jvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// clients keep their connections alive, and post one request after another. None is ever sent twice.
type clients struct {
	cancel   context.CancelFunc
	running  sync.WaitGroup
	mu       sync.Mutex
	answered int
	// failed has the requests that were sent and got no good answer. One that found no server was never sent.
	failed []string
}

func load(t *testing.T, port int, paths ...string) *clients {
	ctx, cancel := context.WithCancel(context.Background())
	c := &clients{cancel: cancel}
	t.Cleanup(c.stop)
	for i := range 8 {
		dial := func(_ context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		client := &http.Client{Timeout: 2 * proctest.Patience, Transport: &http.Transport{DialContext: dial}}
		c.running.Go(func() {
			for ctx.Err() == nil {
				c.post(client, fmt.Sprintf("http://127.0.0.1:%d/%s", port, paths[i%len(paths)]))
				time.Sleep(time.Duration(i) * 5 * time.Millisecond)
			}
			client.CloseIdleConnections()
		})
	}
	return c
}

func (c *clients) post(client *http.Client, url string) {
	response, err := client.Post(url, "text/plain", nil)
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.answered++
	} else if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "dial" {
		c.failed = append(c.failed, err.Error())
	}
}

func (c *clients) stop() {
	c.cancel()
	c.running.Wait()
}

func (c *clients) String() string {
	c.stop()
	return fmt.Sprintf("clients: %d answered, %d failed", c.answered, len(c.failed))
}

func (c *clients) noneFailed(t *testing.T) {
	t.Helper()
	t.Log(c)
	if c.answered == 0 || c.failed != nil {
		t.Errorf("%s: %q", c, c.failed)
	}
}

// heavy keeps large JVMs from starting all at once.
var heavy = make(chan struct{}, 2)

func takeTurn(t *testing.T) {
	heavy <- struct{}{}
	t.Cleanup(func() { <-heavy })
}

type shop struct {
	boot, jdk        int
	server, shutdown string
	virtual          bool
}

func (s shop) start(t *testing.T) (*app, *clients) {
	port := proctest.Port(t)
	a := start(t, javatest.Boot(t, s.jdk, s.boot, s.server, port, "server.shutdown="+s.shutdown, fmt.Sprint("spring.threads.virtual.enabled=", s.virtual)))
	if s.server == "netty" {
		return a, load(t, port, "quote?ms=300")
	}
	return a, load(t, port, "order?ms=300", "quote?ms=300")
}

func shops() (all []shop) {
	if !thorough {
		return []shop{{2, 8, "tomcat", "immediate", false}, {3, 21, "tomcat", "graceful", true}, {3, 17, "netty", "immediate", false}, {4, 25, "jetty", "immediate", true}}
	}
	for boot, jdk := range map[int]int{2: 8, 3: 21, 4: 25} {
		for _, shutdown := range []string{"immediate", "graceful"} {
			for _, server := range []string{"tomcat", "jetty", "netty"} {
				all = append(all, shop{boot, jdk, server, shutdown, false})
				if boot > 2 && server != "netty" {
					all = append(all, shop{boot, jdk, server, shutdown, true})
				}
			}
		}
	}
	return all
}

func TestSpringBootLosesNothing(t *testing.T) {
	t.Parallel()
	for _, s := range shops() {
		parallel(t, fmt.Sprint(s), func(t *testing.T) {
			takeTurn(t)
			a, clients := s.start(t)
			a.accepts(8, "quote")
			if s.server != "netty" {
				a.callOff(syscall.SIGINT, "mail", func() { a.Await(t, "REFUSING_TRAFFIC") })
				proctest.Eventually(t, "it is ready again", func() bool { return strings.Count(a.Output(), "ACCEPTING_TRAFFIC") == 2 })
				a.accepts(8, "quote", "order")
				a.accepts(1, "report", "audit")
			}
			a.drains()
			losesNothing(t, a)
			clients.noneFailed(t)
			if strings.Contains(a.Output(), "Exception") {
				t.Error("the app has logged an exception")
			}
			if thorough {
				a, clients = s.start(t)
				a.accepts(16, "quote")
				t.Log("kill:", ledgerOf(a.kill()), clients)
			}
		})
	}
}

func TestSpringsGracefulShutdownGetsItsOwnTime(t *testing.T) {
	t.Parallel()
	takeTurn(t)
	port := proctest.Port(t)
	a := start(t, javatest.Boot(t, 17, 3, "tomcat", port, "slow.beans=4"))
	clients := load(t, port, "quote?ms=5000")
	a.accepts(8, "quote")
	clients.cancel()
	c := a.begin("stop", "--drain=none", "--term-timeout=2s")
	c.Wait(t)
	proctest.Equal(t, "the signals", c.Signals(""), "TERM")
	clients.noneFailed(t)
	var steps []int64
	for _, hook := range hooksNamed(c, "spring: beans") {
		steps = append(steps, hook.Done)
	}
	if steps = slices.Compact(steps); len(steps) < 5 || steps[0] != 0 {
		t.Errorf("the count of beans destroyed went %v", steps)
	}
}

func TestStockServersFinishTheirRequests(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"tomcat", "jetty", "the JDK's"} {
		parallel(t, server, func(t *testing.T) {
			takeTurn(t)
			a, clients := startServer(t, server)
			c := e2e.Start(t, e2e.Command(t, "stop", a.pid, "--json")).AwaitStdout(`"event":"stage"`)
			a.open("later")
			ends(t, c, event.Stopped, "TERM")
			clients.stop()
			// A server that the agent does not know is drained from outside, which resets a connection's next request.
			if server == "the JDK's" {
				losesNothing(t, a)
			} else {
				clients.noneFailed(t)
			}
			if thorough {
				a, clients = startServer(t, server)
				a.Signal(t, syscall.SIGTERM)
				proctest.Eventually(t, "the clients have lost their server", func() bool { return !a.Running() || strings.Contains(a.Output(), "Destroying") })
				t.Log("kill:", clients)
			}
		})
	}
}

// startServer returns once eight requests wait for the gate "later".
func startServer(t *testing.T, server string) (*app, *clients) {
	port := proctest.Port(t)
	var a *app
	switch server {
	case "tomcat":
		a, port = startTomcat(t)
	case "jetty":
		a = start(t, javatest.Jetty(t, 17, port))
	default:
		a = start(t, javatest.With(javatest.Careless(t, 17, "httpServer"), fmt.Sprint("-Dport=", port)))
	}
	clients := load(t, port, "later")
	proctest.Eventually(t, "the requests have come", func() bool { return strings.Count(a.Output(), "holding /later") == 8 })
	return a, clients
}

func TestTomcatsUnloadDelayGetsItsTime(t *testing.T) {
	t.Parallel()
	takeTurn(t)
	a, clients := startServer(t, "tomcat")
	c := a.begin("stop", "--drain=none", "--term-timeout=1500ms")
	proctest.Eventually(t, "the deadline moves", func() bool { return strings.Count(c.Stdout(), `"stage":"terminate","action"`) > 1 })
	clients.cancel()
	a.open("later")
	c.Wait(t)
	proctest.Equal(t, "the signals", c.Signals(""), "TERM")
}
