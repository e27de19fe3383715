package policy

import (
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
)

// Supervisor is what runs the target as a service.
type Supervisor struct {
	Name string
	supervisor.Settings
	// Once keeps it from starting the target again, and Stop has it stop the target. Either may be nil.
	Once *Take
	Stop *SupervisorStop
	// StopsAfterExit means that Stop would not ask the target itself, so it runs only once that has gone.
	StopsAfterExit bool
	// Launched means that Stop runs only if the program above the target exits with it.
	Launched bool
	// KillsAfter is when Stop kills, and CutsAfter when the supervisor may do so whoever has sent the signal. Each may be 0.
	KillsAfter, CutsAfter time.Duration
	// Notified means that the service can ask it for more time, which it grants only in a stop that it knows of.
	Notified bool
	// HasChildren is true of a target with descendants, which a Stop that broadcasts would signal too.
	HasChildren bool
	Warnings    []string
}

// laySupervisor puts the supervisor's settings over the profile's. Its defaults are nobody's choice, so they only fill
// gaps, and its timeout only lengthens the stage.
func (r *rules) laySupervisor(f Facts) {
	s := f.Supervisor
	if s == nil {
		return
	}
	level := config.Rules{OKExit: s.OKExit}
	level.Terminate.Timeout = new(max(*r.Terminate.Timeout, s.Timeout))
	_, harmful := r.Harmful[s.Signal]
	chosen := s.Signal != 0 && !s.SignalIsDefault
	fillsGap := s.Signal != proc.TERM && f.Process.catches(s.Signal) && !r.Terminate.Decided()
	if !harmful && (chosen || fillsGap) {
		level.Terminate.Actions = []config.Action{{Signal: s.Signal}}
		level.OKExit = append(slices.Clone(s.OKExit), 128+int(s.Signal))
	}
	r.lay(level, origin{text: "by " + s.Name})
	// The operator who types kill has overruled it.
	if s.NeverKills && f.Verb != event.VerbKill {
		r.Kill, r.sparedBy = config.KillNever, s.Name
	}
}

// bySupervisor puts the supervisor's stop in place of the stage's own actions, or after them and the target's exit.
func bySupervisor(f Facts, r rules, own Stage) Stage {
	s := f.Supervisor
	why := whyNotByStop(f, r, own)
	if why == "" {
		return Stage{Name: own.Name, Timeout: own.Timeout, Actions: []Action{*s.Stop}, Reason: s.Name}
	}
	own.Actions, own.Reason = append(own.Actions, Await{config.Exit}, *s.Stop), why
	return own
}

// whyNotByStop says why the supervisor's stop cannot stand for the stage's own actions, or returns "".
func whyNotByStop(f Facts, r rules, own Stage) string {
	s := f.Supervisor
	sig := onlySignal(own)
	differs := sig != s.Signal || s.Procedure != ""
	hitsChildren := s.Broadcasts && s.HasChildren && !s.Notified
	uncaught := sig != 0 && !f.Process.catches(sig)
	switch {
	case r.terminateFrom.operator && (differs || sig == 0):
		return own.Reason
	case s.Procedure != "", s.Signal == 0:
		return ""
	// In a stop of its own, systemd signals the children once more when the main process dies before them.
	case uncaught && (differs || !hitsChildren):
		return ""
	case differs && r.Terminate.Decided():
		return own.Reason
	case differs:
		return fmt.Sprintf("%s, whose stop would send %s, which it does not handle", s.Name, s.Signal)
	case killsEarly(f, own.Timeout):
		return fmt.Sprintf("%s, whose stop alone would kill it after %s", s.Name, s.KillsAfter)
	case hitsChildren:
		return s.Name + ", whose stop alone would signal its children too"
	}
	return ""
}

// onlySignal is the signal that is all that a stage does, or 0.
func onlySignal(stage Stage) proc.Signal {
	if len(stage.Actions) != 1 {
		return 0
	}
	sig, _ := stage.Actions[0].(Signal)
	return sig.Signal
}

// killsEarly reports whether the supervisor's stop could kill the target before softstop would.
func killsEarly(f Facts, timeout time.Duration) bool {
	// An app that reports can earn more time, for which a supervisor that waits no longer than this leaves no room.
	const brief = 10 * time.Second
	after := f.Supervisor.KillsAfter
	if after == 0 {
		return false
	}
	attachable := f.Process.JVM && !f.Flags.NoAttach
	earnsTime := f.Reports || attachable
	return after < timeout || (earnsTime && after <= brief)
}

func supervisorWarnings(f Facts, p Policy) []string {
	s := f.Supervisor
	if s == nil {
		return nil
	}
	list := slices.Clone(s.Warnings)
	if s.StopsAfterExit && s.Stop != nil {
		warning := s.Stop.Text + " follows once it has gone"
		if s.Launched {
			warning += ", if its launcher exits with it"
		}
		list = append(list, warning)
	}
	byStopAlone := Has[SupervisorStop](p.Terminate) && !Has[Await](p.Terminate)
	switch {
	case s.CutsAfter > 0 && s.CutsAfter < p.Drain.Timeout+p.Terminate.Timeout:
		list = append(list, fmt.Sprintf("once it says that it is stopping, the supervisor kills it after %s; as root softstop would hold that off", s.CutsAfter))
	case byStopAlone && s.KillsAfter > 0 && s.KillsAfter < p.Terminate.Timeout:
		list = append(list, fmt.Sprintf("the supervisor kills it after %s of the terminate stage; what needs longer belongs in a drain", s.KillsAfter))
	}
	return list
}
