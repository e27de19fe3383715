package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

const stageTime = 3 * time.Second

var (
	drained = policy.Await{Until: config.Drained}
	request = drainBy(policy.Request{}, drained)
	usr2    = drainBy(policy.Signal{Signal: proc.USR2}, drained)
	call    = drainBy(policy.Call{Words: policy.Say("call")})
	noDrain = policy.Stage{Name: report.Drain, Skipped: "none"}
	// stubborn ends only by KILL.
	stubborn = behaviour{drainsIn: never, exitsIn: never, childExitsIn: never, leavesAt: never, drain: noDrain}
)

func drainBy(actions ...policy.Action) policy.Stage {
	return policy.Stage{Name: report.Drain, Timeout: stageTime, Actions: actions}
}

// with is a stubborn target, changed.
func with(change func(*behaviour)) behaviour {
	b := stubborn
	change(&b)
	return b
}

func at(when time.Duration, op event.Op, id event.ID) order {
	return order{when, event.Command{Op: op, ID: id}}
}

// job runs the real scheduler and engine on fakes.
type job struct {
	*engine.Engine
	plan     event.Plan
	specs    []engine.Spec
	fakes    []*fake
	attended bool
}

func (j *job) Plan() event.Plan { return j.plan }
func (j *job) Close()           { j.Wait() }

func (j *job) Start(emit func(event.Event)) error {
	j.Engine = engine.Start(j.plan.Verb, j.specs, j.attended, emit)
	return nil
}

func (j *job) add(b behaviour) (*engine.Spec, *fake) {
	f, id := newFake(b), event.ID(len(j.specs)+1)
	spec := engine.Spec{Target: event.Target{ID: id, Name: fmt.Sprint("t", id), PID: 100}, System: f}
	if b.reports {
		spec.Sources = []engine.Source{watcher{f}}
	}
	j.fakes, j.specs = append(j.fakes, f), append(j.specs, spec)
	return &j.specs[id-1], f
}

// guarded has each stage of a target take a guard first.
func guarded(spec *engine.Spec, f *fake, takes time.Duration) *guard {
	g := &guard{takes: takes}
	spec.Guards = map[policy.Guard]engine.Guard{policy.Once: g}
	for _, stage := range []*policy.Stage{&f.policy.Drain, &f.policy.Terminate, &f.policy.Kill} {
		stage.Actions = append([]policy.Action{policy.Take{Words: policy.Say("once"), Guard: policy.Once}}, stage.Actions...)
	}
	return g
}

type order struct {
	at time.Duration
	event.Command
}

// run carries out the job with the operator's orders, and returns its events.
func (j *job) run(t *testing.T, orders ...order) (events []event.Event) {
	if j.plan.Verb == "" {
		j.plan.Verb = event.VerbStop
	}
	for _, spec := range j.specs {
		j.plan.Targets = append(j.plan.Targets, spec.Target)
	}
	began := time.Now()
	run, err := orchestrate.Begin(j, func(feed *event.Feed, _ func(string)) {
		for batch := feed.Next(); batch != nil; batch = feed.Next() {
			events = append(events, batch...)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range orders {
		time.Sleep(time.Until(began.Add(o.at)))
		run.Send(o.Command)
	}
	select {
	case <-run.Done():
	case <-time.After(time.Hour):
		t.Fatalf("the run never ended: %+v", events)
	}
	run.Wait(time.Hour)
	return events
}

func results(events []event.Event, id event.ID) (found []event.Result) {
	for _, e := range events {
		if result, ok := e.Body.(event.Result); ok && e.ID == id {
			found = append(found, result)
		}
	}
	return found
}

func TestAWatchTimesTheShutdownAndNotTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, acts := &job{plan: event.Plan{Verb: event.VerbWatch}}, stubborn
		acts.child, acts.leavesAt = true, time.Minute
		j.add(acts)
		f := j.fakes[0]
		f.after(time.Minute+2*time.Second, func() { f.childLive = false })
		if got := results(j.run(t), 1); got[0].ElapsedMS != 2000 || f.sent != nil {
			t.Errorf("got %+v, having sent %v", got, f.sent)
		}
	})
}

func TestOutcomesAndTimes(t *testing.T) {
	const s = time.Second
	store := func(p *policy.Policy) { p.Spared = "it is a store" }
	for _, c := range []struct {
		name     string
		acts     behaviour
		policy   func(*policy.Policy)
		attended bool
		orders   []order
		outcome  event.Outcome
		takes    time.Duration
		signals  string
	}{
		{name: "TERM follows drained at once", acts: with(func(b *behaviour) { b.reports, b.drain, b.drainsIn, b.exitsIn = true, request, s, s }),
			outcome: event.Stopped, takes: 2 * s, signals: "[TERM]"},
		{name: "a drain by signal takes its whole time", acts: with(func(b *behaviour) { b.drain, b.exitsIn = usr2, s }),
			outcome: event.Stopped, takes: 4 * s, signals: "[USR2 TERM]"},
		{name: "killed at the deadline", acts: stubborn, outcome: event.Killed, takes: 3 * s, signals: "[TERM KILL]"},
		{name: "alive after KILL", acts: with(func(b *behaviour) { b.diesIn = never }), outcome: event.Survived, takes: 8 * s, signals: "[TERM KILL]"},
		{name: "a child gets the rest of the stage", acts: with(func(b *behaviour) { b.child, b.exitsIn = true, s }),
			outcome: event.Killed, takes: 3 * s, signals: "[TERM TERM KILL]"},
		{name: "extensions are bounded in total", acts: with(func(b *behaviour) { b.reports, b.drain, b.asksFor = true, request, 5*s }),
			outcome: event.Killed, takes: 10 * s, signals: "[TERM KILL]"},
		{name: "hard deadlines", acts: with(func(b *behaviour) { b.reports, b.drain, b.asksFor = true, request, 5*s }),
			policy: func(p *policy.Policy) { p.MaxExtend = 0 }, outcome: event.Killed, takes: 6 * s, signals: "[TERM KILL]"},
		{name: "a store is held", acts: stubborn, policy: store, outcome: event.Held, takes: 3 * s, signals: "[TERM]"},
		{name: "kill for all spares a store", acts: stubborn, policy: store, orders: []order{at(s, event.Kill, 0)},
			outcome: event.Held, takes: 3 * s, signals: "[TERM]"},
		{name: "a held store waits for the operator", acts: stubborn, policy: store, attended: true, orders: []order{at(60*s, event.Kill, 1)},
			outcome: event.Killed, takes: 60 * s, signals: "[TERM KILL]"},
		{name: "a held store is left at a hang-up", acts: stubborn, policy: store, attended: true, orders: []order{at(9*s, event.Detach, 0)},
			outcome: event.Held, takes: 9 * s, signals: "[TERM]"},
		{name: "the operator's extension is outside the limit", acts: stubborn, orders: []order{at(s, event.Extend, 1)},
			outcome: event.Killed, takes: 13 * s, signals: "[TERM KILL]"},
		{name: "pause freezes the deadline", acts: stubborn, orders: []order{at(s, event.Pause, 0), at(21*s, event.Resume, 0)},
			outcome: event.Killed, takes: 23 * s, signals: "[TERM KILL]"},
		{name: "pause holds back TERM", acts: with(func(b *behaviour) { b.reports, b.drain, b.drainsIn = true, request, 2*s }),
			orders: []order{at(s, event.Pause, 1), at(9*s, event.Detach, 0)}, outcome: event.Aborted, takes: 9 * s, signals: "[]"},
		{name: "next never kills", acts: with(func(b *behaviour) { b.drain = usr2 }), orders: []order{at(s, event.Next, 1), at(2*s, event.Next, 1)},
			outcome: event.Killed, takes: 4 * s, signals: "[USR2 TERM KILL]"},
		{name: "abort", acts: with(func(b *behaviour) { b.drain = usr2 }), orders: []order{at(s, event.Abort, 0)},
			outcome: event.Aborted, takes: s, signals: "[USR2]"},
		{name: "drain only", acts: with(func(b *behaviour) { b.reports, b.drain, b.drainsIn = true, request, s }),
			policy: func(p *policy.Policy) { p.DrainOnly = true }, outcome: event.Drained, takes: s, signals: "[]"},
		{name: "drain only, unfinished", acts: with(func(b *behaviour) { b.reports, b.drain = true, request }),
			policy: func(p *policy.Policy) { p.DrainOnly = true }, outcome: event.Held, takes: 3 * s, signals: "[]"},
		{name: "drain only, with no drain", acts: stubborn, policy: func(p *policy.Policy) { p.DrainOnly = true }, outcome: event.Held, signals: "[]"},
		{name: "a call ends the drain", acts: with(func(b *behaviour) { b.drain, b.call, b.exitsIn = call, taking(s, nil), s }),
			outcome: event.Stopped, takes: 2 * s, signals: "[TERM]"},
		{name: "a failed call shortens nothing after it", acts: with(func(b *behaviour) {
			b.drain, b.call, b.exitsIn = call, taking(s, errors.New("no")), 2*s+900*time.Millisecond
		}),
			outcome: event.Incomplete, takes: 3900 * time.Millisecond, signals: "[TERM]"},
		{name: "a call is ended at the deadline", acts: with(func(b *behaviour) { b.drain, b.call, b.exitsIn = call, taking(time.Minute, nil), s }),
			outcome: event.Incomplete, takes: 4 * s, signals: "[TERM]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := &job{attended: c.attended}
				if _, f := j.add(c.acts); c.policy != nil {
					c.policy(&f.policy)
				}
				got := results(j.run(t, c.orders...), 1)
				var signals []proc.Signal
				for _, s := range j.fakes[0].sent {
					// KILL is repeated for as long as anything is left.
					if s.signal != proc.KILL || !slices.Contains(signals, proc.KILL) {
						signals = append(signals, s.signal)
					}
				}
				if len(got) != 1 || got[0].Outcome != c.outcome || got[0].ElapsedMS != c.takes.Milliseconds() || fmt.Sprint(signals) != c.signals {
					t.Errorf("got %+v after %v, want %s in %v after %s", got, signals, c.outcome, c.takes, c.signals)
				}
			})
		})
	}
}

func randomJob(r *rand.Rand) (*job, []order) {
	delay := func() time.Duration {
		if r.IntN(4) == 0 {
			return never
		}
		return time.Duration(r.IntN(5000)) * time.Millisecond
	}
	j := &job{attended: r.IntN(2) == 0}
	j.plan.Parallel = r.IntN(3)
	for range 1 + r.IntN(4) {
		b := behaviour{
			reports: r.IntN(2) == 0, child: r.IntN(3) == 0, drainsIn: delay(), exitsIn: delay(), childExitsIn: delay(),
			diesIn: delay(), leavesAt: never, asksFor: max(0, delay()),
			drain: []policy.Stage{usr2, noDrain}[r.IntN(2)],
		}
		if b.reports {
			b.drain = request
		}
		if r.IntN(5) == 0 {
			b.leavesAt = delay()
		}
		spec, f := j.add(b)
		if spec.Spared = r.IntN(4) == 0; spec.Spared {
			f.policy.Spared = "it is a store"
		}
		if r.IntN(4) == 0 {
			guarded(spec, f, time.Duration(r.IntN(2000))*time.Millisecond)
		}
		if first := event.ID(r.IntN(int(spec.ID) * 2)); first > 0 && first < spec.ID {
			spec.WaitsFor = []event.Wait{{ID: first}}
		}
	}
	var orders []order
	ops := []event.Op{event.Next, event.Extend, event.Pause, event.Resume, event.Kill, event.Abort, event.Pause, event.Resume}
	// The odd microsecond keeps an order from falling on the instant of a deadline.
	at := time.Microsecond
	for range r.IntN(6) {
		at += time.Duration(r.IntN(3000))*time.Millisecond + time.Microsecond
		orders = append(orders, order{at, event.Command{Op: ops[r.IntN(len(ops))], ID: event.ID(r.IntN(len(j.specs) + 1))}})
	}
	return j, append(orders, order{at + time.Minute, event.Command{Op: event.Detach}})
}

func TestAnyAppsAndAnyOperator(t *testing.T) {
	for seed := range uint64(1500) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			j, orders := randomJob(rand.New(rand.NewPCG(seed, 0)))
			events := j.run(t, orders...)
			for i := range j.specs {
				if err := j.check(j.specs[i], j.fakes[i], events, orders, began); err != nil {
					t.Fatalf("seed %d, target %d: %v\nacts %+v\norders %+v\nevents %+v", seed, i+1, err, j.fakes[i].behaviour, orders, events)
				}
			}
		})
	}
}

func (j *job) check(spec engine.Spec, f *fake, events []event.Event, orders []order, began time.Time) error {
	ordered := func(op event.Op, by time.Time, named bool) bool {
		return slices.ContainsFunc(orders, func(o order) bool {
			return o.Op == op && (o.ID == spec.ID || o.ID == 0 && !named) && !began.Add(o.at).After(by)
		})
	}
	stages := []report.Stage{"", report.Drain, report.Terminate, report.Kill}
	var last, terminate event.Countdown
	var ended time.Time
	for _, e := range events {
		stage, ok := e.Body.(event.Countdown)
		switch {
		case e.ID != spec.ID:
		case !ended.IsZero():
			return fmt.Errorf("%+v came after the result", e)
		case ok && slices.Index(stages, stage.Stage) < slices.Index(stages, last.Stage):
			return fmt.Errorf("%s came after %s", stage.Stage, last.Stage)
		case ok:
			if last = stage; stage.Stage == report.Terminate {
				terminate = stage
			}
		default:
			if _, ok := e.Body.(event.Result); ok {
				ended = e.Time
			}
		}
	}
	got := results(events, spec.ID)
	if len(got) != 1 {
		return fmt.Errorf("%d results", len(got))
	}
	if g, ok := spec.Guards[policy.Once].(*guard); ok && (g.taken.Load() > 1 || g.released.Load() != g.taken.Load()) {
		return fmt.Errorf("its guard was taken %d times and released %d", g.taken.Load(), g.released.Load())
	}
	killed := false
	for _, s := range f.sent {
		due := !spec.Spared && !terminate.Deadline.IsZero() && !s.at.Before(terminate.Deadline)
		switch killed = killed || s.signal == proc.KILL; {
		case s.toDead:
			return fmt.Errorf("%s went to a process that had exited", s.signal)
		case ordered(event.Abort, s.at.Add(-1), false):
			return fmt.Errorf("%s came after an abort", s.signal)
		case s.signal == proc.KILL && !due && !ordered(event.Kill, s.at, spec.Spared):
			return errors.New("killed before its deadline")
		}
	}
	gone := !f.goneAt.IsZero() && !f.goneAt.After(ended)
	switch outcome := got[0].Outcome; {
	case outcome.Reached() && !gone, !outcome.Reached() && gone && f.goneAt.Before(ended):
		return fmt.Errorf("%s, but gone is %v", outcome, gone)
	case killed != (outcome == event.Killed || outcome == event.Survived):
		return fmt.Errorf("%s, but killed is %v", outcome, killed)
	case gone && len(f.sent) > 0 && ended.After(f.goneAt):
		return fmt.Errorf("it ended %v after its work", ended.Sub(f.goneAt))
	}
	return nil
}
