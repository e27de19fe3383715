package text

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/event"
)

// The words for a step that had nothing to do.
const (
	alreadyStopped = "already stopped"
	alreadyRunning = "already running"
)

// Result writes an outcome with its reason: "stopped in 1.4s", or "killed after 20s: hook flush was still running".
func Result(r event.Result) string {
	line := Outcome(r)
	if r.Reason != "" && !r.AlreadyStopped {
		line += ": " + r.Reason
	}
	if r.Evidence != "" {
		line += "; see " + r.Evidence
	}
	return Clean(line)
}

// Outcome writes an outcome and its time.
func Outcome(r event.Result) string {
	switch {
	case r.AlreadyStopped:
		return alreadyStopped
	case r.Outcome == event.Running:
		return alreadyRunning
	case r.ElapsedMS == 0:
		return Clean(string(r.Outcome))
	case r.Outcome.Exit(event.VerbStop) == event.ExitDone:
		return string(r.Outcome) + " in " + MS(r.ElapsedMS)
	}
	return Clean(string(r.Outcome)) + " after " + MS(r.ElapsedMS)
}

// Summary writes the counts by outcome: "1 killed, 2 stopped in 20.1s". Stops come before starts, as they happened.
func Summary(s event.Summary) string {
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	for _, outcome := range slices.Sorted(maps.Keys(s.Counts)) {
		if !slices.Contains([]event.Outcome{event.Stopped, event.Started, event.Running, event.Failed}, outcome) {
			add(s.Counts[outcome], string(outcome))
		}
	}
	add(s.Counts[event.Stopped]-s.AlreadyStopped, string(event.Stopped))
	add(s.AlreadyStopped, alreadyStopped)
	add(s.Counts[event.Started], string(event.Started))
	add(s.Counts[event.Running], alreadyRunning)
	add(s.Counts[event.Failed], "failed to start")
	if parts == nil {
		return "nothing to do"
	}
	return Clean(strings.Join(parts, ", ") + " in " + MS(s.ElapsedMS))
}
