package identity

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
)

const (
	// ownWays is how a service was launched, and operatorsWays how the operator's shell is set up.
	ownWays       = "umask 027; ulimit -n 333; ulimit -S -c 7; exec nice -n 3 env OWN='a b' odd.name=$(printf '\\377') "
	operatorsWays = "umask 0; ulimit -S -n 99; exec nice -n 9 env OPERATORS=1 "
)

// portrait is all that a restart is to keep, as the kernel shows it.
func portrait(p *proc.Process) string {
	read := func(name string) string {
		text, _ := procfs.ReadList(p.PID, name, nil)
		return string(text)
	}
	env := slices.DeleteFunc(strings.Split(read("environ"), "\x00"), func(entry string) bool { return strings.HasPrefix(entry, "SOFTSTOP_START=") })
	slices.Sort(env)
	status := regexp.MustCompile(`(?m)^(Umask|Uid|Gid|Groups|CapEff|CapBnd|NoNewPrivs|Cpus_allowed):.*`).FindAllString(read("status"), -1)
	output, _ := procfs.Link(p.PID, "fd/1")
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, p.PID)
	return fmt.Sprintf("%q\n%q\n%s\nnice %d\nin %s, to %s\n%s", read("cmdline"), env, strings.Join(status, "\n"), 20-priority, p.Cwd(), output, read("limits"))
}

func shows(t *testing.T, p *proc.Process, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(pattern).MatchString(portrait(p)) == negated {
			t.Fatalf("%q (negated: %t) in:\n%s", pattern, negated, portrait(p))
		}
	}
}

// nice is the pattern for a nice that is this much above the test's own.
func nice(added int) string {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	return fmt.Sprintf("nice %d\n", min(19, 20-priority+added))
}

func TestARestartKeepsTheServicesOwnSurroundings(t *testing.T) {
	t.Parallel()
	p := newProject(t, "app: {port: <app>, start: ./run, env: {FILES: '1'}}")
	p.write("run", "#!/bin/bash\nPATH=/opt/x:$PATH OPTS=\"$OPTS -v\" nice -n 2 python3 APP port=<app>; true")
	p.run(0, ownWays+"softstop start app")
	first := portrait(p.only())
	shows(t, p.only(), `Umask:\s+0027`, `open files +333`, nice(5), `"OWN=a b"`, `"OPTS= -v"`, `"FILES=1"`)
	for range 10 {
		p.run(0, operatorsWays+"softstop restart app")
	}
	proctest.Equal(t, "after ten restarts", portrait(p.only()), first)

	p.run(0, "sed -i 's/FILES/NEWER/' softstop.yaml; softstop restart app")
	shows(t, p.only(), `"NEWER=1"`, `!FILES=`, `"OWN=a b"`)
	p.run(0, operatorsWays+"softstop restart app --update-env")
	shows(t, p.only(), `Umask:\s+0000`, `open files +99 `, nice(11), `"OPERATORS=1"`, `"NEWER=1"`, `!OWN=`)
}

func TestARestartKeepsTheSurroundingsOfAServiceStartedByHand(t *testing.T) {
	t.Parallel()
	p := newProject(t, "app: {port: <app>, start: python3 APP port=<app>, env: {FILES: new}}")
	p.byHand(ownWays + "FILES=old python3 APP port=<app>")
	p.awaitApp()
	p.run(0, operatorsWays+"softstop restart app")
	shows(t, p.only(), `Umask:\s+0027`, `open files +333`, nice(3), `"OWN=a b"`, `"FILES=new"`, `!OPERATORS`)
}

func TestARestartWithNoFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		through, args string
		sameUser      bool
	}{
		"of root's":           {},
		"that is confined":    {through: "setpriv --no-new-privs --bounding-set -net_raw taskset 1"},
		"of another user's":   {through: "setpriv --reuid 65534 --regid 7 --groups 8,9"},
		"by that user":        {sameUser: true},
		"that left its place": {args: "chdir"},
		"that is a daemon":    {args: "daemon"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "")
			proctest.Nobody(t)
			operator := operatorsWays
			if c.sameUser {
				p.run(0, "chown nobody .")
				p, operator = p.asNobody(), "umask 0; "
			}
			p.begin("exec >log 2>&1; " + ownWays + "TOKEN=hunter2 " + c.through + " python3 APP port=<app> 'two words' '$(id)' " + c.args + " ''")
			proctest.Eventually(t, "it has settled", func() bool {
				copies := p.copies()
				return proctest.Listens(p.port("app")) && len(copies) == 1 && (c.args != "daemon" || copies[0].Stat().PPID == 1) && (c.args != "chdir" || copies[0].Cwd() == "/")
			})
			old := p.only()
			before := portrait(old)
			for range 2 {
				out := p.run(0, "cd /; "+operator+"softstop restart :<app> --json").Stdout()
				if strings.Contains(out+p.run(0, "grep -r '' $XDG_STATE_HOME").Stdout(), "hunter2") {
					t.Fatal("its environment has been shown or saved")
				}
			}
			proctest.Equal(t, "the new process", portrait(p.only()), before)
			proctest.Equal(t, "starts in its log", strings.Count(p.read("log"), "up "), 3)
		})
	}
}

func TestARestartWithNoFilePicksUpTheNewRelease(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.run(0, "mkdir 1 2; cp APP 1; sed 's/release 1/release 2/' APP >2/APP; ln -s 1 current")
	p.run(0, "cd current; python3 APP port=<app> 2>&1 | cat >../log &")
	p.awaitApp()
	p.run(0, "ln -sfn 2 current; rm -r 1; softstop restart :<app>")
	p.await("log", "release 2")

	p.run(2, "mv 2/APP 2/away; softstop restart :<app>").Says("cannot read", "no such file")
	p.run(5, "echo 'raise SystemExit(3)' >2/APP; softstop restart :<app>").
		Says("exit status 3", p.fill("to start it by hand, as user root and with its variables: cd DIR/current && python3 APP port=<app>"))
}

func TestARestartWithNoFileOfWorkersAndWrappers(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.byHand("exec python3 APP twin")
	p.byHand("exec python3 APP twin")
	old := p.copies("twin")
	p.run(0, "softstop restart APP --all").Says("2 stopped, 2 started")
	if now := p.copies("twin"); len(now) != 2 || old[0].Again().Running() || old[1].Again().Running() {
		t.Fatalf("now there are %s", proc.List(now))
	}

	p.write("run", "#!/bin/sh\necho ran >>runs; python3 APP port=<app>; true")
	wrapper := p.byHand("exec ./run")
	p.awaitApp()
	p.run(0, fmt.Sprint("softstop restart ", wrapper.PID))
	proctest.Equal(t, "runs of the script", p.read("runs"), "ran\nran\n")
	p.only("port=<app>")
}

func TestWhatCannotBeLaunchedAgainIsNotStopped(t *testing.T) {
	t.Parallel()
	const inherits = `python3 -c 'import socket, subprocess; s = socket.create_server(("127.0.0.1", <other>)); subprocess.run(["python3", "APP", "port=<app>"], pass_fds=[s.fileno()])'`
	for why, line := range map[string]string{
		"a title in place of its command line": "exec redis-server --bind 127.0.0.1 --port <app> --save ''",
		"handed a socket":                      inherits,
		"another mount namespace":              "exec unshare --mount python3 APP port=<app>",
		"read from its input":                  "sed 's/__file__/\"APP\"/' APP | python3 - port=<app>",
		"would start another":                  "while true; do python3 APP port=<app>; done",
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			proctest.Need(t, "redis-server")
			p := newProject(t, "")
			p.begin(line)
			p.awaitApp()
			before := p.run(0, "softstop find :<app>").Stdout()
			p.run(2, "softstop restart :<app>").Says(why, "hint: ")
			proctest.Equal(t, "what listens", p.run(0, "softstop find :<app>").Stdout(), before)
		})
	}
}

func TestAMissingScriptIsFoundBeforeTheStop(t *testing.T) {
	t.Parallel()
	p := newProject(t, "app: {port: <app>, start: cd . && exec python3 -u APP port=<app>}")
	p.run(0, "softstop start app")
	p.run(2, "rm APP; softstop restart app").Says("cannot read", "no such file")
	p.only()
}

func TestTimeWaitIsNamedAndWaitedOut(t *testing.T) {
	t.Parallel()
	p := newProject(t, "app: {port: <app>, start: python3 APP port=<app> bare}")
	p.run(0, "softstop start app")
	// The server closes first, so its side is the one that lingers. A reset from the client ends that early.
	client, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.port("app")))
	proctest.Must(t, err)
	_, _ = io.Copy(io.Discard, client)
	restart := p.begin("softstop restart app").AwaitStdout("leave TIME_WAIT")
	proctest.Equal(t, "copies meanwhile", len(p.copies()), 0)
	proctest.Must(t, client.(*net.TCPConn).SetLinger(0))
	client.Close()
	restart.Exits(0).Says("it waited")
}

func TestAServerThatWipesItsEnvironmentGainsNoVariables(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "redis-server")
	p := newProject(t, "db: {port: <db>, start: env >given; exec redis-server --bind 127.0.0.1 --port <db> --save ''}")
	p.run(0, "OWN=1 softstop start db")
	p.run(0, "OWN=1 OPERATORS=1 softstop restart db && softstop stop db").Says("its environment has been wiped")
	p.run(0, "grep OWN=1 given && ! grep OPERATORS= given")
}

func TestInputThatHasBeenReadIsWarnedOf(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.run(0, "echo password | python3 APP port=<app> &")
	p.awaitApp()
	p.run(0, "softstop restart :<app>").Says("its input was a pipe", "1 started")
}

func TestARestartsPlanShowsNoPasswordAndWarnsOnlyOfClientsThatItRefuses(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	proctest.Nobody(t)
	p.byHand(`exec python3 -c 'import socket, time; s = socket.create_server(("127.0.0.1", <app>)); print("up ", flush=True); c = s.accept(); time.sleep(600)' --token=hunter2`)
	p.byHand(`exec python3 -c 'import socket, time; c = socket.create_connection(("127.0.0.1", <app>)); print("up ", flush=True); time.sleep(600)'`)
	const warning = "connected to it and not being stopped"
	proctest.Eventually(t, "the client is named", func() bool {
		return strings.Contains(p.run(0, "softstop restart :<app> --dry-run --hold 0").Stdout(), warning)
	})
	plan := p.run(0, "softstop restart :<app> --dry-run --json").Says("--token=xxxxx").Stdout()
	if strings.Contains(plan, warning) || strings.Contains(plan, "hunter2") {
		t.Errorf("the plan is %s", plan)
	}
}

func TestAServiceWithNoStartCommandIsRestartedAsItWasLaunched(t *testing.T) {
	t.Parallel()
	for _, selector := range []string{"port: <app>", "pidfile: pid"} {
		t.Run(selector, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "app: {"+selector+", env: {FILES: new}, after_start: [{exec: echo back >>rejoined}]}")
			p.run(0, "mkdir own; mv APP own; cd own; ("+ownWays+"FILES=old python3 APP port=<app> >log 2>&1) & echo $! >../pid")
			p.awaitApp()
			p.run(0, operatorsWays+"softstop restart app").Says("as it was launched")
			p.run(0, operatorsWays+"softstop restart app && softstop status app")
			shows(t, p.only(), `Umask:\s+0027`, `"OWN=a b"`, `"FILES=new"`, `!FILES=old`, `!OPERATORS`, `/own, to .*/own/log`)
			proctest.Equal(t, "after_start", p.read("rejoined"), "back\nback\n")
		})
	}
}

func TestTheFilesEnvDoesNotGoToAUserWhomItDoesNotName(t *testing.T) {
	t.Parallel()
	p := newProject(t, "app: {port: <app>, env: {TOKEN: hunter2}}")
	old := p.asNobody().byHand("exec python3 APP port=<app>")
	p.awaitApp()
	p.run(2, "softstop restart app").Says("whom the file does not name")
	stillRuns(t, old.PID)
}
