package orchestrate

import (
	"cmp"
	"slices"

	"softstop.example/softstop/orchestrate/event"
)

// schedule decides when each step begins. It sees only results and sends only commands, so the same one serves a
// single host and many.
type schedule struct {
	plan event.Plan
	send func(event.Command)
	// after calls a function when some milliseconds have passed, as it would call any method.
	after func(ms int64, then func())
	// busy counts the places that are taken, of plan.Parallel. In a roll a target keeps its place until it is back.
	busy       int
	unfinished int
	steps      map[stepKey]*step
	order      []*step
	// ready are the steps that wait only for a free place.
	ready  []*step
	opened bool
	// halt is why a rolling restart goes no further.
	halt string
}

type stepKey struct {
	id   event.ID
	step event.Step
}

type step struct {
	stepKey
	name          string
	before, after []*step
	waiting       int
	// neededBy names a target that has not stopped and that this stop waits for, directly or not.
	neededBy string
	// sent is set once Begin or Skip has been sent, and placed while it takes up a place.
	sent, placed bool
	outcome      event.Outcome
	// yielded is set on a stop that the stops after it have ceased to wait for.
	yielded bool
	// up means that the service is known to run, after a start step.
	up bool
}

func newSchedule(plan event.Plan, after func(int64, func()), send func(event.Command)) *schedule {
	s := &schedule{plan: plan, send: send, after: after, steps: map[stepKey]*step{}}
	for _, target := range plan.Targets {
		for _, kind := range plan.Verb.Steps() {
			st := &step{stepKey: stepKey{target.ID, kind}, name: event.Name(target.Host, target.Name)}
			s.steps[st.stepKey], s.order = st, append(s.order, st)
		}
	}
	s.unfinished = len(s.order)
	link := func(first, then stepKey) {
		if a, b := s.steps[first], s.steps[then]; a != nil && b != nil {
			a.after, b.before = append(a.after, b), append(b.before, a)
			b.waiting++
		}
	}
	for _, target := range plan.Targets {
		link(stepKey{target.ID, event.StopStep}, stepKey{target.ID, event.StartStep})
		for _, wait := range target.WaitsFor {
			if plan.Roll {
				link(stepKey{wait.ID, event.StartStep}, stepKey{target.ID, event.StopStep})
				link(stepKey{wait.ID, event.StartStep}, stepKey{target.ID, event.StartStep})
				continue
			}
			link(stepKey{wait.ID, event.StopStep}, stepKey{target.ID, event.StopStep})
			link(stepKey{target.ID, event.StartStep}, stepKey{wait.ID, event.StartStep})
		}
	}
	return s
}

// open begins the steps that wait for nothing.
func (s *schedule) open() {
	s.opened = true
	for _, st := range s.order {
		if st.waiting == 0 {
			s.release(st)
		}
	}
	s.fill()
}

// finish takes a result. It returns false for one that no step is waiting for.
func (s *schedule) finish(id event.ID, result event.Result) bool {
	st := s.steps[stepKey{id, result.Step}]
	if st == nil || st.outcome != "" {
		return false
	}
	st.outcome = result.Outcome
	s.unfinished--
	if st.step == event.StartStep {
		st.up = result.Outcome.Reached() || s.leftRunning(id) && s.steps[stepKey{id, event.StopStep}].outcome != event.Unknown
	}
	s.halt = cmp.Or(s.halt, s.reasonToHalt(st))
	if st.placed {
		s.vacate(st)
	}
	for _, next := range st.after {
		if next.id == st.id || st.waiting == 0 && !st.yielded {
			s.pass(st, next)
		}
	}
	if s.opened {
		s.fill()
	}
	return true
}

// yield lets the stops that wait for a target's begin while it is still stopping.
func (s *schedule) yield(id event.ID) {
	st := s.steps[stepKey{id, event.StopStep}]
	if st == nil || !st.sent || st.outcome != "" || st.yielded {
		return
	}
	st.yielded = true
	for _, next := range st.after {
		if next.id != id {
			s.pass(st, next)
		}
	}
	s.fill()
}

// reasonToHalt says why no more may be stopped after a step, or returns "".
func (s *schedule) reasonToHalt(st *step) string {
	const halted = "the roll was halted, because "
	switch {
	case st.outcome == event.Unknown, s.plan.Roll && !st.outcome.Reached():
		return halted + st.name + " ended as " + string(st.outcome)
	case s.plan.Roll && !s.plan.KeepGoing && st.outcome.Exit(s.plan.Verb) == event.ExitLostWork:
		return halted + st.name + " lost work; --keep-going would go on"
	}
	return ""
}

// vacate frees the place of a step that has ended, after the plan's delay.
func (s *schedule) vacate(st *step) {
	start := s.steps[stepKey{st.id, event.StartStep}]
	switch {
	case s.plan.Roll && st != start:
		start.placed = true
	case s.plan.DelayMS > 0 && s.hasMore():
		s.after(s.plan.DelayMS, func() {
			s.busy--
			s.fill()
		})
	default:
		s.busy--
	}
}

// hasMore reports whether a target has yet to begin.
func (s *schedule) hasMore() bool {
	first := s.plan.Verb.Steps()[0]
	// The last in the order is nearly always the one.
	for _, st := range slices.Backward(s.order) {
		if st.step == first && !st.sent && st.outcome == "" {
			return s.halt == ""
		}
	}
	return false
}

// pass ends the wait of next for first. A target that has gone before its turn keeps its place in the order: what
// comes after it still waits for what comes before it, and is left running if that does not stop.
func (s *schedule) pass(first, next *step) {
	if next.step == event.StopStep && first.step == event.StopStep {
		if !first.outcome.Reached() && !first.yielded {
			next.neededBy = cmp.Or(next.neededBy, first.name)
		}
		next.neededBy = cmp.Or(next.neededBy, first.neededBy)
	}
	next.waiting--
	if next.waiting > 0 {
		return
	}
	if next.outcome == "" {
		if s.opened {
			s.release(next)
		}
		return
	}
	for _, later := range next.after {
		if later.id != next.id {
			s.pass(next, later)
		}
	}
}

// leftRunning reports whether a target's stop has ended without stopping it.
func (s *schedule) leftRunning(id event.ID) bool {
	stop := s.steps[stepKey{id, event.StopStep}]
	return stop != nil && !stop.outcome.Reached()
}

// release takes a step that no longer waits for another.
func (s *schedule) release(st *step) {
	switch reason := st.obstacle(); {
	case st.step == event.StopStep && s.plan.Roll && s.halt != "":
		s.skip(st, s.halt)
	case reason != "":
		s.skip(st, reason)
	case st.placed:
		s.begin(st)
	case st.step == event.StartStep && s.plan.Roll:
		// It has exited by itself, and comes back before anything else goes down.
		s.ready = slices.Insert(s.ready, 0, st)
	default:
		s.ready = append(s.ready, st)
	}
}

// obstacle says why a step must not begin, once those before it have ended.
func (st *step) obstacle() string {
	if st.neededBy != "" {
		return "left running, because " + st.neededBy + " did not stop"
	}
	for _, first := range st.before {
		switch {
		case first.step == event.StartStep && !first.up:
			return first.name + " did not start"
		case first.id == st.id && !first.outcome.Reached():
			return "it was not stopped"
		}
	}
	return ""
}

func (s *schedule) skip(st *step, reason string) {
	if !st.sent && st.outcome == "" {
		st.sent = true
		s.send(event.Command{Op: event.Skip, ID: st.id, Step: st.step, Reason: reason})
	}
}

func (s *schedule) begin(st *step) {
	st.sent = true
	followed := s.plan.Roll && st.step == event.StartStep && s.hasMore()
	s.send(event.Command{Op: event.Begin, ID: st.id, Step: st.step, Followed: followed})
}

func (s *schedule) fill() {
	for ; len(s.ready) > 0; s.ready = s.ready[1:] {
		switch st := s.ready[0]; {
		case st.sent || st.outcome != "": // it exited, or the operator acted, while it waited
		case s.halt != "" && st.step == event.StopStep:
			s.skip(st, s.halt)
		case s.plan.Parallel > 0 && s.busy >= s.plan.Parallel:
			return
		default:
			st.placed = true
			s.busy++
			s.begin(st)
		}
	}
}
