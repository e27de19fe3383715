package identity

import (
	"fmt"
	"os"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

func TestTwoProjectsWithOneScriptName(t *testing.T) {
	t.Parallel()
	for name, startShop := range map[string]func(shop *project){
		"started by softstop": func(shop *project) { shop.run(0, "softstop start web") },
		"started by hand":     func(shop *project) { shop.byHand("exec python3 APP shop") },
		"with no file":        func(shop *project) { shop.byHand("rm softstop.yaml; exec python3 APP shop") },
		"that left its folder": func(shop *project) {
			shop.byHand("cd /; exec python3 DIR/APP shop")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop := newProject(t, "web: {process: APP, start: python3 APP shop}")
			blog := shop.beside("web: {process: APP, start: python3 APP blog}")
			startShop(shop)
			theirs := shop.only("shop")
			blog.run(3, "softstop status web")
			blog.run(0, "softstop start web").Says("1 started", "not taken for it: "+theirs.String())
			first := blog.only("blog")
			blog.run(0, "softstop restart web")
			if blog.only("blog").PID == first.PID {
				t.Fatal("blog was not restarted")
			}
			blog.run(0, "softstop stop web && softstop stop web")
			proctest.Equal(t, "what is left", blog.only().PID, theirs.PID)
		})
	}
}

func TestTwoProjectsWithOneScriptInASubfolder(t *testing.T) {
	t.Parallel()
	shop := newProject(t, "")
	blog := shop.beside("web: {process: APP, start: ./run}")
	blog.write("run", "#!/bin/sh\nexec python3 dist/APP blog\n")
	for _, p := range []*project{shop, blog} {
		p.run(0, "mkdir dist && mv APP dist")
	}
	theirs := shop.byHand("exec python3 DIR/dist/APP shop")
	blog.run(0, "softstop restart web && softstop stop web").Says("not taken for it")
	stillRuns(t, theirs.PID)
}

func TestAProfilesNameSelectsItsProcessesInTheFile(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.write("softstop.yaml", "profiles: {indexer: {process: APP}}\nservices: {search: {process: indexer, start: python3 APP}}")
	byHand := p.byHand("exec python3 APP")
	p.run(0, "softstop restart search").Says("1 stopped, 1 started")
	byHand.Wait(t)
	p.run(0, "softstop stop search").Says("1 stopped")
	proctest.Equal(t, "the copies", len(p.copies()), 0)
}

func TestOtherWindowsOfAMultiplexerAreNoPartOfTheServiceThatLaunchedIt(t *testing.T) {
	t.Parallel()
	tmux := proctest.Need(t, "tmux") + " -S DIR/tmux "
	p := newProject(t, "app: {port: <app>, start: "+tmux+"new -d python3 APP port=<app>}")
	t.Cleanup(func() { _ = p.shell(tmux + "kill-server").Run() })
	p.run(0, "softstop start app && "+tmux+"new -d 'setsid -f python3 APP orphan; exec python3 APP window'")
	proctest.Eventually(t, "both run", func() bool { return len(p.copies("orphan")) == 1 && len(p.copies("window")) == 1 })
	p.run(0, "softstop restart app && softstop stop app && softstop stop app").Says("already stopped")
	p.only("orphan")
	p.only("window")
}

func TestANamesakeInAContainer(t *testing.T) {
	t.Parallel()
	for _, namespaces := range []string{"--pid --fork --mount-proc", "--mount"} {
		t.Run(namespaces, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "app: {process: APP, start: python3 APP host}")
			p.byHand("exec " + proctest.Need(t, "unshare") + " " + namespaces + " python3 APP inside port=<app>")
			inside := p.only("inside")
			p.run(0, "softstop restart app && softstop stop app").Says("runs in a container")
			p.write("softstop.yaml", "services: {app: {process: APP}}")
			p.run(2, "softstop stop app").Says("cannot tell whether", "a port: or a pidfile:")
			p.awaitApp()
			p.run(2, "cd /; softstop restart :<app>").Says("another mount namespace")
			stillRuns(t, inside.PID)
		})
	}
}

func TestThreeServicesWithOneProcessName(t *testing.T) {
	t.Parallel()
	p := newProject(t, "a: {process: APP, start: python3 APP a}\nb: {process: APP, start: python3 APP b}\nc: {process: APP, start: cd . && python3 APP c}")
	p.run(0, "softstop start --stack").Says("3 started")
	a, b, c := p.only("a"), p.only("b"), p.only("c")
	p.asAnotherOperator().run(0, "softstop restart b")
	if p.only("a").PID != a.PID || p.only("b").PID == b.PID || p.only("c").PID != c.PID {
		t.Fatalf("now there are %s", proc.List(p.copies()))
	}
	p.run(0, "softstop stop --stack").Says("3 stopped")

	byHand := p.byHand("exec python3 APP b")
	p.run(0, "softstop stop a c").Says("2 already stopped")
	p.run(0, "softstop stop b")
	byHand.Wait(t)

	stranger := p.byHand("exec python3 APP d")
	p.run(2, "softstop stop a").Says("cannot tell whether", "fits service", "a match:")
	p.run(3, "softstop status").Says("unknown")
	stillRuns(t, stranger.PID)
}

func TestAProcessYoungerThanItsPidfileIsNotTheService(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"process: python3,", ""} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "app: {"+keys+" pidfile: pid, start: python3 APP real}")
			before := time.Now().Add(-500 * time.Millisecond)
			later := p.byHand("exec python3 APP")
			p.write("pid", fmt.Sprintln(later.PID))
			proctest.Must(t, os.Chtimes(p.path("pid"), before, before))
			p.run(0, "softstop stop app").Says("already stopped", "is younger than the pidfile")
			p.run(0, "softstop start app").Says("1 started")
			proctest.Equal(t, "the pidfile", p.read("pid"), fmt.Sprintln(p.only("real").PID))
			p.run(0, "softstop stop app && test ! -e pid")
			stillRuns(t, later.PID)
		})
	}
}

func TestAServiceRunsUntilItsProcessHasGone(t *testing.T) {
	t.Parallel()
	const file = `db: {port: <db>, start: python3 APP port=<db>}
app: {port: <app>, start: "%s python3 APP port=<app> save=saved", depends_on: db, kill: never, drain: {signal: TERM, until: no-connections}, terminate: {timeout: 100ms}}`
	for name, c := range map[string]struct {
		prefix, start string
		another       bool
	}{
		"by its note":          {"cd . &&", "python3 APP port=<app> save=saved other &", false},
		"by its mark":          {"", "softstop start app", true},
		"by its start command": {"cd . &&", "softstop start app", true},
		"by its arguments":     {"", "python3 APP port=<app> save=saved &", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, fmt.Sprintf(file, c.prefix))
			p.run(0, "softstop start db; "+c.start)
			p.awaitApp()
			db, saving := p.only("port=<db>"), p.only("port=<app>")
			p.run(5, "softstop stop app --drain none").Says("held")
			if c.another {
				p = p.asAnotherOperator()
			}
			p.run(5, "softstop restart app --drain none")
			p.run(5, "softstop stop --stack --drain none").Says("left running, because app did not stop")
			proctest.Equal(t, "the one copy", p.only("port=<app>").PID, saving.PID)
			stillRuns(t, db.PID)
			p.run(0, "softstop kill app --kill always").Says("1 killed")
			proctest.Equal(t, "copies", len(p.copies("port=<app>")), 0)
		})
	}
}

func TestAStartWaitsForTheCopyThatIsStillSaving(t *testing.T) {
	t.Parallel()
	p := newProject(t, "app: {port: <app>, start: python3 APP port=<app> save=saved, kill: never, terminate: {timeout: 100ms}}")
	p.run(5, "softstop start app; softstop stop app")
	saving := p.only()
	start := p.begin("softstop start app").AwaitStdout("app: start")
	proctest.Equal(t, "the one copy", p.only().PID, saving.PID)
	p.write("saved", "")
	start.Exits(0).Says("1 started")
}

func TestNamesThatCanMatchNothing(t *testing.T) {
	t.Parallel()
	for name, why := range map[string]string{
		"python3 job.py": "write job.py", "job*.py": "no pattern", "~/job.py": "~ is not expanded", "${NAME}.py": "variables are not expanded",
	} {
		p := newProject(t, "job: {process: '"+name+"'}\nsound: {process: APP}")
		p.run(2, "softstop stop job").Says("can match nothing", why)
		p.run(2, "softstop stop --if-running '"+name+"'").Says(why)
		p.run(0, "softstop stop sound")
	}
	p := newProject(t, "a: {process: my job.py}\nb: {process: com.acme.Outer$Inner}")
	p.run(0, "touch 'my job.py'; softstop stop --stack")
}

func TestAPathFindsWhatARelativeOneLaunched(t *testing.T) {
	t.Parallel()
	p := newProject(t, "whole: {process: DIR/APP}")
	other := p.beside("dotted: {process: ./APP}")
	ours, theirs := p.byHand("exec python3 APP chdir"), other.byHand("exec python3 DIR/APP")
	p.run(0, "softstop find whole").Says(fmt.Sprint(ours.PID))
	p.run(0, "cd /; softstop stop DIR/APP")
	ours.Wait(t)
	stillRuns(t, theirs.PID)
	other.run(0, "cd /; softstop stop dotted --config DIR/softstop.yaml").Says("1 stopped")
}

func TestAPidfileThatNamesTheEndOfAPipeline(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ keys, rest string }{
		{"", "| tee log"}, {"", "| sed -u s/a/b/ | tee log"}, {"process: APP,", "| grep --line-buffered ."},
	} {
		t.Run(c.rest, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "app: {"+c.keys+" pidfile: pid, start: 'python3 APP port=<app> "+c.rest+" & echo $! >pid', ready: {port: <app>}}")
			p.run(0, "softstop start app && softstop restart app")
			p.run(0, "softstop find app").Says(fmt.Sprint(p.only().PID))
			p.asAnotherOperator().run(0, "softstop stop app")
			proctest.Equal(t, "copies", len(p.copies()), 0)
		})
	}
	p := newProject(t, "")
	p.run(0, "python3 APP | sed -u s/a/b/ >log & echo $! >pid")
	p.await("log", "up")
	p.run(2, "softstop stop --pidfile pid").Says("names the end of a pipeline")
	p.only()
}

func TestAServiceThatCannotBeSeenIsUnknown(t *testing.T) {
	t.Parallel()
	p := newProject(t, "db: {pidfile: data/pid}\napp: {process: APP, start: python3 APP, log: /dev/null, depends_on: db}")
	p.run(0, "mkdir -m 700 data")
	nobody := p.asNobody()
	nobody.run(0, "softstop start app").Says("it depends on db, whose state is unknown", "1 started")
	nobody.run(3, "softstop status | tr -s ' '; softstop status --json").Says("db unknown cannot read pidfile", "app running", `"unknown":"cannot read`)
	nobody.run(2, "softstop stop db").Says("permission denied")
}

func TestASecondRestartLeavesTheFirstsCopyAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, selector string }{
		"in the file":  {"app: {process: APP, start: python3 APP port=<app> wait=go, ready: {port: <app>}}", "app"},
		"with no file": {"", "APP"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, c.file)
			p.run(0, "touch go; python3 APP port=<app> wait=go >app.out 2>&1 &")
			p.awaitApp()
			first := p.begin("rm go; : >app.out; softstop restart " + c.selector)
			first.AwaitStdout("start: ")
			p.await("app.out", "up")
			starting := p.only()
			p.asAnotherOperator().run(2, "softstop restart "+c.selector).Says("is still being started by another softstop")
			p.write("go", "")
			first.Exits(0)
			stillRuns(t, starting.PID)
		})
	}
}

func TestWhatAStartMadeStopsWithTheService(t *testing.T) {
	t.Parallel()
	for _, start := range []string{
		"python3 APP helper & python3 APP port=<app>",
		"setsid python3 APP helper & python3 APP port=<app> &",
		"(env -i /usr/bin/python3 APP helper &); exec python3 APP port=<app>",
	} {
		t.Run(start, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "app: {port: <app>, start: '"+start+"'}")
			bystander := p.byHand("exec python3 APP bystander")
			p.run(0, "softstop start app && softstop restart app && softstop restart app")
			p.only("helper")
			p.run(0, "softstop stop app")
			proctest.Equal(t, "what is left", p.only().PID, bystander.PID)
		})
	}
	t.Run("also after a crash", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, "app: {port: <app>, start: 'python3 APP helper & python3 APP port=<app> &'}")
		p.run(0, "softstop start app")
		p.crash(p.only("port=<app>"))
		p.run(0, "softstop stop app")
		proctest.Equal(t, "copies", len(p.copies()), 0)
	})
}
