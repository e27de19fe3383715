package supervisor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"softstop.example/softstop/proc"
)

// newborn is the age up to which a respawned copy is taken to have no work yet.
const newborn = 500 * time.Millisecond

// forestall stops a program whose server has exited. supervisord cannot stop one that is between two lives, and the
// respawn takes its stop signal badly: one that has yet to exec loses it, and a shell leaves its server behind. So
// the call is made at once, and a newborn copy is killed with all that it has forked.
func (d supervisord) forestall(ctx context.Context, sys proc.Backend, old program) error {
	step := func(method, values string) string {
		return "<value><struct><member><name>methodName</name><value><string>supervisor." + method + "</string></value></member>" +
			"<member><name>params</name><value><array><data>" + values + "</data></array></value></member></struct></value>"
	}
	// In one request, so that the process that is described is the one that is stopped. The stop does not wait, and
	// does nothing to a program that is not running.
	lookAndStop := "<param><value><array><data>" + step("getProcessInfo", old.value()) +
		step("stopProcess", old.value()+"<value><boolean>0</boolean></value>") + "</data></array></value></param>"
	for previous := ""; ctx.Err() == nil; {
		now, err := d.call("system.multicall", lookAndStop)
		if err != nil || len(now) == 0 || now[0].state == "" {
			return cmp.Or(err, errors.New("it no longer lists the program"))
		}
		p := now[0]
		switch {
		case p.state == "EXITED" && previous != p.state:
			// It decides on a respawn only after it has answered.
		case p.pid == 0:
			return nil
		case p.state == "STOPPING":
			time.Sleep(5 * time.Millisecond)
		case p.pid != old.pid:
			killNewborn(sys, d.daemon, p.pid)
		}
		previous = p.state
	}
	return ctx.Err()
}

// forestall stops an app whose server has exited. By the time that pm2's command has started, a fresh copy is running,
// and what that forks while pm2 signals its tree is left behind.
func (d pm2) forestall(ctx context.Context, sys proc.Backend, old pm2App) error {
	// A stop misses a respawn whose logs pm2 is still opening, so that one is awaited.
	const launchPatience = 2 * time.Second
	var awaitedUntil time.Time
	for stop := []int{old.ID}; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		now := askPM2(d.daemon, stop...)
		at := slices.IndexFunc(now.apps, func(a pm2App) bool { return a.ID == old.ID })
		if at < 0 {
			return now.err
		}
		switch app := now.apps[at]; {
		case app.Env.Status == "errored":
			return nil
		case app.PID == 0:
			if time.Now().After(awaitedUntil) {
				return nil
			}
		case app.PID != old.PID:
			killNewborn(sys, d.daemon, app.PID)
			stop, awaitedUntil = nil, time.Time{}
		case app.Env.Restarts != old.Env.Restarts:
			awaitedUntil = time.Now().Add(launchPatience)
		default:
			stop = nil
		}
	}
	return ctx.Err()
}

// killNewborn kills a child of the daemon and the process group that it leads, unless any of them is older than that.
// The child itself may have gone already.
func killNewborn(sys proc.Backend, daemon *proc.Process, child int) {
	user := daemon.Status().EUID
	belongs := func(p *proc.Process) bool {
		group, _ := syscall.Getpgid(p.PID)
		return (group == child || p.PID == child && p.Stat().PPID == daemon.PID) && (user == 0 || p.Status().EUID == user)
	}
	since := time.Now().Add(-newborn)
	older, err := proc.NewTable(sys).Scan(func(p *proc.Process) bool { return belongs(p) && p.Running() && p.Stat().Started.Before(since) })
	if err == nil && len(older) == 0 {
		proc.KillAll(sys, belongs)
	}
}
