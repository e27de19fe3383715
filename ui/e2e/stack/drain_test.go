package stack

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// sleeper is a service named app with these further keys, and its process.
func sleeper(t *testing.T, keys string) (*stack, *proctest.Process) {
	t.Helper()
	s := newStack(t, "services:\n  app:\n    match: ^sleep <app>\n    "+keys)
	return s, proctest.Start(t, exec.Command("sleep", fmt.Sprint(s.port("app"))))
}

func lastHook(t *testing.T, c *e2e.Call, name string) (last report.Hook) {
	t.Helper()
	for _, hook := range e2e.All[event.Hook](c, "app") {
		if hook.Is.Name == name {
			last = hook.Is.Hook
		}
	}
	return last
}

func TestActionsRunInOrderBeforeTheSignal(t *testing.T) {
	t.Parallel()
	var s *stack
	calls := make(chan string, 1)
	balancer := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("X-Key"), " ", string(body), " after ", s.read("left"))
	}))
	s, app := sleeper(t, `drain:
      - exec: kill -0 "$SOFTSTOP_PID" && echo "$SOFTSTOP_NAME $SOFTSTOP_PID" | tee left
      - http: {method: PUT, url: "http://`+balancer.Listener.Addr().String()+`/app?now", headers: {X-Key: k}, body: down}`)
	balancer.Start()
	defer balancer.Close()

	s.run(0, "stop", "app", "--dry-run").Says("tee left", "PUT http://")
	proctest.Equal(t, "what a dry run did", s.read("left"), "")
	stop := s.run(0, "stop", "app", "--json")
	proctest.Equal(t, "the call", <-calls, fmt.Sprintf("PUT /app?now k down after app %d\n", app.PID))
	proctest.Equal(t, "the detail", lastHook(t, stop, "exec kill").Detail, fmt.Sprintf("app %d", app.PID))
	proctest.Equal(t, "signals", stop.Signals("app"), "TERM")
}

func TestAFailedActionShortensNothing(t *testing.T) {
	t.Parallel()
	s, _ := sleeper(t, `terminate: {timeout: 1m}
    drain: [{exec: "echo no route; exit 3"}, {http: "http://127.0.0.1:<closed>/"}, {exec: touch third}]`)
	stop := s.run(4, "stop", "app", "--json").Says("exit status 3", "connection refused")
	stop.Ends("app", event.Incomplete)
	failed := lastHook(t, stop, "exec echo")
	proctest.Equal(t, "the failed action", fmt.Sprint(failed.State, ": ", failed.Detail), "failed: no route")
	proctest.Equal(t, "the third action", lastHook(t, stop, "exec touch").State, report.Done)
	stages := e2e.All[event.Countdown](stop, "app")
	if last := stages[len(stages)-1]; last.Is.Stage != report.Terminate || last.Is.Deadline.Sub(last.Time) < 55*time.Second {
		t.Fatalf("the last stage: %+v", last)
	}
}

func TestTheDeadlineEndsAnActionWithItsChildren(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "setsid")
	s, _ := sleeper(t, `drain: {timeout: 1, exec: "trap '' TERM; echo $$ >pids; (setsid sleep 100 & echo $! >>pids); sleep 100 & echo $! >>pids; wait"}`)
	stop := s.run(4, "stop", "app", "--json")
	proctest.Equal(t, "the action", lastHook(t, stop, "exec trap").State, report.Timeout)
	pids := strings.Fields(s.read("pids"))
	proctest.Equal(t, "its processes", len(pids), 3)
	for _, word := range pids {
		pid, _ := strconv.Atoi(word)
		proctest.Eventually(t, "process "+word+" ends", func() bool { return !proc.Read(proc.Default(), pid).Running() })
	}
}

func TestADrainWaitsUntilNoClientIsLeft(t *testing.T) {
	t.Parallel()
	s := newStack(t, `services:
  app:
    port: <app>
    start: `+proctest.Need(t, "python3")+` -m http.server --bind 127.0.0.1 <app>
    drain: {exec: "true", until: no-connections, timeout: 1m}
`)
	s.run(0, "start", "app")
	client, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", s.port("app")))
	proctest.Must(s.t, err)
	defer client.Close()
	fmt.Fprint(client, "GET / HTTP/1.0\r\n")
	stop := s.begin("stop", "app", "--json").AwaitStdout(`"connections":1`)
	proctest.Equal(t, "signals while a client is connected", stop.Signals("app"), "")
	fmt.Fprint(client, "\r\n")
	if answer, _ := io.ReadAll(client); !strings.HasPrefix(string(answer), "HTTP/1.0 200") {
		t.Fatalf("the answer: %q", answer)
	}
	client.Close()
	stop.Exits(0).Ends("app", event.Stopped)
}
