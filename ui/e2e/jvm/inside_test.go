package jvm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func TestQueueFallsOnScreen(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "drains"))
		c := a.console().sees(`pool pool-1 .* 2 active 18 queued`, `hook Plain pending`)
		a.open("go")
		c.sees(`pool pool-1 .* 2 active 8 queued`)
		a.open("rest")
		c.quits(event.Stopped)
	}, 8, 25)
}

func TestAbandonedTasksAreIncomplete(t *testing.T) {
	t.Parallel()
	c := start(t, javatest.Plain(t, 17, "abandons")).stop(event.Incomplete, "TERM", "--drain-timeout=300ms")
	proctest.Equal(t, "the reason", c.Ends("", event.Incomplete).Reason, "pool pool-1 dropped 5 tasks")
}

func TestHooksThatDeadlock(t *testing.T) {
	t.Parallel()
	c := start(t, javatest.Plain(t, 17, "deadlocks")).stop(event.Killed, "TERM KILL", "--term-timeout=2s")
	waited(t, c, report.Terminate, "KILL")
	proctest.Equal(t, "the reports", reported(c), "hook Plain.Ledger running, hook Plain.Outbox running")
	result := c.Ends("", event.Killed)
	for _, part := range []string{"deadlock", "Plain.Ledger", "Plain$Ledger.run:", "Plain.Outbox", "Plain$Outbox.lambda$new$0:"} {
		holds(t, result.Reason, part)
	}
	holds(t, evidence(t, result), "Found one Java-level deadlock")
}

func TestEvidenceOfAGoAppHasItsGoroutines(t *testing.T) {
	t.Parallel()
	c := start(t, goApp(t, "wedged")).stop(event.Killed, "TERM KILL", "--drain-timeout=100ms", "--term-timeout=1s")
	waited(t, c, report.Terminate, "KILL")
	holds(t, evidence(t, c.Ends("", event.Killed)), "goroutine 1 ", "jvm.wedge(")
}

func startTomcat(t *testing.T) (_ *app, port int) {
	t.Helper()
	port = proctest.Port(t)
	a := launch(t, javatest.Tomcat(t, 17, port))
	a.Await(t, javatest.TomcatReady)
	a.open("now")
	proctest.Equal(t, "the status", get(port, "now"), http.StatusOK)
	return a, port
}

func get(port int, gate string) (status int) {
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/%s", port, gate))
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func TestIdleTomcatIsStopped(t *testing.T) {
	t.Parallel()
	a, port := startTomcat(t)
	holds(t, reported(a.stop(event.Stopped, "TERM")), "hook Catalina.CatalinaShutdownHook done", fmt.Sprintf("pool http-nio-127.0.0.1-%d-exec", port))
}

func TestTomcatThatCutsRequestsIsIncomplete(t *testing.T) {
	t.Parallel()
	a, port := startTomcat(t)
	statuses := make(chan int, 3)
	for range cap(statuses) {
		go func() { statuses <- get(port, "later") }()
	}
	proctest.Eventually(t, "the requests have come", func() bool { return strings.Count(a.Output(), "holding /later") == cap(statuses) })
	c := a.console("--drain=none").sees(`pool http-nio\S+ .* 3 active`, `hook Catalina.CatalinaShutdownHook running`)
	for range cap(statuses) {
		proctest.Equal(t, "the status of a request that was cut", <-statuses, 0)
	}
	a.open("later")
	c.sees("dropped 3 tasks").quits(event.Incomplete)
}
