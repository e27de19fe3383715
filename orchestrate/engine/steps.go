package engine

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

// run is the target's goroutine.
func (t *target) run() {
	for _, step := range t.verb.Steps() {
		var result event.Result
		if t.began = (time.Time{}); step == event.StopStep {
			result = t.stop()
		} else {
			result = t.start()
		}
		if result.Step = step; !t.began.IsZero() {
			result.ElapsedMS = time.Since(t.began).Milliseconds()
		}
		// A command that was cut short must have taken its children with it before anything follows.
		t.background.Wait()
		if step == event.StopStep && t.System != nil {
			t.System.Release(t.life.Gone())
		}
		t.emit(result)
	}
}

// order waits for the scheduler's word on a step for which there is no process to follow. It returns the result of a
// step that is not to begin.
func (t *target) order(step event.Step) (result event.Result, begin bool) {
	for t.readMail(); !t.aborted; t.readMail() {
		if command, ok := t.orders[step]; ok {
			return event.Result{Outcome: event.Skipped, Reason: command.Reason}, command.Op == event.Begin
		}
		<-t.wake
	}
	return event.Result{Outcome: event.Aborted, Reason: "it was not started"}, false
}

func (t *target) stop() event.Result {
	if t.System == nil {
		// The word is awaited all the same, so that the order holds through this service.
		_, _ = t.order(event.StopStep)
		return event.Result{Outcome: event.Stopped, Reason: "it was not running"}
	}
	t.life.Main, t.listed = true, time.Now()
	t.System.Follow(func() {
		t.exited.Store(true)
		t.rouse()
	})
	t.connect()
	end := t.await(func() bool {
		_, ordered := t.orders[event.StopStep]
		return ordered || t.life.Gone()
	})
	order := t.orders[event.StopStep]
	if end == finished && order.Op == event.Skip && !t.life.Gone() {
		return event.Result{Outcome: event.Skipped, Reason: order.Reason}
	}
	if end == abortOrdered {
		return t.abort()
	}
	t.began = time.Now()
	t.sampleIn(listInterval)
	switch {
	case t.life.Gone():
		return t.goneEarly()
	case t.verb == event.VerbWatch:
		return t.watch()
	case end == killOrdered, t.verb == event.VerbKill && !t.Spared:
		return t.killAtOnce()
	case t.verb == event.VerbKill:
		return event.Result{Outcome: event.Held, Reason: t.whySpared()}
	}
	return t.stages()
}

// goneEarly ends a target that has exited before its turn. What waits for it still waits for those before it.
func (t *target) goneEarly() event.Result {
	result := t.verdict()
	if t.verb == event.VerbWatch {
		return result
	}
	if result.Reason == "" {
		result.Reason = "it exited before it was asked to"
	}
	if _, begin := t.order(event.StopStep); !begin {
		return result
	}
	t.began = time.Now()
	return t.gone(result)
}

func (t *target) start() event.Result {
	if result, begin := t.order(event.StartStep); !begin {
		return result
	}
	t.began, t.app, t.paused = time.Now(), nil, false
	planned := t.Stages[len(t.Stages)-1]
	t.enter(event.StartStage, planned.Action, planned.Label, time.Duration(planned.TimeoutMS)*time.Millisecond)
	type started struct {
		pid int
		event.Result
	}
	outcome := awaitTask(t, spawn(t, func(ctx context.Context) started {
		pid, result := t.Start(ctx)
		return started{pid, result}
	}))
	t.PID = outcome.pid
	return outcome.Result
}
