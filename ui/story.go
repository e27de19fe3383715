package ui

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

const (
	// maxLog bounds the events that are kept of a target, and the notes of a run.
	maxLog = 200
	// rateWindow is how far back a pool's rate looks, and rateDelay how much of that it needs.
	rateWindow = 5 * time.Second
	rateDelay  = 400 * time.Millisecond
)

// story is what the events of a run have told so far.
type story struct {
	plan         event.Plan
	began, ended time.Time
	targets      []*target
	notes        []string
	summary      *event.Summary
}

type target struct {
	event.Target
	// name is clean, and unlike any other of the plan.
	name string
	// stage has no name while the target waits for a step to begin.
	stage event.Stage
	// length is the most time that the stage has had left, which is what a full countdown stands for.
	length   time.Duration
	spans    []span
	pools    []*pool
	hooks    []*hook
	progress event.Progress
	note     string
	results  []event.Result
	newPID   int
	finished bool
	log      []event.Event
}

// span is the time that a target spent in a stage. to is zero while it lasts.
type span struct {
	stage    report.Stage
	from, to time.Time
}

type pool struct {
	report.Pool
	peak    int64
	samples []sample
}

type sample struct {
	at   time.Time
	left int64
}

type hook struct {
	report.Hook
	began, ended time.Time
}

func newStory(plan event.Plan) *story {
	s := &story{plan: plan, began: time.Now()}
	for i, name := range text.Names(plan) {
		s.targets = append(s.targets, &target{Target: plan.Targets[i], name: name})
	}
	return s
}

func (s *story) over() bool { return s.summary != nil }

func (s *story) target(id event.ID) *target {
	if id < 1 || int(id) > len(s.targets) {
		return nil
	}
	return s.targets[id-1]
}

func (s *story) apply(batch []event.Event) {
	for _, e := range batch {
		if t := s.target(e.ID); t != nil {
			t.apply(e, s.plan.Verb)
			continue
		}
		switch body := e.Body.(type) {
		case event.Plan:
			s.began = e.Time
		case event.Note:
			s.notes = keepLast(s.notes, body.Text)
		case event.Summary:
			s.summary, s.ended = &body, e.Time
			for _, t := range s.targets {
				t.finished = true
			}
		}
	}
}

func keepLast[T any](all []T, next T) []T { return append(all[max(len(all)-maxLog+1, 0):], next) }

func (t *target) apply(e event.Event, verb event.Verb) {
	news := true
	switch body := e.Body.(type) {
	case event.Stage:
		t.enter(body, e.Time)
	case event.Pool:
		news = t.setPool(report.Pool(body), e.Time)
	case event.Hook:
		news = t.setHook(body.Hook, e.Time)
	case event.Progress:
		t.progress, news = body, false
	case event.Note:
		t.note = body.Text
	case event.Result:
		t.endSpan(e.Time)
		t.results, t.stage, t.note, t.progress = append(t.results, body), event.Stage{}, "", event.Progress{}
		t.finished = verb != event.VerbRestart || body.Step == event.StartStep || !body.Outcome.Reached()
		if body.Step == event.StartStep {
			t.newPID = e.PID
		}
	}
	if news {
		t.log = keepLast(t.log, e)
	}
}

func (t *target) enter(stage event.Stage, at time.Time) {
	if stage.Stage != t.stage.Stage {
		t.endSpan(at)
		t.length = 0
		if stage.Stage != "" {
			t.spans = append(t.spans, span{stage: stage.Stage, from: at})
		}
	}
	t.stage = stage
	t.length = max(t.length, t.left(at))
}

func (t *target) endSpan(at time.Time) {
	if n := len(t.spans); n > 0 && t.spans[n-1].to.IsZero() {
		t.spans[n-1].to = at
	}
}

// left is the time to the deadline.
func (t *target) left(now time.Time) time.Duration {
	if t.stage.Paused {
		return time.Duration(t.stage.LeftMS) * time.Millisecond
	}
	return max(t.stage.Deadline.Sub(now), 0)
}

func (t *target) entered(stage report.Stage) bool {
	return slices.ContainsFunc(t.spans, func(s span) bool { return s.stage == stage })
}

func (t *target) waiting() bool { return !t.finished && t.stage.Stage == "" }

// counting reports whether a deadline is drawing near.
func (t *target) counting() bool {
	return !t.stage.Deadline.IsZero() && !t.stage.Paused && !t.stage.Held
}

// step is the one that the target is in or waits for.
func (t *target) step(verb event.Verb) event.Step {
	steps := verb.Steps()
	return steps[min(len(t.results), len(steps)-1)]
}

// stopped reports whether the process that the plan named has gone, or has been given up on.
func (t *target) stopped() bool { return len(t.results) > 0 }

// exit is the highest exit code of its outcomes.
func (t *target) exit(verb event.Verb) (exit int) {
	for _, result := range t.results {
		exit = max(exit, result.Outcome.Exit(verb))
	}
	return exit
}

// setPool reports whether the pool's state has changed.
func (t *target) setPool(next report.Pool, at time.Time) bool {
	i := slices.IndexFunc(t.pools, func(p *pool) bool { return p.Name == next.Name })
	if i < 0 {
		i, t.pools = len(t.pools), append(t.pools, &pool{})
	}
	p := t.pools[i]
	changed := p.State != next.State
	// What an open pool does says nothing of how fast it will empty.
	if p.State == report.Open {
		p.samples = nil
	}
	p.Pool = next
	p.peak = max(p.peak, p.left())
	if n := len(p.samples); n == 0 || at.Sub(p.samples[n-1].at) >= rateWindow/50 {
		p.samples = append(p.samples, sample{at, p.left()})
	}
	for len(p.samples) > 1 && at.Sub(p.samples[1].at) > rateWindow {
		p.samples = p.samples[1:]
	}
	return changed
}

func (p *pool) left() int64 { return max(p.Active+p.Queued, 0) }

// pace returns the tasks a second by which the pool is emptying, and the time that it needs at that rate.
func (p *pool) pace(now time.Time) (rate float64, needs time.Duration) {
	if len(p.samples) == 0 || p.State == report.Open || p.left() == 0 {
		return 0, 0
	}
	oldest := p.samples[0]
	span := now.Sub(oldest.at)
	if span < rateDelay || oldest.left <= p.left() {
		return 0, 0
	}
	rate = float64(oldest.left-p.left()) / span.Seconds()
	const year = 365 * 24 * 3600
	return rate, time.Duration(min(float64(p.left())/rate, year) * float64(time.Second))
}

// setHook reports whether the hook's state has changed.
func (t *target) setHook(next report.Hook, at time.Time) bool {
	i := slices.IndexFunc(t.hooks, func(h *hook) bool { return h.Name == next.Name })
	if i < 0 {
		i, t.hooks = len(t.hooks), append(t.hooks, &hook{})
	}
	h := t.hooks[i]
	changed := h.State != next.State
	h.Hook = next
	if next.MS > 0 {
		h.began = at.Add(-time.Duration(next.MS) * time.Millisecond)
	} else if changed && next.State == report.Running {
		h.began = at
	}
	if changed || next.MS > 0 {
		h.ended = at
	}
	return changed
}
