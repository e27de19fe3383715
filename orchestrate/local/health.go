package local

import (
	"context"
	"fmt"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// frozen is the health of a process that cannot run, and is zero for any other.
func frozen(p *proc.Process) orchestrate.Health {
	if p.Stat().Suspended {
		return orchestrate.Health{State: orchestrate.Suspended, Reason: "a signal or a debugger has stopped it"}
	}
	if group := p.FrozenGroup(); group != "" {
		return orchestrate.Health{State: orchestrate.Suspended, Reason: "its control group " + group + " is frozen"}
	}
	return orchestrate.Health{}
}

// health judges a process that can run. service and app may be nil.
func (h *Host) health(ctx context.Context, main *proc.Process, service *config.Service, app *orchestrate.App) orchestrate.Health {
	if _, by := proc.Claimed([]*proc.Process{main}); by != nil {
		return orchestrate.Health{State: orchestrate.Stopping, Reason: fmt.Sprintf("by softstop, PID %d of %s", by.PID, by.User())}
	}
	if app != nil && app.Phase != report.PhaseRunning {
		return orchestrate.Health{State: orchestrate.Stopping, Reason: "it says that it is " + string(app.Phase)}
	}
	return orchestrate.Health{}
}
