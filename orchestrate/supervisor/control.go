// Package supervisor finds out who would start a target again, and how to stop it so that it stays stopped.
package supervisor

import (
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
)

// Control is how one supervised target is stopped and started. Any of its commands may be nil.
type Control struct {
	// Name is as in "supervisord program web" or "systemd unit nginx.service".
	Name string
	// Hold runs before the first signal, so that the end of the process causes no respawn. Unhold undoes it for a
	// target that is left running.
	Hold, Unhold *action.Command
	// Stop is the terminate stage's action, even if the drain has already ended the process, and runs once more if
	// the service comes back. Where it is nil the target is signalled as usual.
	Stop *action.Command
	// Wrapped means that Stop would signal a wrapper, which orphans or kills the server under it. So the target is
	// signalled as usual, and Stop runs only once it has gone.
	Wrapped bool
	Start   *action.Command
	// KillsAfter is the supervisor's own kill timeout under Stop, or 0 if it has none or that is unknown.
	KillsAfter time.Duration
	// Respawn is how long to watch for a respawn after the target has gone. It is 0 where none can come once Stop,
	// if there is one, has succeeded.
	Respawn  time.Duration
	Warnings []string

	comeback func() string
}

// Comeback says who has started the service again, once the target has gone: "" if nobody has.
func (c *Control) Comeback() string {
	if c.comeback == nil {
		return ""
	}
	return c.comeback()
}

// Detect returns nil for a process that nothing supervises.
func Detect(t *proc.Table, main *proc.Process, spared bool) (*Control, error) { return nil, nil }
