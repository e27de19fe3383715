package engine

import (
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// enter begins a stage. It has a deadline unless timeout is negative.
func (t *target) enter(stage report.Stage, action, label string, timeout time.Duration) {
	t.entered = time.Now()
	t.stage = event.Stage{Stage: stage, Action: action, Label: label}
	if timeout >= 0 {
		t.stage.Deadline = t.entered.Add(timeout)
	}
	t.announce()
}

// announce tells the consumers and the app of the stage as it stands.
func (t *target) announce() {
	t.stage.Paused, t.stage.LeftMS = t.paused, 0
	if t.paused {
		t.stage.LeftMS = max(0, t.left.Milliseconds())
	}
	t.emit(t.stage)
	t.tell()
}

// tell sends the app its time left. A drain message is also the request to drain, so it goes only to an app that has
// been asked or has begun by itself, and to the agent, which only observes.
func (t *target) tell() {
	t.told = time.Now()
	left := time.Until(t.stage.Deadline)
	if t.paused {
		left = t.left
	}
	if t.app == nil || t.verb == event.VerbWatch || t.stage.Held || left < 0 && t.stage.Deadline.IsZero() {
		return
	}
	status := t.app.Status()
	listens := status.Hello.Agent
	if status.Can(report.CanDrain) {
		listens = t.requested || t.phase.Reached(report.PhaseDraining)
	}
	if t.stage.Stage == report.Terminate || t.stage.Stage == report.Drain && listens {
		t.app.Tell(t.stage.Stage, left)
	}
}

func (t *target) extend(by time.Duration) {
	switch {
	case t.paused:
		t.left += by
	case t.stage.Held:
		t.stage.Held, t.stage.Deadline = false, time.Now().Add(by)
	case t.stage.Deadline.IsZero():
		return
	default:
		t.stage.Deadline = t.stage.Deadline.Add(by)
	}
	t.announce()
}

// grant moves the deadline for the target's own sake, as far as --max-extend allows.
func (t *target) grant(to time.Time) bool {
	by := min(to.Sub(t.stage.Deadline), t.extendable)
	if by <= 0 || t.stage.Deadline.IsZero() || t.stage.Stage == report.Kill {
		return false
	}
	t.extendable -= by
	t.extend(by)
	if t.extendable == 0 {
		t.note("has used all the extra time that --max-extend allows")
	}
	return true
}

func (t *target) pause() {
	t.paused, t.left = true, -1
	if !t.stage.Deadline.IsZero() {
		t.left = max(0, time.Until(t.stage.Deadline))
	}
	t.stage.Deadline = time.Time{}
	t.announce()
}

func (t *target) resume() {
	if t.paused = false; t.left >= 0 {
		t.stage.Deadline = time.Now().Add(t.left)
	}
	t.announce()
}
