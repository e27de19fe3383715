package policy

import (
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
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
	// LeftOut is why the signal that was chosen is not sent, though another drain may take its place.
	LeftOut string
	// Provisional means that attach has yet to show whether the actions are safe.
	Provisional bool
}

// Words joins those of the stage's actions.
func (s Stage) Words() Words {
	var texts, labels []string
	inside := slices.Contains(s.Actions, Action(Await{Quiet}))
	for _, a := range s.Actions {
		// A drain from inside stands for its waits, whose order is not known before attach.
		if _, waits := a.(Await); waits && inside {
			continue
		}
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

// brief names a drain by its first action, passing over what only makes ready for it.
func (s Stage) brief() string {
	for _, a := range s.Actions {
		take, guard := a.(Take)
		prepares := guard && take.Guard != Inside || a == Await{config.Accepted}
		if !prepares {
			return a.words().Label
		}
	}
	return ""
}

// Brief says in a few words how a target is stopped, as in "QUIT, TERM, KILL".
func (p Policy) Brief() string {
	var parts []string
	if first := p.Drain.brief(); first != "" {
		if p.Drain.Provisional {
			first += " if handled"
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
