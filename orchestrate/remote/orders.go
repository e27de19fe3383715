package remote

import (
	"softstop.example/softstop/orchestrate/event"
)

type stepKey struct {
	id   event.ID
	step event.Step
}

// orders are what the near end has asked of a job. Both ends keep them, and the near end's are never behind, so a step
// that it calls skipped has not run.
type orders struct {
	sent map[stepKey]event.Op
	// touched has 0 for a command to all.
	touched map[event.ID]bool
}

func newOrders() orders { return orders{map[stepKey]event.Op{}, map[event.ID]bool{}} }

func (o orders) note(c event.Command) {
	if c.Op == event.Begin || c.Op == event.Skip {
		o.sent[stepKey{c.ID, c.Step}] = c.Op
	}
	// The operator can act on a target that still waits.
	hurried := c.Op == event.Next && c.ID != 0
	if c.Op == event.Begin || c.Op == event.Kill || hurried {
		o.touched[c.ID] = true
	}
}

// begun reports whether a step may run with no further word from the near end.
func (o orders) begun(key stepKey) bool {
	touched := o.touched[key.id] || o.touched[0]
	startSkipped := key.step == event.StartStep && o.sent[key] == event.Skip
	return touched && !startSkipped
}
