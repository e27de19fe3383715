package supervisor

// These stop a service whose server has already exited, so that its supervisor may be starting a fresh copy. A stop
// command can miss such a copy, or signal it before it can take a signal.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
)

const (
	// newborn is the age up to which a fresh copy is taken to have no work yet.
	newborn = 500 * time.Millisecond
	// launchPatience is how long a respawn that has been decided on may take to show.
	launchPatience = 2 * time.Second
)

// stopAfterExit waits until the engine has acted on the exit. Podman ignores a stop until then, and the first process
// of a fresh container ignores a signal until it has a handler.
func (c container) stopAfterExit(ctx context.Context, sys proc.Backend, stop *action.Command, sig proc.Signal) error {
	var now inspection
	settling, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	await(settling, func() bool {
		now, _ = c.inspect()
		// A wrapper that has outlived its server is for the stop to end.
		isOld := now.State.Pid == c.planned.State.Pid
		if isOld && proc.Read(sys, now.State.Pid).Running() {
			return true
		}
		return !isOld && !slices.Contains([]string{"stopped", "initialized", "created"}, now.State.Status)
	})
	if fresh := now.State.Pid; fresh != 0 && fresh != c.planned.State.Pid {
		patience, cancel := context.WithTimeout(ctx, launchPatience)
		defer cancel()
		if !await(patience, func() bool { return proc.Read(sys, fresh).Handles(sig) }) {
			stop = c.cli.with("stop", "-t", "0", c.id)
		}
	}
	return stop.Run(ctx, nil)
}

// stopAfterExit calls the daemon at once, and kills a newborn copy with all that it has forked. supervisord cannot stop
// a program that is between two lives, a copy that has yet to exec loses its signal, and a shell leaves its server behind.
func (d supervisord) stopAfterExit(ctx context.Context, sys proc.Backend, old program) error {
	for previous := ""; ctx.Err() == nil; {
		described, err := d.describeAndStop(old)
		if err != nil || len(described) == 0 || described[0].state == "" {
			return cmp.Or(err, errors.New("it no longer lists the program"))
		}
		now := described[0]
		switch {
		case now.state == "EXITED" && previous != now.state:
			// It decides on a respawn only after it has answered.
		case now.pid == 0:
			return nil
		case now.state == "STOPPING":
			time.Sleep(pollInterval)
		case now.pid != old.pid:
			killNewborn(sys, d.daemon, now.pid)
		}
		previous = now.state
	}
	return ctx.Err()
}

// stopAfterExit calls the daemon at once. By the time that pm2's command has started, a fresh copy is running, and
// what that forks while pm2 signals its tree is left behind.
func (d pm2) stopAfterExit(ctx context.Context, sys proc.Backend, old pm2App) error {
	toStop := []int{old.ID}
	var respawnDue time.Time
	for ctx.Err() == nil {
		now := askPM2(d.daemon, toStop...)
		at := slices.IndexFunc(now.apps, func(a pm2App) bool { return a.ID == old.ID })
		if at < 0 {
			return now.err
		}
		switch app := now.apps[at]; {
		case app.Env.Status == "errored":
			return nil
		case app.PID == 0:
			if time.Now().After(respawnDue) {
				return nil
			}
		case app.PID != old.PID:
			killNewborn(sys, d.daemon, app.PID)
			toStop, respawnDue = nil, time.Time{}
		case app.Env.Restarts != old.Env.Restarts:
			// A stop misses a respawn whose logs pm2 is still opening, so that one is awaited.
			respawnDue = time.Now().Add(launchPatience)
		default:
			toStop = nil
		}
		time.Sleep(pollInterval)
	}
	return ctx.Err()
}

// killNewborn kills a child of the daemon and the process group that it leads, unless any of them is too old for that.
// The child itself may have gone already.
func killNewborn(sys proc.Backend, daemon *proc.Process, child int) {
	user := daemon.Status().EUID
	belongs := func(p *proc.Process) bool {
		group, _ := syscall.Getpgid(p.PID)
		isChild := p.PID == child && p.Stat().PPID == daemon.PID
		if !isChild && group != child {
			return false
		}
		return user == 0 || p.Status().EUID == user
	}
	since := time.Now().Add(-newborn)
	older, err := proc.NewTable(sys).Scan(func(p *proc.Process) bool {
		return belongs(p) && p.Running() && p.Stat().Started.Before(since)
	})
	if err == nil && len(older) == 0 {
		proc.KillAll(sys, belongs)
	}
}
