package policy

import (
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// Stage is what the drain, the terminate or the kill stage does. Its actions are taken one after another.
type Stage struct {
	Name    report.Stage
	Actions []Action
	Timeout time.Duration
	// Reason says where the actions come from, and Skipped why there is nothing to do.
	Reason, Skipped string
	// Provisional means that attach has yet to show whether the actions are safe.
	Provisional bool
	// Limit is how long the program itself waits before it cuts its clients.
	Limit *time.Duration
}

// Words joins those of the stage's actions.
func (s Stage) Words() Words {
	var texts, labels []string
	for _, a := range s.Actions {
		if w := a.words(); w.Label != "" {
			texts, labels = append(texts, w.Text), append(labels, w.Label)
		}
	}
	if texts == nil {
		return Say("wait")
	}
	return Words{strings.Join(texts, ", "), strings.Join(labels, ", ")}
}

// Has reports whether a stage has an action of some kind.
func Has[A Action](s Stage) bool {
	return slices.ContainsFunc(s.Actions, func(a Action) bool {
		_, is := a.(A)
		return is
	})
}

func (s Stage) planned() event.PlannedStage {
	if s.Skipped != "" {
		return event.PlannedStage{Stage: s.Name, Action: "none", Label: "none", Skipped: true, Reason: s.Skipped}
	}
	w := s.Words()
	return event.PlannedStage{Stage: s.Name, Action: w.Text, Label: w.Label, TimeoutMS: s.Timeout.Milliseconds(), Reason: s.Reason}
}

// Brief says in a few words how a target is stopped, as in "QUIT, TERM, KILL".
func (p Policy) Brief() string {
	var parts []string
	if len(p.Drain.Actions) > 0 {
		first := p.Drain.Actions[0].words().Label
		if p.Drain.Provisional {
			first += "?"
		}
		parts = append(parts, first)
	}
	if p.DrainOnly {
		return strings.Join(append(parts, "left running"), ", ")
	}
	last := "KILL"
	if p.Spared != "" {
		last = "never killed"
	}
	return strings.Join(append(parts, p.Terminate.Words().Label, last), ", ")
}
