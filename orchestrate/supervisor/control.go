// Package supervisor finds out who runs a target as a service: how its author wants it stopped, whether it would be
// started again, and how to stop it so that it stays stopped.
package supervisor

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
)

// Forever is the timeout of a supervisor that waits without limit. A day or more counts as that.
const Forever = 24 * time.Hour

const (
	onceTimeout = 5 * time.Second
	// launcherPatience is how long a launcher has to exit after its server. One that stays is a service of its own.
	launcherPatience = 5 * time.Second
	pollInterval     = 5 * time.Millisecond
)

// Settings are what a service's author has told its supervisor about stopping it.
type Settings struct {
	// Signal is the stop signal, or 0 if it is unknown or of no use. SignalIsDefault means that nobody chose it.
	Signal          proc.Signal
	SignalIsDefault bool
	// Broadcasts means that the supervisor sends the signal to the service's children too.
	Broadcasts bool
	// Procedure names what the supervisor's stop does in place of a signal, such as "ExecStop".
	Procedure string
	// Timeout is how long the service may take, or 0 if that is unknown.
	Timeout    time.Duration
	NeverKills bool
	// OKExit are the exit codes that are clean.
	OKExit []int
}

// Control is how one supervised target is stopped and started. Any of its commands may be nil.
type Control struct {
	// Name is as in "supervisord program web" or "systemd unit nginx.service".
	Name string
	Settings
	// Once runs before the first signal, so that the end of the process causes no respawn. UndoOnce undoes it for a
	// target that is left running. They are run through TakeOnce and ReleaseOnce.
	Once, UndoOnce *action.Command
	// Stop is the supervisor's own stop, where the service needs it. It runs even if the drain has already ended the
	// process, and once more if the service comes back. It is run through RunStop.
	Stop *action.Command
	// StopsAfterExit means that Stop would miss the target or kill it. So the target is signalled as usual, and Stop
	// runs only once it has gone.
	StopsAfterExit bool
	// Sweeps means that the supervisor itself signals whatever outlives the target, so softstop's would be a second.
	Sweeps bool
	// Start is run through RunStart.
	Start *action.Command
	// Launcher is the program above the target that the supervisor follows, if that is no shell or known wrapper.
	// Only by exiting with the target does it show that the target was the service.
	Launcher *proc.Process
	// KillsAfter is when Stop kills the target, or 0 if it does not or that is unknown.
	KillsAfter time.Duration
	// CutsAfter is when the supervisor may kill a target that has begun to stop, whoever has signalled it, or 0.
	CutsAfter time.Duration
	// Unit is set for a systemd unit whose stop can take longer than its timeout, or that reports on it.
	Unit *Unit
	// Respawn is how long to watch for a respawn after the target has gone. It is 0 where none can come once Stop,
	// if there is one, has succeeded.
	Respawn  time.Duration
	Warnings []string

	main *proc.Process
	// followed is the process whose exit ends the service: main, or what main runs under.
	followed *proc.Process
	comeback func() string
	// relaunched says who has taken main's place under the Launcher.
	relaunched    func() string
	stopAfterExit func(context.Context) error
	onceInForce   func() bool
	onceTaken     atomic.Bool
}

// RunStop has the supervisor stop the service.
func (c *Control) RunStop(ctx context.Context, detail func(string)) error {
	if c.Launcher != nil && !c.awaitEnd(ctx) {
		return ctx.Err()
	}
	if c.stopAfterExit != nil && !c.main.Again().Running() {
		return c.stopAfterExit(ctx)
	}
	return c.Stop.Run(ctx, detail)
}

// RunStart has the supervisor start the service.
func (c *Control) RunStart(ctx context.Context) error {
	// While a wrapper is still on its way out, the supervisor takes the service for running and does nothing.
	c.awaitEnd(ctx)
	return c.Start.Run(ctx, nil)
}

// awaitEnd reports whether the process that the supervisor follows exits after the target.
func (c *Control) awaitEnd(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, launcherPatience)
	defer cancel()
	ended := func() bool { return !c.followed.StillRuns() }
	await(ctx, func() bool { return ended() || c.relaunched() != "" })
	return ended()
}

// TakeOnce runs Once, if there is one, and waits until it is in force. Only the first call does anything: given to a
// service that has exited, Once is an order to start.
func (c *Control) TakeOnce(ctx context.Context, detail func(string)) error {
	if c == nil || c.Once == nil || c.onceTaken.Swap(true) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, onceTimeout)
	defer cancel()
	if err := c.Once.Run(ctx, detail); err != nil {
		return err
	}
	if !await(ctx, c.onceInForce) {
		return fmt.Errorf("%s does not respond", c.Name)
	}
	return nil
}

// ReleaseOnce undoes a Once that has been tried, for a target that is left running.
func (c *Control) ReleaseOnce() {
	if c != nil && c.onceTaken.Swap(false) {
		ctx, cancel := context.WithTimeout(context.Background(), onceTimeout)
		defer cancel()
		_ = c.UndoOnce.Run(ctx, nil)
	}
}

// Comeback says who has started the service again, once the target has gone: "" if nobody has.
func (c *Control) Comeback() string {
	if c.Launcher != nil {
		if who := c.relaunched(); who != "" {
			return who
		}
	}
	return c.comeback()
}

// cameBack words the result of Comeback.
func cameBack(name string, pid int) string {
	if pid == 0 {
		return name
	}
	return fmt.Sprintf("%s (now PID %d)", name, pid)
}

// await reports whether a condition came to hold before ctx ended.
func await(ctx context.Context, holds func() bool) bool {
	for !holds() {
		if ctx.Err() != nil {
			return false
		}
		time.Sleep(pollInterval)
	}
	return true
}
