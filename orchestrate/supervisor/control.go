// Package supervisor finds out who would start a target again, and how to stop it so that it stays stopped.
package supervisor

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Control is how one supervised target is stopped and started. Any of its commands may be nil.
type Control struct {
	// Name is as in "supervisord program web" or "systemd unit nginx.service".
	Name string
	// Hold runs before the first signal, so that the end of the process causes no respawn. Unhold undoes it for a
	// target that is left running. They are run through TakeHold and LetGo.
	Hold, Unhold *action.Command
	// Stop is the terminate stage's action, even if the drain has already ended the process, and runs once more if
	// the service comes back. It is run through RunStop. Where it is nil the target is signalled as usual.
	Stop *action.Command
	// Wrapped means that Stop would signal a wrapper, which orphans or kills the server under it. So the target is
	// signalled as usual, and Stop runs only once it has gone.
	Wrapped bool
	Start   *action.Command
	// KillsAfter is the supervisor's own kill timeout under Stop, or 0 if it has none or that is unknown.
	KillsAfter time.Duration
	// Signal is what Stop sends first, or 0 if it does something else or that is not known.
	Signal proc.Signal
	// Respawn is how long to watch for a respawn after the target has gone. It is 0 where none can come once Stop,
	// if there is one, has succeeded.
	Respawn  time.Duration
	Warnings []string

	comeback func() string
	// held reports whether the supervisor has taken in Hold.
	held    func() bool
	holding atomic.Bool
	// forestall takes the place of Stop once main has exited.
	forestall func(context.Context) error
	main      *proc.Process
}

// RunStop has the supervisor stop the service.
func (c *Control) RunStop(ctx context.Context, detail func(string)) error {
	if c.forestall != nil && !c.main.Again().Running() {
		return c.forestall(ctx)
	}
	return c.Stop.Run(ctx, detail)
}

// TakeHold runs Hold, if there is one, and waits until it is in force. Only the first call does anything: given to a
// service that has exited, the hold is an order to start.
func (c *Control) TakeHold(ctx context.Context, detail func(string)) error {
	if c == nil || c.Hold == nil || c.holding.Swap(true) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holdTimeout)
	defer cancel()
	if err := c.Hold.Run(ctx, detail); err != nil {
		return err
	}
	for ; !c.held(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			return fmt.Errorf("%s does not respond", c.Name)
		}
	}
	return nil
}

// Holding reports whether the hold has been tried.
func (c *Control) Holding() bool { return c.holding.Load() }

// LetGo undoes a hold that has been tried, for a target that is left running.
func (c *Control) LetGo() {
	if c != nil && c.holding.Swap(false) {
		ctx, cancel := context.WithTimeout(context.Background(), holdTimeout)
		defer cancel()
		_ = c.Unhold.Run(ctx, nil)
	}
}

// Comeback says who has started the service again, once the target has gone: "" if nobody has.
func (c *Control) Comeback() string {
	if c.comeback == nil {
		return ""
	}
	return c.comeback()
}

// policy says after which exits a supervisor starts a service again.
type policy int

const (
	never policy = iota
	// maybe is after some exits only, or not known.
	maybe
	always
)

const (
	// glance is the watch for a supervisor that has been told not to respawn.
	glance      = 50 * time.Millisecond
	holdTimeout = 5 * time.Second
	// forever is the kill timeout from which it counts as disabled.
	forever = 24 * time.Hour
)

// service is what a supervisor says of the thing that it runs.
type service struct {
	name     string
	restarts policy
	reach    reach
	// stop and start are nil if unusable says why they cannot be run. byHand is then the operator's command.
	stop, start *action.Command
	unusable    error
	byHand      string
	// killsAfter is the timeout of stop, and kills is false only if that is known to be disabled. remedy says how to
	// make the service fit to stop without a kill.
	kills      bool
	killsAfter time.Duration
	signal     proc.Signal
	remedy     string
	// delay is how long after an exit a respawn can be seen, and afterStop the same once stop has succeeded.
	delay, afterStop time.Duration
	comeback         func() string
	forestall        func(context.Context) error
	warnings         []string
	// stopWarnings hold only if stop is used.
	stopWarnings []string
}

// control chooses between a plain signal, the supervisor's stop and a refusal.
func (s service) control(target *proc.Process, spared bool) (*Control, error) {
	c := &Control{Name: s.name, Start: s.start, Signal: s.signal, Warnings: s.warnings, comeback: s.comeback, forestall: s.forestall, main: target}
	if s.stop != nil {
		s.byHand = s.stop.String()
	}
	kills := "kills it if it takes long"
	if s.killsAfter > 0 {
		kills = "kills it after " + s.killsAfter.String()
	}
	switch {
	case s.reach == contained:
		// Its start would start more than the target, and does nothing while the rest runs.
		c.Start = nil
		if s.restarts != never {
			c.Respawn = s.delay
			c.Warnings = append(c.Warnings, fmt.Sprintf("it is only a part of %s, which is left running and may start it again", s.name))
		}
	case s.restarts == never:
	case s.stop != nil && (!spared || !s.kills):
		c.Stop, c.Wrapped, c.KillsAfter, c.Respawn = s.stop, s.reach == wrapped, s.killsAfter, s.afterStop
		c.Warnings = append(c.Warnings, s.stopWarnings...)
	case s.restarts == maybe:
		why := "its stop " + kills
		if s.stop == nil {
			why = s.unusable.Error()
		}
		c.Respawn = s.delay
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s may start it again: it is signalled directly, because %s", s.name, why))
	case s.stop == nil:
		return nil, fault.New("%s would be started again as %s, and %v", target, s.name, s.unusable).Try("run: %s", s.byHand)
	default:
		return nil, fault.New("%s may not be killed, but as %s it comes back after a signal, and the supervisor's stop %s", target, s.name, kills).
			Try("%s; or accept that risk with --kill always, or run: %s", s.remedy, s.byHand)
	}
	return c, nil
}

// cameBack words the result of Comeback.
func cameBack(name string, pid int) string {
	if pid == 0 {
		return name
	}
	return fmt.Sprintf("%s (now PID %d)", name, pid)
}
