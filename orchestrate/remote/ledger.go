package remote

import (
	"softstop.example/softstop/orchestrate/event"
)

type stepKey struct {
	id   event.ID
	step event.Step
}

// ledger is what the near end has asked of a job. Both ends keep one, and the near end's is never behind, so a step
// that it calls skipped has not run.
type ledger struct {
	sent map[stepKey]event.Op
	// touched has 0 for a command to all.
	touched map[event.ID]bool
}

func newLedger() ledger { return ledger{map[stepKey]event.Op{}, map[event.ID]bool{}} }

func (l ledger) note(c event.Command) {
	if c.Op == event.Begin || c.Op == event.Skip {
		l.sent[stepKey{c.ID, c.Step}] = c.Op
	}
	// The operator can act on a target that still waits.
	if c.Op == event.Begin || c.Op == event.Kill || c.Op == event.Next && c.ID != 0 {
		l.touched[c.ID] = true
	}
}

// begun reports whether a step may run with no further word from the near end.
func (l ledger) begun(key stepKey) bool {
	return (l.touched[key.id] || l.touched[0]) && (key.step == event.StopStep || l.sent[key] != event.Skip)
}
