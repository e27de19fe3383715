package launch_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/proc/proctest"
)

const gated = "echo x >>starts; until test -e go; do sleep 0.02; done; "

func TestEachKindOfServiceStartsOnce(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][]string{
		"by port":                    {"port: PORT", "start: SERVE"},
		"by pattern, with no check":  {"match: ^sleep PORT", "start: sleep PORT"},
		"in the background":          {"port: PORT", "start: (sleep 1; exec SERVE) &"},
		"with its environment wiped": {"port: PORT", "start: env -i sh -c 'sleep 1; exec SERVE' &"},
		"through a pipe":             {"match: ^\\S+ serve PORT", "start: SERVE | cat", "ready: {port: PORT}"},
		"ready by http":              {"port: PORT", "start: SERVE", "ready: {http: 'http://127.0.0.1:PORT/'}"},
		"ready by exec":              {"port: PORT", "start: SERVE", "ready: {exec: 'kill -0 $SOFTSTOP_PID && test -e $SOFTSTOP_NAME.out'}"},
		"with its own pidfile":       {"pidfile: pid", "start: sleep 1.2; test ! -e pid || exit 1; sleep 100 & echo $! >pid"},
		"with no pidfile":            {"pidfile: run/pid", "start: sleep 100"},
		"with no pidfile, wrapped":   {"pidfile: pid", "match: ^\\S+ serve PORT", "start: SERVE; true", "ready: {port: PORT}"},
		"with no log":                {"port: PORT", "start: SERVE", "log: /dev/null"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := service(t, keys...)
			first := f.starts(event.Started)
			if again := f.starts(event.Running); again.PID != first.PID || process(first.PID).Program() == "sh" {
				t.Fatalf("%+v, then %+v: %s", first, again, process(first.PID).Command())
			}
		})
	}
}

func TestDaemons(t *testing.T) {
	t.Parallel()
	t.Run("nginx", func(t *testing.T) {
		f := service(t, "pidfile: pid", "start: "+proctest.Need(t, "nginx")+` -p "$PWD" -e stderr -c nginx.conf`, "ready: {port: PORT}")
		f.write("nginx.conf", fmt.Sprintf("user root; pid pid; events {} http { access_log off; client_body_temp_path .; proxy_temp_path .;"+
			"fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .; server { listen 127.0.0.1:%d; } }", f.port))
		if p := process(f.starts(event.Started).PID); p.Stat().PPID != 1 {
			t.Fatalf("%s is not the daemon", p)
		}
	})
	t.Run("redis", func(t *testing.T) {
		f := service(t, "process: redis-server", "port: PORT", "start: "+proctest.Need(t, "redis-server")+" --bind 127.0.0.1 --port PORT --daemonize yes --pidfile pid")
		if pid := f.starts(event.Started).PID; f.read("pid") != fmt.Sprintln(pid) {
			t.Fatalf("%d is not the daemon", pid)
		}
	})
}

func TestItsSurroundings(t *testing.T) {
	t.Parallel()
	f := service(t, "match: ^sleep PORT", "start: A=1 sleep PORT", "env: {B: $(two)}")
	p := process(f.starts(event.Started).PID)
	if got := []string{p.Getenv("A"), p.Getenv("B"), p.Getenv("_JAVA_SR_SIGNUM"), p.Cwd()}; !slices.Equal(got, []string{"1", "$(two)", "39", f.Dir}) {
		t.Errorf("got %q", got)
	}
	if p.Stat().PPID != os.Getpid() {
		t.Error("a shell has stayed above it")
	}
	proctest.Must(f.t, syscall.Kill(p.PID, syscall.SIGKILL))
	proctest.Eventually(t, "it is reaped", func() bool { return p.Again().Stat().Started.IsZero() })
}

func TestFailures(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reason string
		left   bool
		keys   []string
	}{
		"an early exit":         {"exited before it was ready: exit status 7", false, []string{"port: PORT", "start: echo why; exit 7"}},
		"during a hung check":   {"exit status 7", false, []string{"port: PORT", "start: echo why; sleep 0.2; exit 7", "ready: {exec: sleep 100}"}},
		"a short life":          {"exit status 7", false, []string{"match: life-PORT", "start: echo why; sleep 0.2; exit 7; life-PORT"}},
		"a daemon that dies":    {"left nothing that its selectors (:", false, []string{"port: PORT", "start: (echo why; sleep 0.2) &", "ready: {timeout: 20}"}},
		"selectors that miss":   {`it is ready, but its selectors ("other-`, true, []string{"process: other-PORT", "start: echo why; SERVE", "ready: {port: PORT}"}},
		"a check that fails":    {"not ready after 2s: its ready check fails: exit status 1", true, []string{"port: PORT", "start: echo why; SERVE", "ready: {exec: 'false', timeout: 2}"}},
		"a port that is silent": {"nothing listens on :", true, []string{"port: PORT", "start: echo why; sleep 100", "ready: {timeout: 2}"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := service(t, c.keys...)
			f.write("app.out", "an earlier start\n")
			got := f.starts(event.Failed, c.reason, f.path("app.out"))
			if !slices.Equal(got.Log, []string{"why"}) || f.read("app.out") != "an earlier start\nwhy\n" {
				t.Errorf("log: %q", got.Log)
			}
			if process(got.PID).Running() != c.left || strings.Contains(got.Reason, "left running") != c.left {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAPortThatAnotherHolds(t *testing.T) {
	t.Parallel()
	t.Run("is waited for", func(t *testing.T) {
		t.Parallel()
		f := service(t, "match: serve PORT", "start: SERVE", "ready: {port: PORT}")
		listener := f.occupy()
		time.AfterFunc(300*time.Millisecond, func() { listener.Close() })
		f.starts(event.Started)
	})
	t.Run("prevents the start", func(t *testing.T) {
		t.Parallel()
		f := service(t, "process: other-PORT", "start: SERVE", "ready: {port: PORT, timeout: 0.3}")
		// Not the test itself, whose forks hold its sockets for a moment and would be named in its place.
		holder := proctest.Start(t, exec.Command("sh", "-c", "exec "+f.Service.Service.Start))
		proctest.AwaitPort(t, f.port)
		f.starts(event.Failed, "not started", fmt.Sprintf("(%d)", holder.PID))
	})
	for _, selector := range []string{"match: sleep PORT", "port: PORT"} {
		t.Run("is not readiness", func(t *testing.T) {
			t.Parallel()
			f := service(t, selector, "start: echo x >starts; sleep PORT", "ready: {port: PORT, timeout: 3}")
			result := make(chan launch.Result)
			go func() { result <- f.Start(t.Context()) }()
			f.awaitFile("starts")
			f.occupy()
			f.requires(<-result, event.Failed, "is held by")
		})
	}
}

func TestManyAtOnceStartOneCopy(t *testing.T) {
	t.Parallel()
	f, results := service(t, "port: PORT", "start: "+gated+"SERVE"), make(chan launch.Result)
	for range 4 {
		go func() { results <- f.Start(t.Context()) }()
	}
	f.awaitFile("starts")
	f.write("go", "")
	counts := map[event.Outcome]int{}
	for range 4 {
		counts[(<-results).Outcome]++
	}
	if counts[event.Started] != 1 || counts[event.Running] != 3 || f.read("starts") != "x\n" {
		t.Fatalf("%v, with starts %q", counts, f.read("starts"))
	}
}

func TestAnAbandonedStartIsNotRepeated(t *testing.T) {
	t.Parallel()
	f, result := service(t, "port: PORT", "start: "+gated+"SERVE"), make(chan launch.Result)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { result <- f.Start(ctx) }()
	f.awaitFile("starts")
	cancel()
	if got := f.requires(<-result, event.Aborted, "left running"); !process(got.PID).Running() {
		t.Fatalf("%+v has ended", got)
	}
	time.AfterFunc(300*time.Millisecond, func() { f.write("go", "") })
	if f.starts(event.Running); f.read("starts") != "x\n" {
		t.Fatalf("starts: %q", f.read("starts"))
	}
}

func TestACopyThatRunsMustBeReady(t *testing.T) {
	t.Parallel()
	f := service(t, "port: PORT", "start: SERVE", "ready: {http: 'http://127.0.0.1:PORT/'}")
	f.starts(event.Started)
	f.write("sick", "")
	f.Ready.Timeout = 2 * time.Second
	if got := f.starts(event.Failed, "answered 503"); !slices.Equal(got.Log, []string{"ready check: 503 Service Unavailable warming up"}) {
		t.Fatalf("got %+v", got)
	}
}

func TestACopyThatRunsNeedsNoWayToStart(t *testing.T) {
	t.Parallel()
	f := service(t, "port: PORT", "start: SERVE")
	f.starts(event.Started)
	f.Log = "/tmp"
	f.starts(event.Running)
}

func TestAwait(t *testing.T) {
	t.Parallel()
	nobody := proctest.Nobody(t)
	f := service(t, "match: ^sleep PORT", "user: nobody", "ready: {exec: id -u >checked, timeout: 0.2}")
	f.requires(f.Await(t.Context()), event.Failed, "not ready after 200ms: its selectors")
	f.Ready.Timeout = proctest.Patience
	result := make(chan launch.Result)
	go func() { result <- f.Await(t.Context()) }()
	cmd := exec.Command("sh", "-c", fmt.Sprint("sleep 0.2; exec sleep ", f.port))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
	proctest.Start(t, cmd)
	if f.requires(<-result, event.Started); f.read("checked") != "65534\n" {
		t.Fatalf("the check ran as %q", f.read("checked"))
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"":                                 "service app has no start command",
		"start: absent secret":             "absent is not a program",
		"start: ./plain secret":            "plain is not a program",
		"start: PATH=/absent sleep 1":      "sleep is not a program",
		"start: $X/sh|env: {X: /absent}":   "sh is not a program",
		"start: echo 'secret":              "sh cannot read its start command",
		"start: sleep 1|dir: absent":       "no such file",
		"start: sleep 1|dir: plain":        "not a directory",
		"start: sleep 1|user: no-such-one": `unknown user "no-such-one"`,
		"start: sleep 1|log: plain/log":    "cannot write the log",
		"start: sleep 1|log: /tmp":         "not a regular file",
		"start: touch made|log: new/log":   "",
		"start: $X/sh|env: {X: /bin}":      "",
		"start: $UNSET sleep 1":            "",
		"start: cd / && absent":            "",
		"start: if true; then true; fi":    "",
		"start: A=$(touch made) sleep 1":   "",
	} {
		f := service(t, append(strings.Split(keys, "|"), "port: PORT")...)
		dir := filepath.Dir(f.File.Path)
		proctest.Must(f.t, os.WriteFile(dir+"/plain", nil, 0o644))
		err := f.Check()
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
		if files, _ := os.ReadDir(dir); len(files) != 1 {
			t.Errorf("%s: the check made %v", keys, files)
		}
	}
}

func TestRootsUmaskDoesNotShutTheUserOut(t *testing.T) {
	proctest.Nobody(t)
	f := service(t, "pidfile: run/app/pid", "log: logs/app/out", "start: sleep 100", "user: nobody")
	proctest.Must(f.t, os.Chmod(f.Dir, 0o755))
	defer syscall.Umask(syscall.Umask(0o077))
	f.starts(event.Started)
}

func TestAnotherUser(t *testing.T) {
	t.Parallel()
	nobody := int(proctest.Nobody(t).Uid)
	for name, c := range map[string]struct {
		key  string
		old  *syscall.Credential
		mode os.FileMode
		want string
	}{
		"from the file":            {"user: nobody", nil, 0o777, "65534 65534 [65534]"},
		"with the old groups":      {"user: nobody", &syscall.Credential{Uid: 65534, Gid: 7, Groups: []uint32{8}}, 0o777, "65534 7 [8]"},
		"whoever the old one was":  {"start_user: '4242'", &syscall.Credential{}, 0o777, "4242 4242 []"},
		"in a folder that is root": {"user: nobody", nil, 0o755, "65534 65534 [65534]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := service(t, "pidfile: run/pid", "start: sleep 100", c.key)
			if c.old != nil {
				f.follows(c.old)
			}
			proctest.Must(f.t, os.Chmod(f.Dir, c.mode))
			status := process(f.starts(event.Started).PID).Status()
			log, err := os.Stat(f.path("app.out"))
			proctest.Must(f.t, err)
			if got := fmt.Sprint(status.UID, status.EGID, status.Groups); got != c.want || int(log.Sys().(*syscall.Stat_t).Uid) != status.UID {
				t.Fatalf("got %s, and a log of %+v", got, log.Sys())
			}
		})
	}
	t.Run("that the command changes to", func(t *testing.T) {
		t.Parallel()
		f := service(t, "match: ^sleep PORT", "start: "+proctest.Need(t, "runuser")+" -u nobody -- sleep PORT")
		f.follows(proctest.Nobody(t))
		if p := process(f.starts(event.Started).PID); p.Status().UID != nobody {
			t.Fatalf("it runs as %s", p.User())
		}
	})
	t.Run("gets no file of root's through a link", func(t *testing.T) {
		f, roots := service(t, "user: nobody", "pidfile: link/pid", "start: sleep 100"), proctest.Dir(t)
		proctest.Must(f.t, os.Chmod(roots, 0o755))
		proctest.Must(f.t, os.Chown(f.Dir, nobody, nobody))
		proctest.Must(f.t, os.Symlink(roots, f.path("link")))
		f.Log = f.path("link/log")
		f.starts(event.Failed, "cannot write the log")
		f.Log = ""
		f.starts(event.Failed, "it writes no pidfile, and softstop cannot")
		if made, _ := os.ReadDir(roots); len(made) > 0 {
			t.Fatalf("made %v", made)
		}
	})
}
