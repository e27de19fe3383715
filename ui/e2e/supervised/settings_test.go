package supervised

import (
	"fmt"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// This one waits out the default timeout, so it comes first and the others run meanwhile.
func TestASupervisorsTimeoutIsWaitedOut(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*app){
		"TimeoutStopSec": func(a *app) { a.unit("$APP", "TimeoutStopSec=300") },
		"infinity":       func(a *app) { a.unit("$APP", "TimeoutStopSec=infinity", "SendSIGKILL=no") },
		"stop-timeout":   func(a *app) { a.container("--stop-timeout=120") },
		"stopwaitsecs":   func(a *app) { a.supervisord("$APP", "autorestart=false\nstopwaitsecs=120") },
		"kill_timeout":   func(a *app) { a.pm2(`"autorestart": false, "kill_timeout": 120000`) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t).hold()
			start(a)
			call := a.stop()
			a.awaitSignal()
			time.Sleep(pastDefaultTimeout)
			a.release()
			call.Exits(0).Ends("", event.Stopped)
			a.wantLedger(call.Signals("") + " saved")
		})
	}
}

func TestASupervisorsSignalAndExitCodesAreUsed(t *testing.T) {
	t.Parallel()
	for _, restarts := range []bool{false, true} {
		policy := map[bool]string{false: "no", true: "always"}[restarts]
		for name, start := range map[string]func(*app){
			"systemd": func(a *app) {
				a.write("code", "3").unit("$APP", "KillSignal=SIGINT", "SuccessExitStatus=3", "Restart="+policy)
			},
			"podman": func(a *app) { a.container("--stop-signal=INT --restart=" + policy) },
			"supervisord": func(a *app) {
				a.write("code", "3").supervisord("$APP", fmt.Sprint("stopsignal=INT\nexitcodes=0,3\nautorestart=", restarts))
			},
			"pm2": func(a *app) {
				a.write("code", "3").pm2(fmt.Sprint(`"stop_exit_codes": [3], "autorestart": `, restarts))
			},
		} {
			t.Run(name+" "+policy, func(t *testing.T) {
				t.Parallel()
				a := newApp(t)
				start(a)
				a.stops()
				a.wantLedger("INT saved")
				proctest.Equal(t, "it listens", proctest.Listens(a.port), false)
			})
		}
	}
}

func TestTheFileBeatsTheUnit(t *testing.T) {
	t.Parallel()
	a := newApp(t).write("softstop.yaml", "services: {web: {port: $PORT, terminate: {signal: USR1, timeout: 40s}}}")
	u := a.unit("$APP", "KillSignal=SIGINT", "TimeoutStopSec=300", "Restart=always", "RestartSec=600")
	proctest.Equal(t, "the terminate stage's time", planOf(a.stops()).Stages[1].TimeoutMS, 40_000)
	a.wantLedger("USR1 saved")
	isDown(t, u)
}

func TestTheUnitBeatsTheProfile(t *testing.T) {
	t.Parallel()
	a := newApp(t).write("softstop.yaml", "profiles: {shop: {process: app.py, terminate: USR1}}")
	u := a.unit("$APP", "KillSignal=SIGINT")
	a.stops()
	a.wantLedger("INT saved")
	isDown(t, u)
}

func TestAProfileBeatsTheUnitsDefault(t *testing.T) {
	t.Parallel()
	a := newApp(t).write("softstop.yaml", "profiles: {shop: {process: app.py, terminate: USR1}}")
	u := a.unit("$APP", "Restart=always", "RestartSec=600")
	a.stops()
	a.wantLedger("USR1 saved")
	isDown(t, u)
}

func TestAUnitThatSendsNoKillIsNotKilled(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	u := a.unit("$APP", "SendSIGKILL=no")
	pid := u.MainPID()
	a.stop("--term-timeout=300ms").Exits(5).Says(u.Name+" never kills it").Ends("", event.Held)
	proctest.Equal(t, "the main PID", u.MainPID(), pid)
	e2e.Run(t, 4, "stop", "--json", "--term-timeout=300ms", "--kill=always", fmt.Sprint(pid)).Ends("", event.Killed)
}

func TestPM2SendsItsShutdownMessage(t *testing.T) {
	t.Parallel()
	a := newApp(t).write("app.js", `require("net").createServer(client => client.end()).listen($PORT, "127.0.0.1");
		process.on("message", text => { require("fs").writeFileSync("ledger", text); process.exit() })`)
	a.pm2(`"script": "app.js", "interpreter": "node", "autorestart": false, "shutdown_with_message": true, "kill_timeout": 60000`)
	a.stops()
	a.wantLedger("shutdown")
}
