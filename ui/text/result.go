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

// Result writes an outcome: "stopped in 1.4s", or "killed after 20s: hook flush was still running".
func Result(r event.Result) string {
	if r.AlreadyStopped {
		return alreadyStopped
	}
	line := string(r.Outcome)
	switch r.Outcome {
	case event.Running:
		line = alreadyRunning
	case event.Stopped, event.Drained, event.Started:
		if r.ElapsedMS > 0 {
			line += " in " + MS(r.ElapsedMS)
		}
	default:
		if r.ElapsedMS > 0 {
			line += " after " + MS(r.ElapsedMS)
		}
	}
	if r.Reason != "" {
		line += ": " + r.Reason
	}
	return Clean(line)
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
