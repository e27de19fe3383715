package orchestrate

import (
	"cmp"
	"slices"

	"softstop.example/softstop/orchestrate/event"
)

// schedule decides when each step begins. It sees only results and sends only commands, so the same one serves a
// single host and many.
type schedule struct {
	verb event.Verb
	send func(event.Command)
	// limit is the most steps at a time, or 0.
	limit, busy int
	unfinished  int
	steps       map[stepKey]*step
	order       []*step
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
	// sent is set once Begin or Skip has been sent, and begun for Begin.
	sent, begun bool
	outcome     event.Outcome
	// up means that the service is known to run, after a start step.
	up bool
}

func newSchedule(plan event.Plan, send func(event.Command)) *schedule {
	s := &schedule{verb: plan.Verb, send: send, limit: plan.Parallel, steps: map[stepKey]*step{}}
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
	if st.begun {
		s.busy--
	}
	if st.step == event.StartStep {
		st.up = result.Outcome.Reached() || s.leftRunning(id) && s.steps[stepKey{id, event.StopStep}].outcome != event.Unknown
	}
	rolling := s.verb == event.VerbRestart && s.limit > 0
	if s.halt == "" && (rolling && !result.Outcome.Reached() || result.Outcome == event.Unknown) {
		s.halt = "the roll was halted, because " + st.name + " ended as " + string(result.Outcome)
	}
	for _, next := range st.after {
		if next.id == st.id || st.waiting == 0 {
			s.pass(st, next)
		}
	}
	if s.opened {
		s.fill()
	}
	return true
}

// pass ends the wait of next for first. A target that has gone before its turn keeps its place in the order: what
// comes after it still waits for what comes before it, and is left running if that does not stop.
func (s *schedule) pass(first, next *step) {
	if next.step == event.StopStep {
		if !first.outcome.Reached() {
			next.neededBy = cmp.Or(next.neededBy, first.name)
		}
		next.neededBy = cmp.Or(next.neededBy, first.neededBy)
	}
	if next.waiting--; next.waiting > 0 {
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
	if reason := st.obstacle(); reason != "" {
		s.skip(st, reason)
	} else if st.step == event.StartStep && s.verb == event.VerbRestart {
		// What is down comes back before anything else goes down. That is what makes a restart roll.
		s.ready = slices.Insert(s.ready, 0, st)
	} else {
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
		case first.step == event.StopStep && !first.outcome.Reached():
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

func (s *schedule) fill() {
	for len(s.ready) > 0 && (s.limit == 0 || s.busy < s.limit) {
		st := s.ready[0]
		s.ready = s.ready[1:]
		switch {
		case st.sent || st.outcome != "": // it exited, or the operator acted, while it waited
		case s.halt != "" && st.step == event.StopStep:
			s.skip(st, s.halt)
		default:
			st.sent, st.begun = true, true
			s.busy++
			s.send(event.Command{Op: event.Begin, ID: st.id, Step: st.step})
		}
	}
}
