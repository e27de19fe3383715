package orchestrate

import (
	"slices"

	"softstop.example/softstop/orchestrate/event"
)

// LongestMS is how long a step takes if each of its stages runs to its deadline.
func LongestMS(target event.Target, step event.Step) (ms int64) {
	for _, stage := range target.Stages {
		ofStep := (stage.Stage == event.StartStage) == (step == event.StartStep)
		if ofStep && !stage.Skipped {
			ms += stage.TimeoutMS
		}
	}
	return ms
}

// TotalMS is how long a plan takes, given the time of each step.
func TotalMS(plan event.Plan, takes func(event.Target, event.Step) int64) int64 {
	return rehearse(plan, func(target event.Target, step event.Step, _ int64) int64 { return takes(target, step) })
}

// Rounds groups a plan's targets by when they would begin, if every step took the same time.
func Rounds(plan event.Plan) (rounds [][]event.Target) {
	last := int64(-1)
	rehearse(plan, func(target event.Target, step event.Step, now int64) int64 {
		if step != plan.Verb.Steps()[0] {
			return 1
		}
		if now != last {
			rounds, last = append(rounds, nil), now
		}
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], target)
		return 1
	})
	for _, round := range rounds {
		slices.SortFunc(round, func(a, b event.Target) int { return int(a.ID - b.ID) })
	}
	return rounds
}

// rehearse plays a plan through the scheduler and returns when it ends. begin says how long each step takes.
func rehearse(plan event.Plan, begin func(target event.Target, step event.Step, now int64) int64) (now int64) {
	type ending struct {
		at   int64
		then func()
	}
	var running []ending // the last to end comes first
	after := func(ms int64, then func()) {
		at := len(running)
		for at > 0 && running[at-1].at < now+ms {
			at--
		}
		running = slices.Insert(running, at, ending{now + ms, then})
	}
	var s *schedule
	s = newSchedule(plan, after, func(c event.Command) {
		after(begin(plan.Targets[c.ID-1], c.Step, now), func() {
			s.finish(c.ID, event.Result{Step: c.Step, Outcome: event.Stopped})
		})
	})
	for s.open(); len(running) > 0; {
		next := running[len(running)-1]
		now, running = next.at, running[:len(running)-1]
		next.then()
	}
	return now
}
