package policy

import (
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
)

// warnings says what the operator may not expect of a policy.
func warnings(f Facts, r rules, p Policy) []string {
	if f.Verb == event.VerbKill {
		return supervisorWarnings(f, p)
	}
	var list []string
	if !r.drainFrom.operator {
		list = slices.Clone(f.Profile.Warnings)
	}
	list = append(list, supervisorWarnings(f, p)...)
	if warning := termWarning(f, r, p); warning != "" {
		list = append(list, warning)
	}
	list = append(list, outsideWarnings(f, p)...)
	if f.Process.Suspended {
		list = append(list, "it is suspended, and gets CONT after its signal")
	}
	if r.Drain.Until == config.Idle && r.Idle == nil {
		list = append(list, "its drain waits until idle, but no idle pattern is set, so it will take its whole time")
	}
	return list
}

// termWarning is for a process that TERM will not ask to stop.
func termWarning(f Facts, r rules, p Policy) string {
	handles := f.Process.catches(proc.TERM) && !f.Process.DiesOfTerm
	switch {
	case handles || r.Terminate.Decided() || p.DrainOnly:
		return ""
	case f.Process.ignores(proc.TERM):
		return "it ignores TERM"
	case !f.Process.Settled:
		return ""
	case f.Process.JVM:
		return "this JVM does not catch TERM (-Xrs), so TERM will run no shutdown hooks"
	case p.Drain.Skipped != "" && f.Process.DiesOfTerm:
		return "it has no handler for TERM, which will end it at once"
	}
	return ""
}
