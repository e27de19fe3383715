package estimate

import (
	"context"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

const (
	// mostAsked is the largest plan whose targets are asked what they have in hand.
	mostAsked = 50
	// rateSpan is how long a backlog is watched for its rate.
	rateSpan = 300 * time.Millisecond
	patience = time.Second
)

// Ask makes the estimate for an operator who waits for it. It looks at what the targets have in hand, and sends them
// nothing.
func Ask(ctx context.Context, host orchestrate.Host, plan event.Plan) Estimate {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	work := make([]Work, len(plan.Targets))
	var asking sync.WaitGroup
	for i, target := range plan.Targets {
		if target.PID != 0 && len(plan.Targets) <= mostAsked && expects(plan.Verb) {
			ref := orchestrate.Ref{Host: target.Host, PID: target.PID, Stamp: target.Stamp}
			asking.Go(func() { work[i] = workOf(ctx, host, ref) })
		}
	}
	past := pastOf(plan)
	asking.Wait()
	return of(plan, past, work)
}

// Recall makes the estimate from the history alone, for a plan that is already under way. It expects nothing of
// targets that all lack a history.
func Recall(plan event.Plan) Estimate {
	if len(plan.Targets) > mostAsked {
		return Estimate{}
	}
	past := pastOf(plan)
	if len(past) == 0 {
		return Estimate{}
	}
	return of(plan, past, make([]Work, len(plan.Targets)))
}

// workOf takes a second look only where tasks are queued. A target that does not answer has no work to count.
func workOf(ctx context.Context, host orchestrate.Host, ref orchestrate.Ref) (work Work) {
	first, err := host.Activity(ctx, ref)
	if err != nil || first.Busy == nil {
		return work
	}
	work.InHand = int64(*first.Busy)
	queued, completed := tasks(first.App)
	if queued == 0 {
		return work
	}
	began := time.Now()
	time.Sleep(rateSpan)
	second, err := host.Activity(ctx, ref)
	if _, later := tasks(second.App); err == nil && later > completed {
		work.NeedsMS = time.Since(began).Milliseconds() * min(work.InHand, 1<<40) / (later - completed)
	}
	return work
}

// tasks counts over the pools of an app, which may be nil.
func tasks(app *orchestrate.App) (queued, completed int64) {
	if app == nil {
		return 0, 0
	}
	for _, pool := range app.Pools {
		queued, completed = queued+pool.Queued, completed+pool.Completed
	}
	return queued, completed
}
