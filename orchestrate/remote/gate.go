package remote

import (
	"sync"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

// gate stands between a job and two schedulers. The near end's decides while the link is up. The far end's own is
// held back until the link is gone, and then finishes what was begun, in order.
type gate struct {
	orchestrate.Job
	// feed has the events for the near end. It merges them when the link is slow, and so delays no deadline.
	feed         *event.Feed
	start, close chan request
	// real says whether the run belongs in the history, which one that was withdrawn does not.
	real chan bool

	mu             sync.Mutex
	ledger         ledger
	held           []event.Command
	started, alone bool
}

func newGate(job orchestrate.Job) *gate {
	return &gate{
		Job: job, feed: event.NewFeed(), ledger: newLedger(),
		start: make(chan request, 1), close: make(chan request, 1), real: make(chan bool, 1),
	}
}

// Plan has no limit, because the near end has let each of the begun targets through its own.
func (g *gate) Plan() event.Plan {
	plan := g.Job.Plan()
	plan.Parallel = 0
	return plan
}

func (g *gate) Start(emit func(event.Event)) error {
	err := g.Job.Start(func(e event.Event) {
		g.feed.Put(e)
		emit(e)
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.started = err == nil
	return err
}

// obey takes a command of the near end.
func (g *gate) obey(c event.Command) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.started && !g.alone {
		offer(g.real, true)
		g.ledger.note(c)
		g.Job.Send(c)
	}
}

// Send takes a command of this host's scheduler.
func (g *gate) Send(c event.Command) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.alone {
		g.finish(c)
	} else {
		g.held = append(g.held, c)
	}
}

func (g *gate) goAlone() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.alone = true
	g.Job.Send(event.Command{Op: event.Detach})
	for _, c := range g.held {
		g.finish(c)
	}
}

// finish lets only the start of a begun restart begin.
func (g *gate) finish(c event.Command) {
	key := stepKey{c.ID, c.Step}
	if g.ledger.sent[key] != "" {
		return
	}
	if c.Op == event.Begin && (c.Step == event.StopStep || !g.ledger.begun(key)) {
		c.Op, c.Reason = event.Skip, "not begun, because the link to the operator was lost"
	}
	g.Job.Send(c)
}
