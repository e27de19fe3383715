// Package estimate says how long a plan is likely to take, from the history and the work in hand.
package estimate

import (
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
)

// guessMS stands in for a step of which nothing is known. Most programs are gone within it.
const guessMS = 1000

// Estimate is the time that a plan is expected to take. The zero Estimate expects nothing.
type Estimate struct {
	TotalMS int64
	// Shares has one for each target, in the plan's order.
	Shares []Share
}

// Share is the part of one target.
type Share struct {
	MS int64
	// Guessed means that the history has no such step of this target, and that its work gave no time either.
	Guessed bool
	Work
}

// Work is what a target has in hand.
type Work struct {
	// InHand counts requests and tasks.
	InHand int64
	// NeedsMS is the time that they take at the present rate, or 0 if no rate has been seen.
	NeedsMS int64
}

// expects reports whether a plan of that verb has a time of its own to expect.
func expects(verb event.Verb) bool { return verb != event.VerbWatch && verb != event.VerbKill }

func pastOf(plan event.Plan) map[string][]history.PastStep {
	names := make([]string, len(plan.Targets))
	for i, target := range plan.Targets {
		names[i] = event.Name(target.Host, target.Name)
	}
	return history.Past(names...)
}

// of expects each step to take as long as it usually has, or as the work in hand needs if that is longer.
func of(plan event.Plan, past map[string][]history.PastStep, work []Work) Estimate {
	if !expects(plan.Verb) {
		return Estimate{}
	}
	shares := make([]Share, len(plan.Targets))
	takes := func(target event.Target, step event.Step) int64 {
		longest := orchestrate.LongestMS(target, step)
		if longest == 0 {
			return 0
		}
		share := &shares[target.ID-1]
		ms, known := usual(past[event.Name(target.Host, target.Name)], step)
		if step == event.StopStep {
			share.Work = work[target.ID-1]
			ms, known = max(ms, share.NeedsMS), known || share.NeedsMS > 0
		}
		if !known {
			ms, share.Guessed = guessMS, true
		}
		ms = min(ms, longest)
		share.MS += ms
		return ms
	}
	return Estimate{TotalMS: orchestrate.TotalMS(plan, takes), Shares: shares}
}

// usual is the median time of the last few steps of a kind that ran to their end.
func usual(past []history.PastStep, step event.Step) (ms int64, known bool) {
	const few = 5
	var times []int64
	for _, p := range past {
		whole := p.Outcome.Reached() && p.Outcome != event.Drained && p.Verb != event.VerbKill
		if p.Step == step && whole && len(times) < few {
			times = append(times, p.ElapsedMS)
		}
	}
	if times == nil {
		return 0, false
	}
	slices.Sort(times)
	return times[len(times)/2], true
}
