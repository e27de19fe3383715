package engine

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
)

// run is the target's goroutine.
func (r *runner) run() {
	for _, step := range r.verb.Steps() {
		r.began = time.Time{}
		var result event.Result
		if step == event.StopStep {
			result = r.stop()
		} else {
			result = r.start()
		}
		result.Step = step
		if !r.began.IsZero() {
			result.ElapsedMS = time.Since(r.began).Milliseconds()
		}
		// A command that was cut short must have taken its children with it before anything follows.
		r.tasks.Wait()
		if step == event.StopStep && r.System != nil {
			r.release()
		}
		if step == event.StartStep && r.Close != nil {
			r.Close()
		}
		r.emit(result)
	}
}

// order waits for the scheduler's word on a step for which there is no process to follow. It returns the result of a
// step that is not to begin.
func (r *runner) order(step event.Step) (result event.Result, begin bool) {
	r.linger(time.Time{}, func() bool { return r.orders[step].Op != "" })
	if r.aborted {
		return event.Result{Outcome: event.Aborted, Reason: "it was not started"}, false
	}
	command := r.orders[step]
	return event.Result{Outcome: event.Skipped, Reason: command.Reason}, command.Op == event.Begin
}

func (r *runner) stop() event.Result {
	if r.System == nil {
		// The word is awaited all the same, so that the order holds through this service.
		_, _ = r.order(event.StopStep)
		return event.Result{Outcome: event.Stopped, Reason: "it was not running", Losses: []event.Loss{}, Saw: []event.Source{}}
	}
	r.policy = r.System.Policy()
	r.follow()
	end := r.await(func() bool { return r.orders[event.StopStep].Op != "" || r.life.Gone() })
	order := r.orders[event.StopStep]
	switch {
	case end == abortOrdered:
		return r.abort()
	case end == finished && order.Op == event.Skip && !r.life.Gone():
		return r.leave(event.Skipped, order.Reason)
	}
	r.began = time.Now()
	r.tell()
	switch {
	case r.verb == event.VerbWatch:
		return r.watch()
	case r.life.Gone():
		return r.goneEarly()
	case end == killOrdered:
		return r.kill()
	case r.verb != event.VerbKill:
		return r.stages()
	case r.policy.Spared != "":
		return r.leave(event.Held, r.policy.Spared)
	}
	return r.kill()
}

// goneEarly ends a target that has exited before its turn. What waits for it still waits for those before it.
func (r *runner) goneEarly() event.Result {
	result := r.verdict()
	if result.Outcome == event.Stopped {
		result.Reason = "it exited before it was asked to"
	}
	if _, begin := r.order(event.StopStep); !begin {
		return result
	}
	r.began = time.Now()
	return r.unlessRespawned(result)
}

func (r *runner) start() event.Result {
	if result, begin := r.order(event.StartStep); !begin {
		return result
	}
	r.began, r.Sources, r.paused = time.Now(), nil, false
	planned := r.Stages[len(r.Stages)-1]
	stage := policy.Stage{Name: event.StartStage, Timeout: time.Duration(planned.TimeoutMS) * time.Millisecond}
	r.enter(stage, policy.Words{Text: planned.Action, Label: planned.Label})
	started := &Started{Followed: r.orders[event.StartStep].Followed, Emit: r.emit}
	join(r, spawn(r, func(ctx context.Context) *Started {
		started.PID, started.Result = r.Start(ctx, r.note)
		if r.Rejoin != nil {
			r.Rejoin(ctx, started)
		}
		return started
	}))
	r.PID = started.PID
	return started.Result
}
