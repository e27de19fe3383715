package supervised

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// The units here have this timeout, and their stops take longer.
const (
	shortTimeout = "TimeoutStopSec=2"
	pastTimeout  = 4 * time.Second
)

// slowRedis has 100 keys, which take it 5 s to save.
func slowRedis(t *testing.T, settings ...string) (*app, supervisortest.Unit) {
	a := newApp(t)
	command := proctest.Need(t, "redis-server") + " --bind 127.0.0.1 --port $PORT --supervised systemd --rdb-key-save-delay 50000"
	u := a.unit(command, append(settings, "Type=notify", shortTimeout)...)
	a.redis("eval", "for i = 1, 100 do redis.call('set', i, i) end", "0")
	return a, u
}

func (a *app) redis(args ...string) string {
	out, err := exec.Command(proctest.Need(a.t, "redis-cli"), append([]string{"-p", strconv.Itoa(a.port)}, args...)...).Output()
	proctest.Must(a.t, err)
	return strings.TrimSpace(string(out))
}

func TestSystemdDoesNotCutAStoresSave(t *testing.T) {
	t.Parallel()
	for _, restart := range []string{"Restart=no", "Restart=always"} {
		t.Run(restart, func(t *testing.T) {
			t.Parallel()
			a, u := slowRedis(t, restart)
			proctest.Equal(t, "never killed", planOf(a.stops()).Spared, true)
			isDown(t, u)
			u.Ctl("start", u.Name)
			proctest.Equal(t, "keys", a.redis("dbsize"), "100")
		})
	}
}

func TestAUserWhoCannotKeepSystemdFromAStoreIsRefused(t *testing.T) {
	t.Parallel()
	nobody := proctest.Nobody(t)
	a, _ := slowRedis(t, "User=nobody")
	a.stopAs(nobody).Exits(2).Says("may not be killed", "kills it after 2s", "as root")
	proctest.Equal(t, "keys", a.redis("dbsize"), "100")
}

func TestAUserWhoCannotHoldOffSystemdIsWarned(t *testing.T) {
	t.Parallel()
	nobody, a := proctest.Nobody(t), newApp(t)
	a.unit("$APP notify", "Type=notify", "TimeoutStopSec=9", "User=nobody")
	a.stopAs(nobody).Exits(0).Says("the supervisor kills it after 9s")
}

func TestWhatMayNotBeKilledOutlivesAnAbort(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	u := a.unit("$APP notify", "Type=notify", shortTimeout)
	call := a.stop("--kill=never", "--term-timeout=2s").AwaitStdout("Saving 3 carts")
	call.Signal(t, syscall.SIGINT)
	call.Exits(5)
	time.Sleep(pastTimeout)
	a.release()
	proctest.Eventually(t, "the unit ends", func() bool { return u.MainPID() == 0 })
	a.wantLedger("TERM saved")
}

func TestADrainThatNotifiesKeepsItsTime(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	user := supervisortest.Systemd(t).Of(proctest.Nobody(t))
	user.Service(a.fill("WorkingDirectory=$DIR\nExecStart=$APP notify"), "Type=notify", shortTimeout)
	call := a.stop("--drain=USR1", "--drain-timeout=1m")
	a.awaitSignal()
	time.Sleep(pastTimeout)
	a.release()
	call.Exits(0).Ends("", event.Stopped)
	a.wantLedger("USR1 saved")
}

func TestAServiceExtendsItsTimeAndShowsItsStatus(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	a.unit("$APP notify extend", "Type=notify", shortTimeout)
	call := e2e.Start(t, a.command("stop", "--term-timeout=2s")).AwaitStdout(`status: Saving 3 carts\x1b[2J`)
	time.Sleep(pastTimeout)
	a.release()
	call.Exits(0)
	a.wantLedger("TERM saved")
}

func TestAServiceCannotExtendPastMaxExtend(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	a.unit("$APP notify extend", "Type=notify", shortTimeout)
	a.stop("--term-timeout=2s", "--max-extend=1s").Exits(4).Ends("", event.Killed)
}

func TestAKillBySystemdIsReportedWithItsEvidence(t *testing.T) {
	t.Parallel()
	a := newApp(t).hold()
	a.unit("$APP notify", "Type=notify", shortTimeout)
	result := a.stop("--term-timeout=2s").Exits(4).Says("systemd killed it").Ends("", event.Incomplete)
	proctest.Equal(t, "losses", len(result.Losses), 1)
	proctest.Equal(t, "has evidence", result.Evidence != "", true)
}
