package estimate

import (
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/report"
)

// twoAppsAndAStore has a and b stop before db. Each may take a minute.
func twoAppsAndAStore(verb event.Verb) event.Plan {
	stages := []event.PlannedStage{{Stage: report.Terminate, TimeoutMS: 60_000}}
	return event.Plan{Verb: verb, Targets: []event.Target{
		{ID: 1, Name: "a", Stages: stages},
		{ID: 2, Name: "b", Stages: stages},
		{ID: 3, Name: "db", Stages: stages, WaitsFor: []event.Wait{{ID: 1}, {ID: 2}}},
	}}
}

func stops(verb event.Verb, outcome event.Outcome, times ...int64) (past []history.PastStep) {
	for _, ms := range times {
		past = append(past, history.PastStep{Verb: verb, Result: event.Result{Step: event.StopStep, Outcome: outcome, ElapsedMS: ms}})
	}
	return past
}

func TestEstimate(t *testing.T) {
	usually := func(times ...int64) []history.PastStep { return stops(event.VerbStop, event.Stopped, times...) }
	for name, c := range map[string]struct {
		pastOfA []history.PastStep
		workOfA Work
		want    int64
		guessed bool
	}{
		"the longest path":             {pastOfA: usually(5000), want: 5300},
		"one slow stop does not count": {pastOfA: usually(40_000, 4000, 5000), want: 5300},
		"old stops do not count":       {pastOfA: usually(3000, 3000, 3000, 9000, 9000, 9000, 9000), want: 3300},
		"a backlog":                    {pastOfA: usually(5000), workOfA: Work{InHand: 90, NeedsMS: 9000}, want: 9300},
		"a backlog with no history":    {workOfA: Work{InHand: 90, NeedsMS: 9000}, want: 9300},
		"no more than the deadlines":   {workOfA: Work{InHand: 900, NeedsMS: 90_000}, want: 60_300},
		"nothing known":                {want: 1300, guessed: true},
		"a kill says nothing":          {pastOfA: stops(event.VerbKill, event.Killed, 5), want: 1300, guessed: true},
		"an abort says nothing":        {pastOfA: stops(event.VerbStop, event.Aborted, 9000), want: 1300, guessed: true},
	} {
		past := map[string][]history.PastStep{"a": c.pastOfA, "b": usually(100), "db": usually(300)}
		got := of(twoAppsAndAStore(event.VerbStop), past, []Work{c.workOfA, {}, {}})
		if got.TotalMS != c.want || got.Shares[0].Guessed != c.guessed {
			t.Errorf("%s: %+v, want %d ms", name, got, c.want)
		}
	}
}
