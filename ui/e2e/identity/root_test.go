package identity

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

func TestRootWritesNothingThroughAnotherUsersLinks(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]string{
		"the pidfile":     "ln -s ../safe/secret run/a/pid",
		"the log":         "ln -s ../../safe/secret run/a/log",
		"a missing file":  "ln -s ../../safe/new run/a/log",
		"a folder before": "rmdir run/a; ln -s ../safe run/a",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "app: {user: root, pidfile: run/a/pid, log: run/a/log, start: python3 APP}")
			nobody := p.asNobody()
			p.run(0, "mkdir -p safe run/a; chown -R nobody run; echo secret >safe/secret; chmod 600 safe/secret")
			nobody.run(0, plant)
			p.run(2, "softstop start app").Says("is a link that another user controls")
			p.run(0, "stat -c '%n %a %s' safe/*; ls safe | wc -l").Says("safe/secret 600 7\n1\n")
			proctest.Equal(t, "copies", len(p.copies()), 0)
		})
	}
	t.Run("but may use the folder", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, "app: {pidfile: run/pid, log: run/log, start: python3 APP}")
		proctest.Nobody(t)
		p.run(0, "mkdir run; chown nobody run; softstop start app && softstop stop app")
	})
}

func TestAnUnnamedUserGetsNeitherSecretsNorTheStart(t *testing.T) {
	t.Parallel()
	p := newProject(t, "orders: {process: APP, start: python3 APP real, env: {TOKEN: secret}}")
	p.run(0, "chmod 600 softstop.yaml")
	impostor := p.asNobody().byHand("exec python3 APP")
	p.run(2, "softstop restart orders").Says("runs as user nobody, whom the file does not name", "add user: nobody")
	stillRuns(t, impostor.PID)
	proctest.Equal(t, "real copies", len(p.copies("real")), 0)
}

func TestAServiceOfAnotherUserDoesNotComeBackAsRoot(t *testing.T) {
	t.Parallel()
	const file = "app: {process: APP, log: logs/out, start: python3 APP}"
	t.Run("after a crash", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, file)
		p.run(0, "mkdir -m 1777 logs")
		p.asNobody().run(0, "softstop start app").Says("start as nobody")
		p.crash(p.only())
		for _, verb := range []string{"start", "restart"} {
			p.run(2, "softstop "+verb+" app").Says("it would run as root, but", "belongs to user nobody")
		}
		p.run(0, "sed -i 's/process:/user: nobody, &/' softstop.yaml; softstop start app").Says("start as nobody")
		proctest.Equal(t, "its user", p.only().User(), "nobody")
	})
	t.Run("after a stop", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, file)
		p.asNobody().byHand("exec python3 APP")
		p.run(0, "softstop stop app")
		p.run(2, "softstop start app").Says("it last ran as user nobody")
		p.run(0, "sed -i 's/process:/start_user: root, &/' softstop.yaml; softstop start app").Says("start as root")
	})
}

func TestAServerThatDropsRootComesBack(t *testing.T) {
	t.Parallel()
	t.Run("haproxy", func(t *testing.T) {
		t.Parallel()
		proctest.Need(t, "haproxy")
		proctest.Nobody(t)
		p := newProject(t, "lb: {port: <lb>, start: haproxy -f lb.cfg}")
		p.write("lb.cfg", "global\n user nobody\n maxconn 20\n chroot DIR\nfrontend f\n mode http\n option httpclose\n timeout client 1s\n bind 127.0.0.1:<lb>\n http-request return\n")
		p.begin("chmod 600 lb.cfg; exec haproxy -f lb.cfg")
		proctest.Eventually(t, "it has dropped root", func() bool { return p.begin("softstop find lb --user nobody").Wait(t) == 0 })
		p.run(2, "cd /; softstop restart :<lb>").Says("it was launched as root", "start_user: root")
		for _, line := range []string{"softstop restart lb", "softstop restart lb", "softstop stop lb && softstop start lb"} {
			p.run(0, line).Says("start as root")
			// It listens before it makes its threads, and hangs there under its own limit on processes.
			answer, err := (&http.Client{Timeout: proctest.Patience}).Get(p.fill("http://127.0.0.1:<lb>"))
			proctest.Must(t, err)
			answer.Body.Close()
		}
		p.run(0, "softstop find lb --user nobody && softstop stop lb")
	})
	t.Run("and root takes only an environment that it gave", func(t *testing.T) {
		t.Parallel()
		proctest.Nobody(t)
		p := newProject(t, "app: {port: <app>, user: nobody, start: python3 APP port=<app> drop}")
		p.byHand("THEIRS=1 exec python3 APP port=<app> drop")
		proctest.Eventually(t, "it has dropped root", func() bool { return p.only().User() == "nobody" })
		p.run(2, "softstop restart app").Says("add start_user: root")
		p.run(0, "sed -i 's/user:/start_user: root, &/' softstop.yaml; OURS=1 softstop restart app").Says("its environment is another user's")
		p.run(0, "softstop restart app")
		proctest.Equal(t, "THEIRS and OURS", p.only().Getenv("THEIRS")+"/"+p.only().Getenv("OURS"), "/1")
	})
}

func TestEvidenceHoldsNoEscapes(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.write("a\x1b[2Jb", "#!/bin/sh\ntrap '' TERM; echo up now; sleep 100")
	p.run(4, fmt.Sprint("softstop stop --term-timeout 100ms ", p.byHand("exec ./a*2Jb").PID))
	saved := p.run(0, "cat $XDG_STATE_HOME/softstop/2*").Says(`a\x1b[2Jb`).Stdout()
	if strings.Contains(saved, "\x1b") {
		t.Fatalf("%q", saved)
	}
}

// A set-user-ID program such as sudo runs as root with the arguments and the environment that its caller chose.
func TestRootDoesNotRepeatWhatASetuidProgramWasGiven(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.run(0, "cp /usr/bin/python3 python3; chmod 4755 python3")
	p.write("APP", "import os; os.setuid(0)\n"+app)
	raised := p.asNobody().byHand("exec ./python3 APP")
	p.run(2, fmt.Sprint("softstop restart ", raised.PID)).Says("it has the rights of two users")
	stillRuns(t, raised.PID)
}
