package history

import (
	"cmp"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// Span is how long a pool took to drain or a hook to run.
type Span struct {
	Host   string `json:"host,omitempty"`
	Target string `json:"target"`
	// Kind is "pool" or "hook".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// State is the last that was seen. One that is not an end means that the target went, or the record ended, first.
	State report.State `json:"state"`
	MS    int64        `json:"ms"`
}

const slowestKept = 5

type timed struct {
	Span
	began time.Time
	ended bool
}

func (t *timed) end(at time.Time) {
	if !t.ended {
		t.MS, t.ended = at.Sub(t.began).Milliseconds(), true
	}
}

// slowest returns the pools and hooks that took longest, the slowest first.
func slowest(events []event.Event) []Span {
	var all []*timed
	of := map[event.ID][]*timed{}
	for _, e := range events {
		if _, ends := e.Body.(event.Result); ends {
			for _, t := range of[e.ID] {
				t.end(e.Time)
			}
		}
		about, text := e.Subject()
		state := report.State(text)
		isWork := about.Kind == "pool" || about.Kind == "hook"
		if !isWork || state == report.Open || state == report.Pending {
			continue
		}
		at := slices.IndexFunc(of[e.ID], func(t *timed) bool { return t.Kind == about.Kind && t.Name == about.Name })
		if at < 0 {
			t := &timed{Span: Span{Host: e.Host, Target: e.Target, Kind: about.Kind, Name: about.Name}, began: e.Time}
			at, of[e.ID], all = len(of[e.ID]), append(of[e.ID], t), append(all, t)
		}
		t := of[e.ID][at]
		// The app's own measure is better: its messages are spaced out, and it may have begun before this run.
		if hook, ok := e.Body.(event.Hook); ok && hook.MS > 0 {
			t.began = e.Time.Add(-time.Duration(hook.MS) * time.Millisecond)
		}
		t.State = state
		if state == report.Done || state == report.Failed || state == report.Timeout {
			t.end(e.Time)
		}
	}
	var spans []Span
	for _, t := range all {
		t.end(events[len(events)-1].Time)
		if t.MS > 0 {
			spans = append(spans, t.Span)
		}
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(b.MS, a.MS) })
	return spans[:min(len(spans), slowestKept)]
}
