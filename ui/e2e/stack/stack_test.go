package stack

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
)

func TestAWholeStack(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "nginx")
	proctest.Need(t, "redis-server")
	s := newStack(t, fmt.Sprintf(`services:
  billing:
    port: <billing>
    start: %[1]s Service
    env: {PORT: <billing>, NEXT: <redis>, CALL: INCR orders}
    depends_on: cache
  gateway:
    pidfile: nginx.pid
    start: nginx -p "$PWD" -e stderr -c nginx.conf
    ready: {port: <gateway>}
    depends_on: orders
  cache:
    process: redis-server
    port: <redis>
    start: redis-server --bind 127.0.0.1 --port <redis> --daemonize yes --pidfile redis.pid
  orders:
    pidfile: run/orders.pid
    start: %[1]s Service
    env: {PORT: <orders>, NEXT: <billing>, CALL: POST / HTTP/1.0}
    ready: {http: "http://127.0.0.1:<orders>/ready"}
    depends_on: billing
`, java(t)))
	s.write("nginx.conf", `user root; pid nginx.pid; events {}
		http { access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			server { listen 127.0.0.1:<gateway>; location / { proxy_pass http://127.0.0.1:<orders>; } } }`)
	const (
		starts = "cache:start cache:started billing:start billing:started orders:start orders:started gateway:start gateway:started"
		stops  = "gateway:drain gateway:stopped orders:drain orders:stopped billing:drain billing:stopped cache:terminate cache:stopped"
	)
	s.run(3, "status", "--stack")
	proctest.Equal(t, "start", steps(s.run(0, "start", "--stack", "--json")), starts)
	proctest.Must(s.t, s.post("gateway", "/"))

	orders := s.process("orders")
	s.run(0, "status", "--stack").Says("gateway", "cache", fmt.Sprint(orders.PID), fmt.Sprintf(":%d", s.port("billing")), "running", "http")
	s.run(0, "status", "orders", "--json").Says(fmt.Sprintf(`"pid":%d`, orders.PID), `"phase":"running"`, `"name":"http"`)
	s.run(0, "start", "--stack", "--json").Ends("orders", event.Running)
	s.run(0, "stop", "billing", "--dry-run").Says("orders")

	proctest.Equal(t, "restart", steps(s.run(0, "restart", "--stack", "--json")), stops+" "+starts)
	proctest.Equal(t, "the old orders runs", orders.Again().Running(), false)

	held := make(chan error)
	go func() { held <- s.post("gateway", "/hold") }()
	s.await("orders.out", "holding")
	stop := s.begin("stop", "--stack", "--json").AwaitStdout(`"signal":"QUIT"`)
	s.write("release", "")
	proctest.Must(s.t, <-held)
	proctest.Equal(t, "stop", steps(stop.Exits(0)), stops)
	s.run(3, "status", "--stack")
	s.run(0, "stop", "--stack")

	s.run(0, "start", "--stack")
	count, _ := exec.Command("redis-cli", "-p", fmt.Sprint(s.port("redis")), "get", "orders").Output()
	proctest.Equal(t, "the orders that redis has kept", string(count), "2\n")
	kill := s.run(5, "kill", "--stack", "--json")
	kill.Ends("cache", event.Held)
	if got := steps(kill); !strings.HasPrefix(got, "gateway:kill gateway:killed orders:kill orders:killed billing:kill billing:killed") {
		t.Fatalf("kill: %s", got)
	}
	s.run(0, "kill", "--stack", "--kill", "always")
	for name, port := range s.ports {
		proctest.Equal(t, name+" listens", proctest.Listens(port), false)
	}
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "haproxy")
	file := `services:
  balancer: {pidfile: haproxy.pid, start: haproxy -D -p haproxy.pid -f haproxy.cfg, ready: {port: <front>}}
`
	// A request that has reached an instance is never tried again, so one that is cut shows.
	balancer := "defaults\n mode http\n retries 0\n timeout connect 20s\n timeout client 30s\n timeout server 30s\n timeout check 20s\n" +
		"listen web\n bind 127.0.0.1:<front>\n option httpchk GET /ready\n"
	for _, name := range []string{"web1", "web2", "web3"} {
		file += fmt.Sprintf("  %[1]s: {port: <%[1]s>, start: %[2]s -Dpause=1000 Service, env: {PORT: <%[1]s>}, ready: {http: 'http://127.0.0.1:<%[1]s>/ready'}}\n", name, java(t))
		balancer += fmt.Sprintf(" server %[1]s 127.0.0.1:<%[1]s> check inter 50ms fall 1 rise 1\n", name)
	}
	s := newStack(t, file)
	s.write("haproxy.cfg", balancer)
	s.run(0, "start", "web1", "web2", "web3")
	s.run(0, "start", "balancer")

	var (
		served  atomic.Int64
		enough  atomic.Bool
		clients sync.WaitGroup
	)
	defer func() {
		enough.Store(true)
		clients.Wait()
		t.Logf("%d requests", served.Load())
	}()
	for range 6 {
		clients.Go(func() {
			for ; !enough.Load(); served.Add(1) {
				if err := s.post("front", "/"); err != nil {
					t.Errorf("a request failed: %v", err)
					return
				}
			}
		})
	}
	proctest.Eventually(t, "requests are served", func() bool { return served.Load() > 10 })
	roll := []string{"restart", "web1", "web2", "web3", "--parallel", "1", "--json"}
	turn := func(name string) string { return fmt.Sprintf("%[1]s:drain %[1]s:stopped %[1]s:start %[1]s:", name) }
	proctest.Equal(t, "the roll", steps(s.run(0, roll...)), turn("web1")+"started "+turn("web2")+"started "+turn("web3")+"started")

	third := s.process("web3")
	s.write("web2.broken", "")
	halted := s.run(5, roll...)
	proctest.Equal(t, "the halted roll", steps(halted), turn("web1")+"started "+turn("web2")+"failed web3:skipped")
	if log := halted.Ends("web2", event.Failed).Log; !strings.Contains(strings.Join(log, "\n"), "cannot read the settings") {
		t.Errorf("the log: %q", log)
	}
	proctest.Equal(t, "the third's PID", s.process("web3").PID, third.PID)
	proctest.Must(s.t, s.post("web3", "/ready"))
}
