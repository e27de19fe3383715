package policy

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
)

// Jobs says how a worker's jobs are counted, and when it gives them up.
type Jobs struct {
	config.Jobs
	// CutAfter is how far into the terminate stage the worker cuts its jobs, or nil if only KILL does.
	CutAfter *time.Duration
}

func jobs(f Facts, r rules, drain Stage) *Jobs {
	if r.Jobs == nil {
		return nil
	}
	j := &Jobs{Jobs: *r.Jobs, CutAfter: r.Terminate.Limit}
	// A worker that takes one signal for both stages cuts its jobs only at the second.
	if drain.Skipped != "" && slices.Equal(f.Profile.Drain.Actions, r.Terminate.Actions) {
		j.CutAfter = nil
	}
	return j
}
