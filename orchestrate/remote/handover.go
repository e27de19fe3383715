package remote

import (
	"sync"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

// handover stands between a job and two schedulers. The near end's decides while the link is up. The far end's own is
// kept back until the link is gone, and then finishes what was begun, in order.
type handover struct {
	orchestrate.Job
	// feed has the events for the near end. It merges them when the link is slow, and so delays no deadline.
	feed         *event.Feed
	start, close chan request
	// recorded says whether the run belongs in the history, which one that was withdrawn does not.
	recorded chan bool

	mu             sync.Mutex
	orders         orders
	queued         []event.Command
	started, alone bool
}

func newHandover(job orchestrate.Job) *handover {
	return &handover{
		Job: job, feed: event.NewFeed(), orders: newOrders(),
		start: make(chan request, 1), close: make(chan request, 1), recorded: make(chan bool, 1),
	}
}

// Plan has no limit, because the near end has let each of the begun targets through its own.
func (h *handover) Plan() event.Plan {
	plan := h.Job.Plan()
	plan.Parallel = 0
	return plan
}

func (h *handover) Start(emit func(event.Event)) error {
	err := h.Job.Start(func(e event.Event) {
		h.feed.Put(e)
		emit(e)
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.started = err == nil
	return err
}

// obey takes a command of the near end.
func (h *handover) obey(c event.Command) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.started && !h.alone {
		offer(h.recorded, true)
		h.orders.note(c)
		h.Job.Send(c)
	}
}

// Send takes a command of this host's scheduler.
func (h *handover) Send(c event.Command) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.alone {
		h.finish(c)
	} else {
		h.queued = append(h.queued, c)
	}
}

func (h *handover) goAlone() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.alone = true
	h.Job.Send(event.Command{Op: event.Detach})
	for _, c := range h.queued {
		h.finish(c)
	}
}

// finish lets only the start of a begun restart begin.
func (h *handover) finish(c event.Command) {
	key := stepKey{c.ID, c.Step}
	if h.orders.sent[key] != "" {
		return
	}
	finishesRestart := c.Step == event.StartStep && h.orders.begun(key)
	if c.Op == event.Begin && !finishesRestart {
		c.Op, c.Reason = event.Skip, "not begun, because the link to the operator was lost"
	}
	h.Job.Send(c)
}
