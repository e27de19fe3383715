package text

import (
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
)

func TestPlanTellsReplicasApart(t *testing.T) {
	plan := event.Plan{Verb: event.VerbStop, Targets: []event.Target{
		{ID: 1, Name: "app", Host: "a"},
		{ID: 2, Name: "app", Host: "b"},
		{ID: 3, Name: "db", WaitsFor: []event.Wait{{ID: 1, Name: "app"}, {ID: 2, Name: "app"}}},
	}}
	if got := strings.Join(Plan(plan), "\n"); !strings.Contains(got, "waits for  app@a, app@b") {
		t.Error(got)
	}
}
