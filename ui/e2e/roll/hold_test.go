package roll

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

const nginxConfig = `pid $DIR/nginx.pid; error_log $DIR/error.log; events {}
http { access_log off; client_body_temp_path $DIR/t; proxy_temp_path $DIR/t; fastcgi_temp_path $DIR/t; uwsgi_temp_path $DIR/t; scgi_temp_path $DIR/t;
  server { listen 127.0.0.1:<web>; return 200; } }
`

var jar = flag.String("jar", "", "a Spring Boot jar that answers POST /, to restart under load")

func nodeSite(t *testing.T) *site {
	t.Helper()
	proctest.Need(t, "node")
	return newSite(t)
}

func TestALoneServerFailsNoRequest(t *testing.T) {
	t.Parallel()
	const probe = `node -e 'fetch("http://127.0.0.1:<web>").then(a => process.exit(+!a.ok))'`
	for name, service := range map[string]string{
		"found by its port":  "{port: <web>, start: node app.js <web>}",
		"with no check":      "{match: 'app.js <web>', start: sleep 1.5 && exec node app.js <web>}",
		"warming up":         "{port: <web>, start: node app.js <web>, env: {WARMUP: 1500}, ready: {http: 'http://127.0.0.1:<web>/'}}",
		"checked by command": "\n    port: <web>\n    start: node app.js <web>\n    env: {WARMUP: 1500}\n    ready:\n      exec: >-\n        " + probe,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With a hold as long as this, a ready check that the gate kept out would never pass.
			nodeSite(t).services("  web: "+service).failsNone("restart", "web", "--hold", "10m")
		})
	}
	t.Run("with no file", func(t *testing.T) {
		t.Parallel()
		s := nodeSite(t)
		s.serve(s.shell("exec node app.js <web>"))
		s.failsNone("restart", ":<web>")
	})
	t.Run("a jar", func(t *testing.T) {
		t.Parallel()
		if *jar == "" {
			t.Skip("run with -jar")
		}
		s := newSite(t)
		s.serve(s.shell("exec java -jar " + *jar + " --server.address=127.0.0.1 --server.port=<web>"))
		s.failsNone(append([]string{"restart", ":<web>"}, strings.Fields(*rollFlags)...)...)
	})
	t.Run("nginx", func(t *testing.T) {
		t.Parallel()
		proctest.Need(t, "nginx")
		s := newSite(t).write("nginx.conf", nginxConfig).services("  web: {pidfile: nginx.pid, start: nginx -c $DIR/nginx.conf}")
		s.failsNone("restart", "web")
	})
}

func TestAStoresClientsWait(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "redis-server")
	s := newSite(t).services("  db: {port: <db>, start: 'while test -e slow; do sleep 0.01; done; exec redis-server --bind 127.0.0.1 --port <db>'}")
	call := e2e.Start(t, s.write("slow", "").softstop("restart", "db", "--hold", "10m")).AwaitStdout("db: start").Says("it is a data store")
	ping := proctest.Start(t, s.shell("echo asking; redis-cli -p <db> ping"))
	ping.Await(t, "asking")
	proctest.Must(t, os.Remove(filepath.Join(s.dir, "slow")))
	call.Exits(0)
	ping.Await(t, "PONG")
}

func (s *site) awaitRefusal(port string) {
	s.t.Helper()
	if _, err := post(s.port(port)); !errors.Is(err, syscall.ECONNREFUSED) {
		s.t.Fatalf("a client got %v, and no refusal", err)
	}
}

func TestAHoldRunsOut(t *testing.T) {
	t.Parallel()
	s := nodeSite(t).services("  web: {port: <web>, start: node app.js <web>, hold: 300ms}").write("slow", "")
	call := e2e.Start(t, s.softstop("restart", "--json", "web")).AwaitStdout(`"outcome":"stopped"`)
	s.awaitRefusal("web")
	proctest.Must(t, os.Remove(filepath.Join(s.dir, "slow")))
	result := call.Exits(0).Ends("web", event.Started)
	if result.DownMS == 0 || !strings.Contains(result.Reason, s.fill(":<web> was down for")) || !strings.Contains(result.Reason, "hold of 300ms") {
		t.Errorf("the result is %+v", result)
	}
}

func TestTheGateOpensWhenAStartFailsThoughThePlanGoesOn(t *testing.T) {
	t.Parallel()
	s := nodeSite(t).services("  web: {port: <web>, start: test ! -e slow && exec node app.js <web>}\n  other: {port: <other>, start: node app.js <other>}")
	call := e2e.Start(t, s.write("slow", "").softstop("restart", "--json", "--stack", "--hold", "10m")).AwaitStdout(`"outcome":"failed"`)
	s.awaitRefusal("web")
	call.Signal(t, syscall.SIGINT)
	call.Exits(5)
}

func TestWithoutRootThePlanAndTheResultSaySo(t *testing.T) {
	t.Parallel()
	s, nobody := nodeSite(t), proctest.Nobody(t)
	proctest.Must(t, os.Chown(s.dir, int(nobody.Uid), -1))
	server, restart := s.shell("exec node app.js <web>"), s.softstop("restart", ":<web>")
	server.SysProcAttr, restart.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}, &syscall.SysProcAttr{Credential: nobody}
	s.serve(server)
	e2e.Start(t, restart).Exits(0).Says(s.fill("clients of :<web> will be refused"), "takes root", s.fill(":<web> was down for"))
}

func TestAnAnswerInPartsIsFinishedOnAKeptConnection(t *testing.T) {
	t.Parallel()
	s := nodeSite(t).services("  web: {port: <web>, start: node app.js <web>}")
	client := http.Client{Transport: &http.Transport{}}
	get := func(path string) io.Reader {
		answer, err := client.Get(s.fill("http://127.0.0.1:<web>" + path))
		proctest.Must(t, err)
		t.Cleanup(func() { answer.Body.Close() })
		return answer.Body
	}
	for range 3 {
		_, _ = io.ReadAll(get("/"))
	}
	answer := get("/parts")
	_, err := io.ReadFull(answer, make([]byte, 6000))
	proctest.Must(t, err)
	call := e2e.Start(t, s.softstop("restart", "web"))
	rest, err := io.ReadAll(answer)
	proctest.Must(t, err)
	proctest.Equal(t, "the rest of the answer", len(rest), 16000)
	call.Exits(0)
}
