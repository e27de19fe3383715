package servers

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestProxiesFinishARequest(t *testing.T) {
	t.Parallel()
	var apache string
	for _, module := range []string{"mpm_event", "authz_core", "proxy", "proxy_http"} {
		apache += fmt.Sprintf("LoadModule %s_module /usr/lib/apache2/modules/mod_%[1]s.so\n", module)
	}
	apache += "ServerName a\nListen 127.0.0.1:$PORT\nPidFile pid\nErrorLog log\nDefaultRuntimeDir .\nProxyPass / http://BACKEND/\n"
	for _, proxy := range []struct{ program, args, config, signals string }{
		{"nginx", nginxArgs, nginxConfig("proxy_pass http://BACKEND;"), "QUIT"},
		{"haproxy", "-W -S $DIR/master -f n.conf", "global\n maxconn 9\nlisten a\n mode http\n bind 127.0.0.1:$PORT\n server app BACKEND\n", "USR1"},
		{"apache2", "-d $DIR -f n.conf -DFOREGROUND", apache, "WINCH"},
	} {
		t.Run(proxy.program, func(t *testing.T) {
			t.Parallel()
			app := backend(t)
			s := newServer(t).write("n.conf", strings.Replace(proxy.config, "BACKEND", "127.0.0.1"+app.at(), 1)).start(proxy.program, proxy.args)
			// haproxy's master executes itself again after it has forked, and loses a signal until it answers.
			proctest.Eventually(t, "the master is ready", func() bool { return proxy.program != "haproxy" || answers(s.dir+"/master") })
			inFlight, tree := s.request(app), s.tree()
			call := stop(t, s.at())
			await(t, call, "the listener closes with a client left", func(p event.Progress) bool {
				// haproxy's master keeps its own socket open.
				closed := p.Listener == event.ListenerClosed || proxy.program == "haproxy"
				return closed && p.Connections != nil && *p.Connections == 1 && p.Workers > 0
			})
			proctest.Eventually(t, "the port closes", func() bool { return !proctest.Listens(s.port) })
			app.release()
			inFlight.succeeds()
			call.Exits(0).Ends(proxy.program, event.Stopped)
			wantSignals(t, call, "", proxy.signals)
			s.leaves(tree)
		})
	}
}

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	fmt.Fprintln(conn, "show proc")
	n, _ := conn.Read(make([]byte, 1))
	return n > 0
}

func TestGunicornFinishesARequestAndItsQueue(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.py", wsgi).start("gunicorn", "-b 127.0.0.1:$PORT app")
	inFlight, tree := s.request(s), s.tree()
	queued, err := net.Dial("tcp", "127.0.0.1"+s.at())
	proctest.Must(t, err)
	defer queued.Close()
	fmt.Fprint(queued, "GET / HTTP/1.0\r\n\r\n")
	call := stop(t, s.at())
	await(t, call, "one client is served and one waits", func(p event.Progress) bool {
		return p.Listener == event.ListenerOpen && p.Workers == 1 && p.Connections != nil && *p.Connections == 1 && len(p.Clients) == 1 &&
			p.Queue != nil && *p.Queue == 1
	})
	s.release()
	inFlight.succeeds()
	if answer, err := io.ReadAll(queued); !strings.Contains(string(answer), "200 OK") {
		t.Errorf("the client in the queue got %q, %v", answer, err)
	}
	call.Exits(0).Ends("gunicorn", event.Stopped)
	wantSignals(t, call, "", "TERM")
	s.leaves(tree)
	if drain := planOf(call).Targets[0].Stages[0]; drain.TimeoutMS <= 30000 {
		t.Errorf("the drain has %d ms, which cuts in before gunicorn's own limit", drain.TimeoutMS)
	}
}

func TestARequestThatGunicornCutsAtItsOwnLimitIsIncomplete(t *testing.T) {
	t.Parallel()
	// The master outlives its worker, so the last look from outside sees no client.
	s := newServer(t).write("app.py", wsgi).write("gunicorn.conf.py", "import time\ngraceful_timeout = 1\ndef on_exit(_): time.sleep(1)\n").
		start("gunicorn", "-b 127.0.0.1:$PORT app")
	inFlight := s.request(s)
	call := stop(t, s.at())
	inFlight.isCut()
	call.Exits(4).Says("it cut 1 request").Ends("gunicorn", event.Incomplete)
}

func TestUwsgiStopsAndDoesNotReload(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ args, signals string }{"plain": {"", "INT"}, "with a FIFO": {"--master-fifo $DIR/fifo", ""}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t).write("app.py", wsgi).start("uwsgi_python3", "--master -p 2 --http-socket 127.0.0.1:$PORT --wsgi-file app.py "+test.args)
			s.Await(t, "spawned uWSGI worker 2")
			proctest.Eventually(t, "the FIFO is there", func() bool { return test.args == "" || s.has("fifo") })
			tree := s.tree()
			wantSignals(t, s.drains(s, s.at()), "", test.signals)
			s.leaves(tree)
			if strings.Count(s.Output(), "*** Starting uWSGI") != 1 {
				t.Error("it reloaded")
			}
		})
	}
}

// phpFPM returns a php-fpm and the nginx before it.
func phpFPM(t *testing.T, settings string) (app, front *server) {
	app = newServer(t).write("slow.php", `<?php touch("$DIR/began"); while (!file_exists("$DIR/go")) usleep(10000); echo "done";`).
		write("f.conf", "[global]\nerror_log = $DIR/log\n"+settings+"\n[www]\nlisten = 127.0.0.1:$PORT\npm = static\npm.max_children = 2\n").
		start("php-fpm8.2", "-n -F -y $DIR/f.conf")
	return app, nginx(t, app.fill("fastcgi_pass 127.0.0.1:$PORT; fastcgi_param SCRIPT_FILENAME $DIR/slow.php; fastcgi_param REQUEST_METHOD GET;"))
}

func TestPHPAsShippedIsDrainedFromOutside(t *testing.T) {
	t.Parallel()
	app, front := phpFPM(t, "")
	inFlight, tree := front.request(app), app.tree()
	call := stop(t, app.at())
	waitsForClient(t, call)
	app.release()
	inFlight.succeeds()
	call.Exits(0).Ends("php-fpm", event.Stopped)
	wantSignals(t, call, "", "TERM")
	app.leaves(tree)
}

func TestPHPWithATimeoutDrainsAndItsLocalClientIsNamed(t *testing.T) {
	t.Parallel()
	app, front := phpFPM(t, "process_control_timeout = 30")
	inFlight, tree := front.request(app), app.tree()
	warnsOfNginx := func(call *e2e.Call) bool {
		plan := planOf(call)
		for _, target := range plan.Targets {
			plan.Warnings = append(plan.Warnings, target.Warnings...)
		}
		return slices.ContainsFunc(plan.Warnings, func(text string) bool { return strings.Contains(text, "nginx") })
	}
	if warnsOfNginx(stop(t, "--dry-run", app.at(), front.at()).Exits(0)) {
		t.Error("the plan warns of a client that is being stopped")
	}
	call := stop(t, app.at())
	waitsForClient(t, call)
	app.release()
	inFlight.succeeds()
	call.Exits(0).Ends("php-fpm", event.Stopped)
	if !warnsOfNginx(call) {
		t.Error("the plan does not warn that nginx is connected")
	}
	app.leaves(tree)
}

func TestADrainThatRunsOutIsIncomplete(t *testing.T) {
	t.Parallel()
	app := backend(t)
	s := nginx(t, proxyTo(app))
	inFlight, tree := s.request(app), s.tree()
	call := stop(t, "--drain-timeout", "500ms", s.at())
	inFlight.isCut()
	if result := call.Exits(4).Ends("nginx", event.Incomplete); !strings.Contains(result.Reason, "it cut 1 request") {
		t.Errorf("the reason is %q", result.Reason)
	}
	wantSignals(t, call, "", "QUIT TERM")
	s.leaves(tree)
}
