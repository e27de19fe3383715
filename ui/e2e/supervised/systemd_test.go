package supervised

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// dependant starts a unit that requires another.
func dependant(on supervisortest.Unit) supervisortest.Unit {
	return on.Service("ExecStart=/bin/sleep 600", "[Unit]", "Requires="+on.Name)
}

func TestExecStopRunsAndNothingElseIsStopped(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	u := a.unit("$APP", `ExecStop=/bin/sh -c "echo left >>ledger"`)
	other := dependant(u)
	a.stops()
	a.wantLedger("left TERM saved")
	proctest.Equal(t, "the dependant", other.Show("ActiveState"), "active")
}

func TestARestartBringsBackWhatSystemdStopsWithIt(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	u := a.unit("$APP", "Restart=always")
	other, before := dependant(u), u.MainPID()
	e2e.Start(t, a.command("restart")).Exits(0).Says("also stops what depends on it: " + other.Name)
	proctest.Equal(t, "the dependant", other.Show("ActiveState"), "active")
	proctest.Equal(t, "a new process listens", u.MainPID() != before && proctest.Listens(a.port), true)
}

func TestAUnitsJobIsLeftToIt(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	u := a.unit("$APP job", "Restart=always", "RestartSec=600")
	a.stops()
	a.wantLedger("TERM job saved")
	isDown(t, u)
}

func TestWhatOutlivesAUnitsScriptGetsOneTerm(t *testing.T) {
	t.Parallel()
	for _, restart := range []string{"Restart=no", "Restart=always"} {
		t.Run(restart, func(t *testing.T) {
			t.Parallel()
			a := newApp(t).hold()
			a.write("worker.py", `import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: print("TERM", file=open("ledger", "a"), flush=True))
open("up", "w")
while os.path.exists("hold"):
    time.sleep(0.01)`)
			u := supervisortest.Systemd(t).Service("WorkingDirectory="+a.dir, "ExecStart=/bin/sh -c '/usr/bin/python3 worker.py; true'", restart)
			proctest.Eventually(t, "the worker is up", func() bool {
				_, err := os.Stat(a.dir + "/up")
				return err == nil
			})
			call := e2e.Start(t, e2e.Command(t, "stop", "--json", fmt.Sprint(u.MainPID())))
			a.awaitSignal()
			time.Sleep(300 * time.Millisecond) // for a second one to come
			a.release()
			if sent := call.Exits(0).Stdout(); strings.Contains(sent, `"to":"worker.py`) {
				t.Errorf("softstop has signalled the worker too:\n%s", sent)
			}
			a.wantLedger("TERM")
		})
	}
}

func TestWhatMayNotBeKilledIsStoppedInThePauseBeforeItsRestart(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	u := a.unit("$APP", "Restart=always", "RestartSec=30", shortTimeout)
	call := a.stop("--kill=never", "--term-timeout=1m")
	a.awaitSignal()
	time.Sleep(pastTimeout)
	a.release()
	call.Exits(0)
	a.wantLedger("TERM saved")
	isDown(t, u)
}

func TestAnUpheldUnitIsRefused(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	u := a.unit("$APP")
	upholder := u.Add(supervisortest.Name()+".target", "[Unit]\nUpholds="+u.Name)
	u.Ctl("start", upholder.Name)
	a.stop().Exits(2).Says(upholder.Name+" upholds it", "systemctl stop "+upholder.Name)
	a.wantLedger("")
	u.Ctl("stop", upholder.Name)
	a.stops()
}

func TestAServerUnderALauncherStaysStopped(t *testing.T) {
	t.Parallel()
	const launched = "/usr/bin/python3 launcher.py $APP"
	t.Run("systemd", func(t *testing.T) {
		t.Parallel()
		a := newApp(t)
		u := a.unit(launched, "Restart=always", "RestartSec=600", "TimeoutStopSec=300")
		proctest.Equal(t, "the terminate stage's time", planOf(a.stops()).Stages[1].TimeoutMS, 300_000)
		a.wantLedger("TERM saved")
		isDown(t, u)
	})
	t.Run("supervisord", func(t *testing.T) {
		t.Parallel()
		a := newApp(t)
		a.supervisord(launched, "autorestart=true")
		a.stops()
		log, _ := os.ReadFile(a.dir + "/log")
		spawned, ended := strings.Count(string(log), "spawned:"), len(regexp.MustCompile("exited:|stopped:").FindAll(log, -1))
		proctest.Equal(t, "lives that have ended", ended, spawned)
	})
	t.Run("runit", func(t *testing.T) {
		t.Parallel()
		a := newApp(t).write("run", "#!/bin/sh\nexec "+launched)
		proctest.Must(t, os.Chmod(a.dir+"/run", 0o755))
		proctest.Start(t, exec.Command(proctest.Need(t, "runsv"), a.dir))
		a.awaitPort()
		a.stops().Says("if its launcher exits with it")
		stat, _ := os.ReadFile(a.dir + "/supervise/stat")
		proctest.Equal(t, "runit's state", string(stat), "down\n")
	})
	t.Run("and restarts", func(t *testing.T) {
		t.Parallel()
		a := newApp(t)
		u := a.unit(launched)
		e2e.Start(t, a.command("restart", "--json")).Exits(0).Ends("", event.Started)
		proctest.Equal(t, "the unit", u.Show("ActiveState"), "active")
	})
	t.Run("unless it is the job of a service", func(t *testing.T) {
		t.Parallel()
		a := newApp(t).write("stay", "")
		u := a.unit(launched, "Restart=always")
		runner := u.MainPID()
		a.stops()
		proctest.Equal(t, "the unit's main PID", u.MainPID(), runner)
	})
}

func TestAWorkerOfAUnitIsNotTheUnit(t *testing.T) {
	t.Parallel()
	a := newApp(t).write("n.conf", `daemon off; user root; pid pid; events {} http { access_log off; client_body_temp_path t; proxy_temp_path t;
		fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t; server { listen 127.0.0.1:$PORT; } }`)
	u := a.unit(proctest.Need(t, "nginx")+" -e stderr -p $DIR -c n.conf", "Restart=always", "KillSignal=SIGQUIT")
	master := u.MainPID()
	var worker []byte
	proctest.Eventually(t, "it has a worker", func() bool {
		worker, _ = os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", master))
		return len(worker) > 0
	})
	e2e.Run(t, 5, "stop", "--json", strings.TrimSpace(string(worker))).Says("its master").Ends("", event.Respawned)
	proctest.Equal(t, "the unit's main PID", u.MainPID(), master)
}

func TestTheRecipeForExecStop(t *testing.T) {
	t.Parallel()
	recipes, err := os.ReadFile(e2e.Root() + "/docs/recipes.md")
	proctest.Must(t, err)
	execStop := strings.Replace(regexp.MustCompile(`(?m)^ExecStop=.*`).FindString(string(recipes)), "softstop", e2e.Binary(t), 1)
	for name, stop := range map[string]func(*app, supervisortest.Unit){
		"by systemctl": func(_ *app, u supervisortest.Unit) { u.Ctl("stop", u.Name) },
		"by softstop":  func(a *app, _ supervisortest.Unit) { a.stops() },
		"by itself": func(a *app, u supervisortest.Unit) {
			u.Ctl("kill", "--kill-who=main", u.Name)
			proctest.Eventually(a.t, "a restart is due", func() bool { return u.Show("SubState") == "auto-restart" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t)
			u := a.unit("$APP", execStop, "Restart=always", "RestartSec=600", "Environment=XDG_STATE_HOME=$DIR/state")
			stop(a, u)
			a.wantLedger("TERM saved")
			proctest.Equal(t, "the unit's result", u.Show("Result"), "success")
			if name == "by itself" {
				return
			}
			proctest.Eventually(t, "softstop's lines are in the journal", func() bool {
				journal, _ := u.Command("journalctl", "--unit", u.Name).Output()
				return strings.Contains(string(journal), "1 stopped")
			})
		})
	}
}
