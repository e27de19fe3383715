package ui

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// rateWindow is how far back a pool's rate looks, and rateDelay how much of that it needs.
const (
	rateWindow = 5 * time.Second
	rateDelay  = 400 * time.Millisecond
)

// track is one target's part of a story.
type track struct {
	event.Target
	// name is clean, and unlike any other of the plan.
	name string
	// stage has no name while the target waits for a step to begin.
	stage event.Countdown
	// length is the most time that the stage has had left, which is what a full countdown stands for.
	length   time.Duration
	spans    []span
	phase    report.Phase
	pools    []*pool
	hooks    []*hook
	progress event.Progress
	note     string
	results  []event.Result
	newPID   int
	finished bool
	// events leaves out those that only change a count.
	events []event.Event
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
	event.Hook
	began, ended time.Time
}

func (t *track) apply(e event.Event, verb event.Verb) {
	news := true
	switch body := e.Body.(type) {
	case event.Countdown:
		t.enter(body, e.Time)
	case event.Phase:
		t.phase = body.Phase
	case event.Pool:
		news = t.setPool(report.Pool(body), e.Time)
	case event.Hook:
		news = t.setHook(body, e.Time)
	case event.Progress:
		t.progress, news = body, false
	case event.Note:
		t.note = body.Text
	case event.Result:
		t.endStep(body, e, verb)
	}
	if news {
		t.events = last(append(t.events, e), maxKept)
	}
}

func (t *track) endStep(result event.Result, e event.Event, verb event.Verb) {
	t.endSpan(e.Time)
	t.results = append(t.results, result)
	t.stage, t.note, t.progress = event.Countdown{}, "", event.Progress{}
	startFollows := verb == event.VerbRestart && result.Step == event.StopStep && result.Outcome.Reached()
	t.finished = !startFollows
	if result.Step == event.StartStep {
		t.newPID = e.PID
	}
}

func (t *track) enter(stage event.Countdown, at time.Time) {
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

func (t *track) endSpan(at time.Time) {
	if n := len(t.spans); n > 0 && t.spans[n-1].to.IsZero() {
		t.spans[n-1].to = at
	}
}

// left is the time to the deadline.
func (t *track) left(now time.Time) time.Duration {
	if t.stage.Paused {
		return time.Duration(t.stage.LeftMS) * time.Millisecond
	}
	return max(t.stage.Deadline.Sub(now), 0)
}

func (t *track) entered(stage report.Stage) bool {
	return slices.ContainsFunc(t.spans, func(s span) bool { return s.stage == stage })
}

func (t *track) waiting() bool { return !t.finished && t.stage.Stage == "" }

func (t *track) inStage() bool { return !t.finished && t.stage.Stage != "" }

func (t *track) moving() bool { return t.inStage() && !t.stage.Paused && !t.stage.Held }

// showsShutdown reports whether anything at all says that the target has begun to stop.
func (t *track) showsShutdown() bool {
	saysSo := t.phase != "" && t.phase != report.PhaseRunning
	drains := slices.ContainsFunc(t.pools, func(p *pool) bool { return p.State != report.Open })
	runsHooks := slices.ContainsFunc(t.hooks, func(h *hook) bool { return h.State != report.Pending })
	return t.progress.Listener == event.ListenerClosed || saysSo || drains || runsHooks
}

// row is the target as far as the plan knows it.
func (t *track) row() orchestrate.Row {
	return orchestrate.Row{Ref: orchestrate.Ref{Host: t.Host, PID: t.PID, Stamp: t.Stamp}, Name: t.Name, User: t.User}
}

func (t *track) logRef() orchestrate.Ref {
	ref := t.row().Ref
	ref.Service = t.Service
	return ref
}

// counting reports whether a deadline is drawing near.
func (t *track) counting() bool {
	return !t.stage.Deadline.IsZero() && !t.stage.Paused && !t.stage.Held
}

// step is the one that the target is in or waits for.
func (t *track) step(verb event.Verb) event.Step {
	steps := verb.Steps()
	return steps[min(len(t.results), len(steps)-1)]
}

// stopped reports whether the process that the plan named has gone, or has been given up on.
func (t *track) stopped() bool { return len(t.results) > 0 }

// exit is the highest exit code of its outcomes.
func (t *track) exit(verb event.Verb) (exit int) {
	for _, result := range t.results {
		exit = max(exit, result.Outcome.Exit(verb))
	}
	return exit
}

// setPool reports whether the pool's state has changed.
func (t *track) setPool(next report.Pool, at time.Time) bool {
	i := slices.IndexFunc(t.pools, func(p *pool) bool { return p.Name == next.Name })
	if i < 0 {
		i = len(t.pools)
		t.pools = append(t.pools, &pool{})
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
func (t *track) setHook(next event.Hook, at time.Time) bool {
	i := slices.IndexFunc(t.hooks, func(h *hook) bool { return h.Name == next.Name })
	if i < 0 {
		i = len(t.hooks)
		t.hooks = append(t.hooks, &hook{})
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
