package policy

import (
	"fmt"
	"time"

	"softstop.example/softstop/orchestrate/config"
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
	if s := f.Supervisor; s != nil && s.Stop != nil && !s.Wrapped {
		return bySupervisor(f, r, stage)
	}
	stage.Actions = afterOnce(f, stage.Actions...)
	return stage
}

// bySupervisor puts the supervisor's stop in place of the stage's own actions. Where that stop would kill before the
// stage is over, the target is signalled directly and the stop waits for its exit.
func bySupervisor(f Facts, r rules, own Stage) Stage {
	s := f.Supervisor
	stage := Stage{Name: own.Name, Timeout: own.Timeout, Actions: []Action{*s.Stop}, Reason: s.Name}
	sig := s.Signal
	if r.Terminate.Decided() && len(own.Actions) == 1 {
		if given, ok := own.Actions[0].(Signal); ok {
			sig = given.Signal
		}
	}
	if killsEarly(f, own.Timeout) && s.Signal != 0 && f.Process.catches(sig) {
		stage.Actions = []Action{Signal{sig}, Await{config.Exit}, *s.Stop}
		stage.Reason = fmt.Sprintf("%s, whose stop alone would kill it after %s", s.Name, s.KillsAfter)
	}
	return stage
}

// killsEarly reports whether the supervisor's stop could kill the target before softstop would.
func killsEarly(f Facts, timeout time.Duration) bool {
	// An app that reports can earn more time, for which a supervisor that waits no longer than this leaves no room.
	const brief = 10 * time.Second
	after := f.Supervisor.KillsAfter
	earnsTime := f.Reports || f.Process.JVM && !f.Flags.NoAttach
	if after == 0 {
		return false
	}
	return after < timeout || earnsTime && after <= brief
}
