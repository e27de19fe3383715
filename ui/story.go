package ui

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/ui/text"
)

// maxKept bounds the events that are kept of a target, and the notes of a run.
const maxKept = 200

// story is what the events of a run have told so far. The board, the details and the scrollback all read the one story.
type story struct {
	plan         event.Plan
	began, ended time.Time
	// tracks has one for each target, in the plan's order.
	tracks  []*track
	notes   []string
	summary *event.Summary
	// recorded is set for a run of the history.
	recorded *history.Entry
}

func newStory(plan event.Plan) *story {
	s := &story{plan: plan, began: time.Now()}
	for i, name := range text.Names(plan) {
		s.tracks = append(s.tracks, &track{Target: plan.Targets[i], name: name})
	}
	return s
}

// replay returns the story of a recorded run, or nil if the record has no plan. Where the record ends early, so
// does the story, with outcomes that are unknown.
func replay(entry history.Entry, events []event.Event) *story {
	if len(events) == 0 {
		return nil
	}
	plan, isPlan := events[0].Body.(event.Plan)
	if !isPlan {
		return nil
	}
	s := newStory(plan)
	s.recorded = &entry
	s.apply(events)
	if s.over() {
		return s
	}
	end := events[len(events)-1].Time
	for _, t := range those(s.tracks, func(t *track) bool { return !t.finished }) {
		unknown := event.Result{Step: t.step(plan.Verb), Outcome: event.Unknown, Reason: "the record ends here"}
		t.apply(event.Event{Time: end, Body: unknown}, plan.Verb)
	}
	s.apply([]event.Event{{Time: end, Body: event.Summary{ElapsedMS: end.Sub(s.began).Milliseconds()}}})
	return s
}

func (s *story) over() bool { return s.summary != nil }

func (s *story) watching() bool { return s.plan.Verb == event.VerbWatch }

// moving reports whether any target has a time that runs.
func (s *story) moving() bool { return slices.ContainsFunc(s.tracks, (*track).moving) }

func (s *story) track(id event.ID) *track {
	if id < 1 || int(id) > len(s.tracks) {
		return nil
	}
	return s.tracks[id-1]
}

func (s *story) apply(batch []event.Event) {
	for _, e := range batch {
		if t := s.track(e.ID); t != nil {
			t.apply(e, s.plan.Verb)
			continue
		}
		switch body := e.Body.(type) {
		case event.Plan:
			s.began = e.Time
		case event.Note:
			s.notes = last(append(s.notes, body.Text), maxKept)
		case event.Summary:
			s.summary, s.ended = &body, e.Time
			for _, t := range s.tracks {
				t.finished = true
			}
		}
	}
}
