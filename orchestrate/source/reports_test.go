package source

import (
	"slices"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

func TestAnAppsLastStateIsJudged(t *testing.T) {
	status := report.Status{
		Pools: []report.Pool{
			{Name: "a", State: report.Draining, Queued: 2},
			{Name: "b", State: report.Stuck, Detail: "f:1"},
			{Name: "c", State: report.Done, Completed: 9},
		},
		Hooks: []report.Hook{
			{Name: "d", State: report.Done},
			{Name: "e", State: report.Running},
			{Name: "f", State: report.Failed, Detail: "boom"},
		},
		UnlistedPool: report.Pool{Name: "g", Dropped: 3},
	}
	lost := []event.Loss{
		{Kind: event.LostTasks, Count: 1, Text: "pool b would not end (f:1)"},
		{Kind: event.LostTasks, Count: 3, Text: "pool g dropped 3 tasks"},
		{Kind: event.LostHook, Count: 1, Text: "hook f failed (boom)"},
	}
	cut := []event.Loss{
		{Kind: event.LostTasks, Count: 2, Text: "pool a still held 2 tasks"},
		{Kind: event.LostHook, Count: 1, Text: "hook e was left unfinished"},
	}
	if got := account(status, true); !slices.Equal(got.Lost, lost) || !slices.Equal(got.Cut, cut) {
		t.Errorf("of an app that has gone: %+v", got)
	}
	if got := account(status, false); !slices.Equal(got.Lost, lost) || got.Cut != nil {
		t.Errorf("what a running app has in hand is no loss, but got %+v", got)
	}
	status.Drained = true
	if got := account(status, true); !slices.Equal(got.Cut, cut[1:]) {
		t.Errorf("after drained, stale counts are no loss, but got %+v", got.Cut)
	}
}
