package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// actions takes the actions of a stage, one after another.
type actions struct {
	r       *runner
	todo    []policy.Action
	running *slowAction
	// asked is set once something has been sent that the app answers in its own time.
	asked  bool
	failed bool
	// denied is why the stop cannot go on.
	denied error
}

// slowAction is one that runs beside the target's goroutine, and shows as a hook.
type slowAction struct {
	*task[error]
	action policy.Action
	hook   report.Hook
	since  time.Time
}

// begin enters a stage. Nothing is sent until its actions are advanced.
func (r *runner) begin(stage policy.Stage) *actions {
	words := stage.Words()
	if !r.life.Main && len(stage.Actions) == 0 {
		words = policy.Words{Text: "TERM to what is left", Label: "TERM"}
	}
	r.enter(stage, words)
	return &actions{r: r, todo: stage.Actions}
}

// needless reports whether an action has nothing left to do.
func (r *runner) needless(action policy.Action) bool {
	switch action := action.(type) {
	case policy.SupervisorStop:
		return false
	case policy.Take:
		return !r.life.Main || slices.Contains(r.taken, action.Guard)
	}
	return !r.life.Main
}

// advance takes as many actions as it can without waiting, and reports whether all have ended.
func (a *actions) advance() bool {
	for a.denied == nil {
		if a.running != nil {
			if !a.running.done {
				return false
			}
			a.finish()
			continue
		}
		if len(a.todo) == 0 {
			break
		}
		if !a.r.needless(a.todo[0]) && !a.take(a.todo[0]) {
			return false
		}
		a.todo = a.todo[1:]
	}
	return true
}

// take returns false for a wait that is not over.
func (a *actions) take(action policy.Action) bool {
	r := a.r
	switch action := action.(type) {
	case policy.Signal:
		a.signal(action.Signal)
	case policy.Fallback:
		if a.failed {
			a.signal(action.Signal)
		}
	case policy.Request:
		a.asked, r.Requested = true, true
		r.tell()
	case policy.Await:
		return a.await(action.Until)
	case policy.Take:
		a.launch(action, func(ctx context.Context, _ func(string)) error { return r.Guards[action.Guard].Take(ctx) })
		r.taken = append(r.taken, action.Guard)
	default:
		a.launch(action, func(ctx context.Context, detail func(string)) error { return r.System.Perform(ctx, action, detail) })
	}
	return true
}

func (a *actions) await(until config.Condition) (over bool) {
	r := a.r
	if until == config.Drained && !a.asked {
		return true
	}
	if r.Awaits != until {
		r.Awaits = until
		r.tell()
	}
	return r.meets(until)
}

func (a *actions) signal(sig proc.Signal) {
	r := a.r
	// The children of a process that dies at this signal can no longer be found afterwards.
	r.list()
	if !r.life.Main {
		return
	}
	err := r.System.Signal(sig)
	if err == nil {
		a.asked = true
		r.ledger.sent = append(r.ledger.sent, sig)
		r.emit(event.Signal{Signal: sig.String()})
	} else if !errors.Is(err, proc.ErrGone) {
		a.denied = fmt.Errorf("cannot send %s: %w", sig, err)
	}
}

func (a *actions) launch(action policy.Action, work func(ctx context.Context, detail func(string)) error) {
	r := a.r
	r.list()
	slow := &slowAction{action: action, hook: report.Hook{Name: r.hookName(policy.LabelOf(action))}, since: time.Now()}
	a.running = slow
	a.report(report.Running)
	detail := func(line string) {
		r.post(func() {
			if a.running == slow {
				slow.hook.Detail = line
				a.report(report.Running)
			}
		})
	}
	slow.task = spawn(r, func(ctx context.Context) error { return work(ctx, detail) })
}

// hookName numbers a repeat, since a hook replaces the earlier one of its name.
func (r *runner) hookName(label string) string {
	if r.launched == nil {
		r.launched = map[string]int{}
	}
	r.launched[label]++
	if n := r.launched[label]; n > 1 {
		return fmt.Sprintf("%s (%d)", label, n)
	}
	return label
}

func (a *actions) report(state report.State) {
	if take, ok := a.running.action.(policy.Take); ok && take.Instant {
		return
	}
	hook := a.running.hook
	hook.State, hook.MS = state, time.Since(a.running.since).Milliseconds()
	a.r.emit(event.Hook{Hook: hook, Action: true})
}

// finish takes in the end of a slow action.
func (a *actions) finish() {
	r, slow := a.r, a.running
	defer func() { a.running = nil }()
	// A call that shuts the app down is often cut off by its own success.
	r.list()
	if slow.value == nil || !r.life.Main {
		_, writes := slow.action.(policy.Write)
		a.asked = a.asked || writes
		a.report(report.Done)
		return
	}
	a.report(report.Failed)
	failure := event.ActionFailed(slow.hook.Name, slow.value)
	switch action := slow.action.(type) {
	case policy.SupervisorStop:
		a.denied = errors.New(failure.Text)
	case policy.Take:
		if action.Required {
			a.denied = errors.New(failure.Text)
		} else {
			r.note(failure.Text)
		}
	default:
		a.failed = true
		r.note(failure.Text)
		a.lose(failure)
	}
}

// end cancels what is still running at the end of the stage.
func (a *actions) end() {
	if a.running == nil {
		return
	}
	a.running.cancel()
	a.report(report.Timeout)
	if _, guard := a.running.action.(policy.Take); !guard && a.r.life.Main {
		a.lose(event.ActionUnfinished(a.running.hook.Name))
	}
	a.running = nil
}

// lose is for an action that has not done its job. After a terminate stage's, TERM or KILL follows and decides.
func (a *actions) lose(loss event.Loss) {
	if a.r.Stage.Name == report.Drain {
		a.r.ledger.lost = append(a.r.ledger.lost, loss)
	}
}
