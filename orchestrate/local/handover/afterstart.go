package handover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// AfterStart runs a service's after_start in the file's folder, each action as a hook. The start fails with the first
// that does, since the service may then have no clients.
func AfterStart(ctx context.Context, service *config.Service, dir string, started *engine.Started) {
	limited, cancel := context.WithTimeout(ctx, service.AfterStart.Timeout)
	defer cancel()
	uses := map[string]int{}
	for _, a := range service.AfterStart.Actions {
		_, label := action.Describe(a)
		hook, began := report.Hook{Name: "after_start: " + label}, time.Now()
		uses[label]++
		if uses[label] > 1 {
			hook.Name += fmt.Sprintf(" (%d)", uses[label])
		}
		show := func(state report.State) {
			hook.State, hook.MS = state, time.Since(began).Milliseconds()
			started.Emit(event.Hook{Hook: hook, Action: true})
		}
		detail := func(line string) {
			hook.Detail = line
			show(report.Running)
		}
		show(report.Running)
		var err error
		if a.HTTP != nil {
			err = action.Call(limited, *a.HTTP, detail)
		} else {
			err = action.ForTarget(a.Exec, dir, service.Name, started.PID).Run(limited, detail)
		}
		if err == nil {
			show(report.Done)
			continue
		}
		show(report.Failed)
		started.Outcome = event.Failed
		switch {
		case ctx.Err() != nil:
			started.Outcome, err = event.Aborted, errors.New("it was cut short")
		case limited.Err() != nil:
			err = fmt.Errorf("it has not ended after %s", service.AfterStart.Timeout)
		}
		started.Add(fmt.Sprintf("it is ready and left running as PID %d, but %s failed: %v", started.PID, hook.Name, err))
		return
	}
}
