package policy

import (
	"fmt"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// terminate is TERM unless a level says otherwise, or the supervisor has a stop of its own.
func terminate(f Facts, r rules) Stage {
	stage := Stage{Name: report.Terminate, Timeout: *r.Terminate.Timeout, Reason: r.terminateFrom.text}
	for _, a := range r.Terminate.Actions {
		// nohup and & leave HUP, INT and QUIT ignored. An ignored TERM is sent even so: it is the last chance.
		if a.Signal != proc.TERM && f.Process.ignores(a.Signal) {
			stage.Reason = fmt.Sprintf("it ignores %s", a.Signal)
			a.Signal = proc.TERM
		}
		stage.Actions = append(stage.Actions, fromRules(a, r.terminateFrom))
	}
	switch {
	case !r.Terminate.Decided():
		stage.Actions = []Action{Signal{proc.TERM}}
	case !r.Terminate.None && !Has[Signal](stage):
		stage.Actions = append(stage.Actions, Fallback{proc.TERM})
	}
	if s := f.Supervisor; s != nil && s.Stop != nil && !s.StopsAfterExit {
		return bySupervisor(f, r, stage)
	}
	stage.Actions = afterOnce(f, stage.Actions...)
	return stage
}
