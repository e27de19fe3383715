package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// Describe joins a stage's actions, with their arguments and without.
func (s Stage) Describe() (text, label string) {
	var texts, labels []string
	for _, a := range s.Actions {
		if !a.Fallback {
			texts, labels = append(texts, a.Text), append(labels, a.Label)
		}
	}
	if s.Until != "" {
		until := "until " + strings.ReplaceAll(string(s.Until), "-", " ")
		texts, labels = append(texts, until), append(labels, until)
	}
	if texts == nil {
		return "wait", "wait"
	}
	return strings.Join(texts, ", "), strings.Join(labels, ", ")
}

// IsRequest reports whether the action asks the app to drain on its socket.
func (a Action) IsRequest() bool { return a.Signal == 0 && a.Run == nil }

// actions takes the actions of a stage, one after another.
type actions struct {
	t    *target
	todo []Action

	current Action
	running *task[error]
	since   time.Time
	detail  string

	// appsTurn is set once something has been sent that the app answers in its own time.
	appsTurn bool
	failed   bool
	// denied is why the stop cannot go on.
	denied string
}

// step takes as many actions as it can without waiting, and reports whether all have ended.
func (a *actions) step() bool {
	for a.denied == "" {
		if a.running != nil {
			if !a.running.done {
				return false
			}
			a.ended(a.running.value)
			continue
		}
		if len(a.todo) == 0 {
			break
		}
		if a.todo[0].AfterExit && a.appsTurn && a.t.life.Main {
			return false
		}
		a.current, a.todo = a.todo[0], a.todo[1:]
		switch action := a.current; {
		case action.Fallback && !a.failed, !a.t.life.Main && !action.Essential:
		case action.Run != nil:
			a.launch()
		case action.IsRequest():
			a.appsTurn, a.t.requested = true, true
			a.t.tell()
		default:
			a.signal(action.Signal)
		}
	}
	return true
}

func (a *actions) signal(sig proc.Signal) {
	t := a.t
	// The children of a process that dies at this signal can no longer be found afterwards.
	if t.list(); !t.life.Main {
		return
	}
	switch err := t.System.Signal(sig); {
	case err == nil:
		a.appsTurn = true
		t.emit(event.Signal{Signal: sig.String()})
	case !errors.Is(err, proc.ErrGone):
		a.denied = fmt.Sprintf("cannot send %s: %v", sig, err)
	}
}

func (a *actions) launch() {
	t, run := a.t, a.current.Run
	if t.list(); t.launched == nil {
		t.launched = map[string]int{}
	}
	a.since, a.detail = time.Now(), ""
	// A hook replaces the earlier one of its name, so a repeat needs a name of its own.
	if t.launched[a.current.Label]++; t.launched[a.current.Label] > 1 {
		a.current.Label += fmt.Sprintf(" (%d)", t.launched[a.current.Label])
	}
	a.report(report.Running)
	var this *task[error]
	this = spawn(t, func(ctx context.Context) error {
		return run(ctx, func(line string) {
			t.post(func() {
				if a.running == this {
					a.detail = line
					a.report(report.Running)
				}
			})
		})
	})
	a.running = this
}

func (a *actions) report(state report.State) {
	hook := report.Hook{Name: a.current.Label, State: state, Detail: a.detail, MS: time.Since(a.since).Milliseconds()}
	a.t.emit(event.Hook{Hook: hook, Action: true})
}

func (a *actions) ended(err error) {
	a.running = nil
	// A call that shuts the app down is often cut off by its own success.
	if a.t.list(); err == nil || !a.t.life.Main {
		a.appsTurn = a.appsTurn || a.current.Begins
		a.report(report.Done)
		return
	}
	a.failed = true
	a.report(report.Failed)
	failure := fmt.Sprintf("%s failed: %v", a.current.Label, err)
	if a.current.Essential {
		a.denied = failure
		return
	}
	a.t.note(failure)
	if a.t.stage.Stage == report.Drain {
		a.t.losses = append(a.t.losses, failure)
	}
}

// end cancels what is still running at the end of the stage.
func (a *actions) end() {
	if a.running == nil {
		return
	}
	a.running.cancel()
	a.running = nil
	a.report(report.Timeout)
	if a.t.stage.Stage == report.Drain && a.t.life.Main {
		a.t.losses = append(a.t.losses, a.current.Label+" did not finish")
	}
}
