package remote

import (
	"fmt"
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/fault"
)

// What a host sends is checked here for all that a consumer indexes, counts or keeps. Its text is made harmless
// where it is shown, like that of any process.

const (
	maxTargets = 10_000
	// maxEvent leaves room for an app's longest message.
	maxEvent = 2 * report.MaxLine
	// maxKept is the most bytes for one target of notes, signals and new pools and hooks, which replace nothing.
	maxKept = 4 << 20
)

func nonsense(format string, args ...any) error {
	return fault.New("its softstop sent what cannot be understood: %s", clip(fmt.Sprintf(format, args...))).
		Try("install the same release of softstop on both hosts, and keep login scripts from printing in the background")
}

func clip(text string) string { return fmt.Sprintf("%.1000s", text) }

func soundTarget(t event.Target) bool {
	unsound := func(s event.PlannedStage) bool { return !event.KnownStage(s.Stage) || s.TimeoutMS < 0 }
	return t.PID >= 0 && !slices.ContainsFunc(t.Stages, unsound)
}

func checkPlan(plan *event.Plan, verb event.Verb) error {
	if plan == nil || plan.Verb != verb {
		return nonsense("no plan to %s", verb)
	}
	if len(plan.Targets) > maxTargets {
		return fault.New("its plan has over %d targets", maxTargets).Try("select fewer processes")
	}
	for i, target := range plan.Targets {
		if target.ID != event.ID(i+1) || !soundTarget(target) {
			return nonsense("target %d of its plan", i+1)
		}
	}
	return nil
}

func checkRows(rows []orchestrate.Row) error {
	for _, row := range rows {
		if row.PID < 0 || row.Parent < 0 {
			return nonsense("a row with a negative PID")
		}
	}
	return nil
}

func checkDetails(d orchestrate.Details) error {
	depth := 0
	for _, member := range d.Tree {
		if member.Depth < 0 || member.Depth > depth+1 {
			return nonsense("a tree that is out of order")
		}
		depth = member.Depth
	}
	for _, target := range d.Targets {
		if !soundTarget(target) {
			return nonsense("the stages of a target")
		}
	}
	return checkRows([]orchestrate.Row{d.Row})
}

func soundResult(r event.Result, size int) bool {
	return size <= maxEvent && event.Valid(r)
}

// eventFilter lets through the events, results aside, that are sound and leave memory bounded. A bad one is only dropped:
// it may come from an app, and no app should be able to cut the link.
type eventFilter struct {
	kept  map[event.ID]int
	known map[event.Subject]bool
}

func newEventFilter() eventFilter { return eventFilter{map[event.ID]int{}, map[event.Subject]bool{}} }

func (f *eventFilter) admits(e event.Event, size, targets int) bool {
	if e.ID < 0 || int(e.ID) > targets || size > maxEvent || !event.Valid(e.Body) {
		return false
	}
	// Only a note can be about the whole run.
	if _, isNote := e.Body.(event.Note); e.ID == 0 && !isNote {
		return false
	}
	switch e.Body.(type) {
	case event.Countdown, event.Phase, event.Progress:
		return true
	case event.Pool, event.Hook:
		return f.track(e, size)
	case event.Note, event.Signal:
		return f.charge(e.ID, size)
	}
	return false
}

// track charges for a pool or hook only when it is new.
func (f *eventFilter) track(e event.Event, size int) bool {
	about, _ := e.Subject()
	if !f.known[about] && f.charge(e.ID, size) {
		f.known[about] = true
	}
	return f.known[about]
}

// charge counts bytes against a target, and reports whether it is still within its share.
func (f *eventFilter) charge(id event.ID, size int) bool {
	f.kept[id] += size
	return f.kept[id] <= maxKept
}
