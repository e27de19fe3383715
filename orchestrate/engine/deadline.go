package engine

import (
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
)

// operatorExtension is what one Extend adds.
const operatorExtension = 10 * time.Second

// countdown is what the present stage needs besides its Situation.
type countdown struct {
	words         policy.Words
	entered, told time.Time
	// held means that time is up, the target may not be killed, and the operator has yet to answer.
	held bool
	// extended is how much of --max-extend the target has used, in all stages.
	extended time.Duration
}

// enter begins a stage with a deadline.
func (r *runner) enter(stage policy.Stage, words policy.Words) {
	r.entered = time.Now()
	r.show(stage, words, r.entered.Add(stage.Timeout))
}

func (r *runner) show(stage policy.Stage, words policy.Words, deadline time.Time) {
	r.Stage, r.words = stage, words
	r.Deadline, r.Frozen, r.Awaits, r.held = deadline, nil, "", false
	r.announce()
}

// announce tells the consumers and the sources of the stage as it stands.
func (r *runner) announce() {
	now := event.Countdown{Stage: r.Stage.Name, Action: r.words.Text, Label: r.words.Label, Deadline: r.Deadline, Paused: r.paused, Held: r.held}
	if r.Frozen != nil {
		now.LeftMS = r.Frozen.Milliseconds()
	}
	r.emit(now)
	r.tell()
}

func (r *runner) tell() {
	r.told = time.Now()
	for _, source := range r.Sources {
		source.Tell(r.Situation)
	}
}

func (r *runner) extend(by time.Duration) {
	switch {
	case r.Frozen != nil:
		r.Frozen = new(*r.Frozen + by)
	case r.held:
		r.held, r.Deadline = false, time.Now().Add(by)
	case r.Deadline.IsZero():
		return
	default:
		r.Deadline = r.Deadline.Add(by)
	}
	r.announce()
}

// grant moves the deadline for the target's own sake, as far as --max-extend allows.
func (r *runner) grant(to time.Time) {
	if r.Deadline.IsZero() || r.Stage.Name == report.Kill {
		return
	}
	by := min(to.Sub(r.Deadline), r.policy.MaxExtend-r.extended)
	if by <= 0 {
		return
	}
	r.extended += by
	r.extend(by)
	if r.extended == r.policy.MaxExtend {
		r.note("has used all the extra time that --max-extend allows")
	}
}

func (r *runner) pause() {
	if r.paused || r.held {
		return
	}
	if !r.Deadline.IsZero() {
		r.Frozen = new(max(0, time.Until(r.Deadline)))
	}
	r.paused, r.Deadline = true, time.Time{}
	r.announce()
}

func (r *runner) resume() {
	if !r.paused {
		return
	}
	if r.Frozen != nil {
		r.Deadline = time.Now().Add(*r.Frozen)
	}
	r.paused, r.Frozen = false, nil
	r.announce()
}
