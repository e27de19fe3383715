package servers

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// suKillsAfter is how long su and runuser wait, once they are signalled, before they kill their command.
const suKillsAfter = 2 * time.Second

func TestAServerDrainsBehindAWrapper(t *testing.T) {
	t.Parallel()
	for _, wrapper := range [][]string{
		{"npm", "start", "--no-update-notifier", "--cache", "$DIR/cache"},
		{"su", "-s", "/bin/sh", "-c", "node app.js", "nobody"},
		{"runuser", "-u", "nobody", "--", "node", "app.js"},
	} {
		t.Run(wrapper[0], func(t *testing.T) {
			t.Parallel()
			proctest.Nobody(t)
			proctest.Need(t, "node")
			s := newServer(t).write("app.js", nodeApp).write("package.json", `{"scripts": {"start": "node app.js"}}`)
			s.serve(s.command(nil, wrapper[0], wrapper[1:]...))
			inFlight, tree := s.request(s), s.tree()
			call := stop(t, strconv.Itoa(s.PID))
			waitsForClient(t, call)
			time.Sleep(suKillsAfter + 500*time.Millisecond)
			s.release()
			inFlight.succeeds()
			call.Exits(0).Ends("app.js", event.Stopped)
			s.leaves(tree)
		})
	}
}

// supervisors start a command in the server's folder, and return what says whether it is down for good.
var supervisors = map[string]func(s *server, command string) (down func() bool){
	"supervisorctl": func(s *server, command string) func() bool {
		s.write("s.conf", "[supervisord]\nlogfile=$DIR/log\npidfile=$DIR/s.pid\nchildlogdir=$DIR\n[unix_http_server]\nfile=$DIR/s.sock\n"+
			"[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"+
			"[supervisorctl]\nserverurl=unix://$DIR/s.sock\n[program:web]\nautorestart=true\nstartsecs=0\nstopwaitsecs=1\ncommand="+command+"\n")
		s.serve(s.command(nil, "supervisord", "-n", "-c", "s.conf"))
		return func() bool {
			out, _ := s.command(nil, "supervisorctl", "-c", "s.conf", "status", "web").Output()
			return strings.Contains(string(out), "STOPPED")
		}
	},
	"pm2": func(s *server, command string) func() bool {
		program, args, _ := strings.Cut(s.fill(command), " ")
		proctest.Must(s.t, os.Chmod(s.dir, 0o755))
		supervisortest.PM2(s.t, s.dir, fmt.Sprintf(`{"name": "web", "script": %q, "args": %q, "interpreter": "none"}`, program, args), nil)
		s.listens()
		return func() bool { return !s.has("pids/web-0.pid") }
	},
	"sv": func(s *server, command string) func() bool {
		s.write("run", "#!/bin/sh\nexec "+command+"\n").serve(s.command(nil, "runsv", "$DIR"))
		return func() bool {
			stat, _ := os.ReadFile(s.dir + "/supervise/stat")
			return string(stat) == "down\n"
		}
	},
}

func (s *server) staysStopped(down func() bool) {
	s.t.Helper()
	proctest.Eventually(s.t, "the supervisor says that it is down", down)
	// None of them takes longer than this to respawn.
	time.Sleep(1300 * time.Millisecond)
	s.leaves(nil)
}

func TestASupervisedServerDrainsAndStaysStopped(t *testing.T) {
	t.Parallel()
	for tool, supervise := range supervisors {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			proctest.Nobody(t)
			app, s := backend(t), newServer(t)
			down := supervise(s.write("n.conf", nginxConfig(proxyTo(app))), proctest.Need(t, "nginx")+" "+nginxArgs)
			inFlight := s.request(app)
			e2e.Run(t, 0, "stop", "--dry-run", s.at()).Says("/" + tool + " ")
			call := stop(t, s.at())
			waitsForClient(t, call)
			time.Sleep(1800 * time.Millisecond) // past the supervisor's kill timeout
			app.release()
			inFlight.succeeds()
			call.Exits(0).Ends("nginx", event.Stopped)
			hooks := e2e.All[event.Hook](call, "")
			if want := map[bool]string{true: " once", false: " stop"}[tool == "sv"]; hooks[len(hooks)-1].Is.Name != tool+want {
				t.Errorf("the supervisor's commands were %+v", hooks)
			}
			s.staysStopped(down)
		})
	}
}

func TestASupervisedAppWithNoDrainStaysStopped(t *testing.T) {
	t.Parallel()
	for tool, supervise := range supervisors {
		for _, test := range []struct{ name, verb, command string }{
			{"direct", "stop", "NODE app.js"}, {"wrapped", "stop", "/bin/sh wrap.sh"}, {"killed", "kill", "NODE app.js"},
		} {
			t.Run(tool+" "+test.name, func(t *testing.T) {
				t.Parallel()
				s := newServer(t).write("app.js", nodeApp).write("wrap.sh", "node app.js\ntrue\n")
				down := supervise(s, strings.Replace(test.command, "NODE", proctest.Need(t, "node"), 1))
				e2e.Run(t, 0, test.verb, s.at())
				s.staysStopped(down)
			})
		}
	}
}

func TestAnAppWithNoDrainFinishesBeforeASupervisorThatKillsEarly(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.js", nodeApp)
	down := supervisors["pm2"](s, proctest.Need(t, "node")+" app.js")
	inFlight := s.request(s)
	call := stop(t, s.at())
	waitsForClient(t, call)
	time.Sleep(1800 * time.Millisecond) // past the supervisor's kill timeout
	s.release()
	inFlight.succeeds()
	call.Exits(0).Ends("", event.Stopped)
	s.staysStopped(down)
}

func TestARespawnLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for tool, supervise := range supervisors {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			// The wrapper of a later life keeps forking, so a stop that signals its tree once misses a child.
			s := newServer(t).write("app.js", nodeApp).
				write("wrap.sh", "if mkdir lived; then node app.js; else while :; do sleep 60 & sleep 0.01; done; fi\n")
			down := supervise(s, "/bin/sh wrap.sh")
			s.drains(s, s.at())
			s.staysStopped(down)
			left, err := proc.NewTable(proc.Default()).Scan(func(p *proc.Process) bool { return p.Name() == "sleep" && p.Cwd() == s.dir })
			if proctest.Must(t, err); len(left) > 0 {
				t.Errorf("left running: %s", proc.List(left))
			}
		})
	}
}

func TestAnIdleServerTakesItsTimeUnderASupervisorThatKillsEarly(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.js", strings.Replace(nodeApp, "server.close(() => process.exit())", "setTimeout(process.exit, 2500)", 1))
	down := supervisors["pm2"](s, proctest.Need(t, "node")+" app.js")
	call := stop(t, s.at())
	call.Exits(0).Ends("", event.Stopped)
	wantSignals(t, call, "", "INT")
	if warnings := planOf(call).Targets[0].Warnings; strings.Contains(fmt.Sprint(warnings), "kills it") {
		t.Errorf("the plan warns: %q", warnings)
	}
	s.staysStopped(down)
}

func TestASupervisorsKillIsForetoldAndReported(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("deaf.py", "import signal, socket\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"+
		"listener = socket.create_server(('127.0.0.1', $PORT))\nsignal.pause()\n")
	supervisors["pm2"](s, "/usr/bin/python3 deaf.py")
	stop(t, s.at()).Exits(4).Says("kills it after 1.6s").Ends("deaf.py", event.Incomplete)
}

// reporter has a hook that asks for time from TERM until the file "go" is there. Its drain ends at once.
const reporter = `import json, os, signal, socket, time
asked = []
signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
folder = "/tmp/softstop-%d" % os.geteuid()
os.makedirs(folder, 0o700, exist_ok=True)
reports = socket.create_server("%s/%d.sock" % (folder, os.getpid()), family=socket.AF_UNIX)
listener = socket.create_server(("127.0.0.1", $PORT))
console = reports.accept()[0]
def say(**message): console.sendall(json.dumps(message).encode() + b"\n")
say(type="hello", version=1, can=["drain"])
say(type="phase", phase="running")
console.recv(999)
say(type="phase", phase="drained")
while not asked:
    time.sleep(0.01)
say(type="hook", name="flush", state="running")
while not os.path.exists("go"):
    say(type="extend", ms=30000)
    time.sleep(0.05)
say(type="hook", name="flush", state="done")
`

func TestAHookKeepsItsExtraTimeUnderASupervisor(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.py", reporter)
	down := supervisors["supervisorctl"](s, "/usr/bin/python3 app.py")
	call := stop(t, "--term-timeout", "1s", s.at())
	await(t, call, "the hook runs", func(h event.Hook) bool { return h.Name == "flush" })
	time.Sleep(2500 * time.Millisecond) // past the supervisor's kill timeout, and its next look at the clock
	s.release()
	call.Exits(0).Ends("", event.Stopped)
	wantSignals(t, call, "", "TERM")
	s.staysStopped(down)
}

func TestTheTerminateStageIsAsLongAsTheSupervisorWouldWait(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.js", nodeApp)
	proctest.Must(t, os.Chmod(s.dir, 0o755))
	supervisortest.PM2(t, s.dir, `{"script": "app.js", "kill_timeout": 60000}`, nil)
	e2e.Run(t, 0, "stop", "--dry-run", s.listens().at()).Says("stop 0, up to 1m")
	e2e.Run(t, 0, "stop", "--dry-run", "--term-timeout=2s", s.at()).Says("stop 0, up to 2s")
}

func TestRestartGoesThroughTheSupervisor(t *testing.T) {
	t.Parallel()
	for tool, supervise := range supervisors {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			s := newServer(t).write("app.js", nodeApp)
			supervise(s, proctest.Need(t, "node")+" app.js")
			call := e2e.Run(t, 0, "restart", "--json", s.at())
			call.Ends("", event.Started)
			if results := e2e.All[event.Result](call, ""); results[0].PID == results[1].PID || !proctest.Listens(s.port) {
				t.Errorf("no new process serves: %+v", results)
			}
		})
	}
}

func TestASupervisedStoreNeverMeetsAKillTimeout(t *testing.T) {
	t.Parallel()
	for tool, supervise := range supervisors {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			s := newServer(t)
			down := supervise(s, proctest.Need(t, "redis-server")+" "+redisArgs)
			s.addKeys()
			if tool != "sv" {
				e2e.Run(t, 2, "stop", s.at()).Says("may not be killed", tool, " stop ")
				s.wantKeys("100")
				return
			}
			stop(t, s.at()).Exits(0).Ends("redis-server", event.Stopped)
			s.staysStopped(down)
			s.startRedis("").wantKeys("100")
		})
	}
}

func TestRunitIsLetGoOfATargetThatIsLeftRunning(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.js", nodeApp)
	supervisors["sv"](s, proctest.Need(t, "node")+" app.js")
	s.request(s)
	stop(t, "--drain", "none", "--max-extend", "0", "--term-timeout", "300ms", "--kill", "never", s.at()).Exits(5).Ends("", event.Held)
	proctest.Eventually(t, "runit wants it up again", func() bool {
		stat, _ := os.ReadFile(s.dir + "/supervise/stat")
		return string(stat) == "run\n"
	})
}

func TestAShellLoopIsNamed(t *testing.T) {
	t.Parallel()
	for name, pause := range map[string]string{"at once": "", "after a sleep": "sleep 1;"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proctest.Need(t, "node")
			s := newServer(t).write("app.js", nodeApp).write("forever.sh", "while true; do node app.js; "+pause+" done\n").start("sh", "forever.sh")
			result := stop(t, s.at()).Exits(5).Ends("app.js", event.Respawned)
			if want := fmt.Sprintf("forever.sh (%d)", s.PID); !strings.Contains(result.Reason, want) {
				t.Errorf("the reason %q does not name %s", result.Reason, want)
			}
			if !s.Running() {
				t.Error("the loop was stopped")
			}
		})
	}
}

// sshd returns a server, and a way to run a line in a session of it.
func sshd(t *testing.T) (*server, func(line string) *exec.Cmd) {
	proctest.Nobody(t)
	s := newServer(t).write("config", "ListenAddress 127.0.0.1:$PORT\nHostKey $DIR/key\nAuthorizedKeysFile $DIR/key.pub\nPidFile none\n"+
		"StrictModes no\nPermitUserRC no\nSetEnv HOME=$DIR\n")
	proctest.Must(t, s.command(nil, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").Run())
	// It needs /run/sshd, which it gets in a mount namespace of its own.
	s.serve(s.command(nil, "unshare", "-m", "sh", "-c", "mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && exec "+proctest.Need(t, "sshd")+" -De -f $DIR/config"))
	return s, func(line string) *exec.Cmd {
		return s.command(nil, "ssh", "-F", "none", "-i", "key", "-p", "$PORT", "-o", "BatchMode=yes", "-o", "IdentityAgent=none", "-o", "StrictHostKeyChecking=no",
			"-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=error", "root@127.0.0.1", line)
	}
}

func TestTheOperatorsOwnSSHDIsRefused(t *testing.T) {
	t.Parallel()
	s, ssh := sshd(t)
	for _, selector := range []string{s.at(), strconv.Itoa(s.PID), "sshd"} {
		for _, verb := range []string{"stop", "kill"} {
			e2e.Start(t, ssh(e2e.Binary(t)+" "+verb+" "+selector)).Exits(2).Says("sshd", "lock")
		}
	}
	session := proctest.Start(t, ssh("echo in; sleep 600"))
	session.Await(t, "in")
	stop(t, s.at()).Exits(0).Ends("sshd", event.Stopped)
	if !session.Running() {
		t.Error("stopping the listener from outside ended a session")
	}
}

func TestTheOperatorsOwnTmuxIsRefused(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.Process = proctest.Start(t, s.command(nil, "tmux", "-f", "/dev/null", "-S", "$DIR/sock", "-D"))
	proctest.Eventually(t, "tmux listens", func() bool { return s.has("sock") })
	s.write("inside.sh", fmt.Sprintf("%s stop --yes %d >out 2>&1\necho exit $? >>out\nmv out result\n", e2e.Binary(t), s.PID))
	proctest.Must(t, s.command(nil, "tmux", "-S", "$DIR/sock", "new-session", "-d", "sh", "inside.sh").Run())
	proctest.Eventually(t, "softstop ends", func() bool { return s.has("result") })
	if result, _ := os.ReadFile(s.dir + "/result"); !strings.Contains(string(result), "exit 2") || !strings.Contains(string(result), "lock") {
		t.Errorf("softstop said: %s", result)
	}
	if !s.Running() {
		t.Error("tmux was stopped")
	}
}
