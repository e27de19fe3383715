// Package servers proves the built binary on Debian's own servers and supervisors.
package servers

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	proctest.Main(m)
}

// server is a program with a folder and a port of its own. A slow request makes the file "began" in that folder, and
// is answered with "done" once the file "go" is there.
type server struct {
	*proctest.Process
	t    *testing.T
	dir  string
	port int
}

func newServer(t *testing.T) *server {
	proctest.NeedNamespaces(t)
	s := &server{t: t, dir: proctest.Dir(t), port: proctest.Port(t)}
	// Supervisors put their children in groups of their own, which only this folder ties to the test.
	t.Cleanup(func() { proc.KillAll(proc.Default(), func(p *proc.Process) bool { return p.Cwd() == s.dir }) })
	return s
}

// fill puts the server's own in place of $DIR and $PORT.
func (s *server) fill(text string) string {
	return strings.NewReplacer("$DIR", s.dir, "$PORT", strconv.Itoa(s.port)).Replace(text)
}

func (s *server) write(name, text string) *server {
	s.t.Helper()
	proctest.WriteFile(s.t, filepath.Join(s.dir, name), s.fill(text), 0o755)
	return s
}

func (s *server) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

// command prepares a program in the server's folder.
func (s *server) command(as *syscall.Credential, program string, args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := exec.Command(proctest.Need(s.t, program))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, s.fill(arg))
	}
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: as}
	return cmd
}

// start runs a program as an unprivileged user, and waits until it listens.
func (s *server) start(program, args string) *server {
	s.t.Helper()
	return s.serve(s.command(proctest.Nobody(s.t), program, strings.Fields(args)...))
}

func (s *server) serve(cmd *exec.Cmd) *server {
	s.t.Helper()
	s.Process = proctest.Start(s.t, cmd)
	return s.listens()
}

func (s *server) listens() *server {
	s.t.Helper()
	proctest.AwaitPort(s.t, s.port)
	return s
}

// output runs a client or a set-up tool to its end.
func (s *server) output(program string, args ...string) string {
	s.t.Helper()
	out, err := s.command(proctest.Nobody(s.t), program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v: %s", program, err, out)
	}
	return strings.TrimSpace(string(out))
}

// at selects the server by its port.
func (s *server) at() string { return ":" + strconv.Itoa(s.port) }

// tree lists the process that the test started and all under it.
func (s *server) tree() []*proc.Process {
	table := proc.NewTable(proc.Default())
	return table.WithDescendants(table.Get(s.PID))
}

// leaves requires that nothing of a tree runs and that the port is free, without waiting for either.
func (s *server) leaves(tree []*proc.Process) {
	s.t.Helper()
	if left := slices.DeleteFunc(tree, func(p *proc.Process) bool { return !p.Again().Running() }); len(left) > 0 {
		s.t.Errorf("left running: %s", proc.List(left))
	}
	if proctest.Listens(s.port) {
		s.t.Errorf("something still listens on %s", s.at())
	}
}

// request is one that is in flight.
type request struct {
	t      *testing.T
	answer chan string
}

// request sends a request to the server, and returns once app is working on it.
func (s *server) request(app *server) request {
	s.t.Helper()
	r := request{s.t, make(chan string, 1)}
	go func() {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * proctest.Patience}
		response, err := client.Get("http://127.0.0.1" + s.at())
		if err != nil {
			r.answer <- err.Error()
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		r.answer <- string(body)
	}()
	proctest.Eventually(s.t, "the request begins", func() bool { return app.has("began") || len(r.answer) > 0 })
	if len(r.answer) > 0 {
		s.t.Fatalf("the request got %q at once", <-r.answer)
	}
	return r
}

func (s *server) release() { _ = os.WriteFile(s.dir+"/go", nil, 0o644) }

func (r request) succeeds() {
	r.t.Helper()
	if got := <-r.answer; got != "done" {
		r.t.Fatalf("the request got %q", got)
	}
}

func (r request) isCut() {
	r.t.Helper()
	if got := <-r.answer; got == "done" {
		r.t.Fatal("the request was answered")
	}
}

// stop starts softstop stop, with no flag that changes what it does.
func stop(t *testing.T, args ...string) *e2e.Call {
	t.Helper()
	return e2e.Start(t, e2e.Command(t, append([]string{"stop", "--json"}, args...)...))
}

// await waits for an event that passes a test, and returns it.
func await[B event.Body](t *testing.T, call *e2e.Call, what string, passes func(B) bool) (found e2e.Timed[B]) {
	t.Helper()
	proctest.Eventually(t, what, func() bool {
		ended, all := !call.Running(), e2e.All[B](call, "")
		at := slices.IndexFunc(all, func(e e2e.Timed[B]) bool { return passes(e.Is) })
		if at >= 0 {
			found = all[at]
		} else if ended {
			t.Fatalf("softstop ended before %s", what)
		}
		return at >= 0
	})
	return found
}

// waitsForClient returns once softstop has begun the stop and has seen that a client is still being served.
func waitsForClient(t *testing.T, call *e2e.Call) {
	t.Helper()
	await(t, call, "it sees the client", func(p event.Progress) bool { return p.Connections != nil && *p.Connections > 0 })
	// The first look can come before the signal, which needs a moment to do any harm.
	time.Sleep(300 * time.Millisecond)
}

// drains stops a server while app holds one of its requests, and requires that the request is finished.
func (s *server) drains(app *server, args ...string) *e2e.Call {
	s.t.Helper()
	inFlight := s.request(app)
	call := stop(s.t, args...)
	waitsForClient(s.t, call)
	app.release()
	inFlight.succeeds()
	call.Exits(0).Ends("", event.Stopped)
	return call
}

func planOf(call *e2e.Call) event.Plan { return e2e.All[event.Plan](call, "")[0].Is }

func wantSignals(t *testing.T, call *e2e.Call, target, want string) {
	t.Helper()
	if got := call.Signals(target); got != want {
		t.Errorf("signals to %q: %q, want %q", target, got, want)
	}
}

// backend is a slow app inside the test, for a proxy to serve.
func backend(t *testing.T) *server {
	s := &server{t: t, dir: proctest.Dir(t)}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = os.WriteFile(s.dir+"/began", nil, 0o644)
		for !s.has("go") {
			time.Sleep(5 * time.Millisecond)
		}
		fmt.Fprint(w, "done")
	}))
	t.Cleanup(app.Close)
	t.Cleanup(s.release)
	s.port, _ = strconv.Atoi(app.URL[strings.LastIndex(app.URL, ":")+1:])
	return s
}

// nginxConfig serves one location.
func nginxConfig(location string) string {
	return `daemon off; pid pid; worker_processes 2; events {} http { access_log off; client_body_temp_path t; proxy_temp_path t;
		fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t; server { listen 127.0.0.1:$PORT; location / { ` + location + ` } } }`
}

const nginxArgs = "-e stderr -p $DIR -c n.conf"

func proxyTo(app *server) string { return "proxy_pass http://127.0.0.1" + app.at() + ";" }

func nginx(t *testing.T, location string) *server {
	return newServer(t).write("n.conf", nginxConfig(location)).start("nginx", nginxArgs)
}

// wsgi is a slow Python app. It runs each line of the file "then", if there is one, before it answers.
const wsgi = `import os, subprocess, time
def application(env, respond):
    open("began", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    for line in open("then") if os.path.exists("then") else []:
        subprocess.run(line, shell=True, check=True)
    respond("200 OK", [("Content-Length", "4")])
    return [b"done"]
`

// nodeApp is a slow app that drains at TERM or INT.
const nodeApp = `const fs = require("fs");
for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => server.close(() => process.exit()));
const server = require("http").createServer((_, response) => {
	fs.writeFileSync("began", "");
	const wait = setInterval(() => fs.existsSync("go") && (clearInterval(wait), response.end("done")), 10);
}).listen($PORT, "127.0.0.1");
`
