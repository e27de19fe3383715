package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

const (
	// startPatience allows for a host that attaches to each of its JVMs.
	startPatience = time.Minute
	closePatience = 2 * time.Second
)

// farJob is a job on another host, with that host's IDs. Every step gets its one result, whatever the host or the
// link does.
type farJob struct {
	link *link
	id   int
	plan event.Plan
	// lost is set before the results that the loss of the link brings.
	lost atomic.Bool

	// emitting keeps the host's results and those of a lost link in order. emit calls Send, so it is not mu.
	emitting sync.Mutex
	emit     func(event.Event)
	open     map[stepKey]bool
	filter   eventFilter

	mu      sync.Mutex
	orders  orders
	unwatch func() bool
	aborted *time.Timer
}

func newFarJob(l *link, id int, plan event.Plan) *farJob {
	j := &farJob{link: l, id: id, plan: plan, open: map[stepKey]bool{}, orders: newOrders(), filter: newEventFilter()}
	for _, target := range plan.Targets {
		for _, step := range plan.Verb.Steps() {
			j.open[stepKey{target.ID, step}] = true
		}
	}
	return j
}

func (j *farJob) Plan() event.Plan { return j.plan }

func (j *farJob) Start(emit func(event.Event)) error {
	j.emit = emit
	j.link.mu.Lock()
	j.link.jobs[j.id] = j
	j.link.mu.Unlock()
	ctx, cancel := patience(startPatience)
	defer cancel()
	if _, err := j.link.call(ctx, request{Op: opStart, Job: j.id}); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unwatch = context.AfterFunc(j.link.ctx, j.lose)
	return nil
}

func (j *farJob) Send(c event.Command) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.link.ctx.Err() != nil {
		return
	}
	j.orders.note(c)
	j.link.post(request{Op: opCommand, Job: j.id, Command: c})
	// The operator can always get out, even from a host that keeps its heartbeat and does nothing else.
	if c.Op == event.Abort && c.ID == 0 && j.aborted == nil {
		j.aborted = time.AfterFunc(silence, func() {
			if j.unfinished() {
				j.link.fail(errors.New("it did not answer the abort"))
			}
		})
	}
}

func (j *farJob) unfinished() bool {
	j.emitting.Lock()
	defer j.emitting.Unlock()
	return len(j.open) > 0
}

// receive takes an event of the host. An error ends the link.
func (j *farJob) receive(e event.Event, size int) error {
	j.emitting.Lock()
	defer j.emitting.Unlock()
	if result, ok := e.Body.(event.Result); ok {
		key := stepKey{e.ID, result.Step}
		// A start's result before the stop's would go uncounted.
		early := result.Step == event.StartStep && j.open[stepKey{e.ID, event.StopStep}]
		if !j.open[key] || early || !soundResult(result, size) {
			return nonsense("a result that the plan has no place for")
		}
		delete(j.open, key)
	} else if !j.filter.admits(e, size, len(j.plan.Targets)) {
		return nil
	}
	e.Target = ""
	if e.ID != 0 {
		e.Target = j.plan.Targets[e.ID-1].Name
	}
	j.emit(e)
	return nil
}

// lose ends the steps that the host can no longer report.
func (j *farJob) lose() {
	j.emitting.Lock()
	defer j.emitting.Unlock()
	j.lost.Store(len(j.open) > 0)
	why := fmt.Sprintf("the link to %s was lost (%v)", j.link.name, context.Cause(j.link.ctx))
	for _, step := range j.plan.Verb.Steps() {
		for _, target := range j.plan.Targets {
			key := stepKey{target.ID, step}
			if !j.open[key] {
				continue
			}
			delete(j.open, key)
			result := event.Result{Step: step, Outcome: event.Skipped, Reason: "not begun, because " + why}
			j.mu.Lock()
			if j.orders.begun(key) {
				result.Outcome, result.Reason = event.Unknown, why+"; softstop history on that host has the outcome"
			}
			j.mu.Unlock()
			j.emit(event.Event{Time: time.Now(), ID: target.ID, Target: target.Name, PID: target.PID, Body: result})
		}
	}
}

// Close also withdraws a job that was started and has had no command. It waits for the host to let go of its claims
// and write its history, so that the operator's next command finds both done.
func (j *farJob) Close() {
	j.link.mu.Lock()
	delete(j.link.jobs, j.id)
	j.link.mu.Unlock()
	closing := request{Op: opClose, Job: j.id, Withdraw: j.unfinished()}
	j.mu.Lock()
	unwatch := j.unwatch
	j.mu.Unlock()
	if unwatch == nil {
		j.link.post(closing)
		return
	}
	unwatch()
	ctx, cancel := patience(closePatience)
	defer cancel()
	_, _ = j.link.call(ctx, closing)
}
