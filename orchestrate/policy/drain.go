package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// exitTimeout is how long a process is given to end by itself.
const exitTimeout = 15 * time.Minute

// drain chooses the first of these that applies: what the operator says, a request on the app's socket, the profile's
// actions, USR2 to a JVM whose app handles it, and a drain from outside. A JVM is drained from inside as well.
func drain(f Facts, r rules) Stage {
	stage := Stage{Name: report.Drain, Timeout: *r.Drain.Timeout, Reason: r.drainFrom.text}
	if r.Drain.Until == config.Exit {
		stage.Timeout = *cmp.Or(givenTimeout(f), new(exitTimeout))
	}
	switch {
	case f.TakesRequest && !r.drainFrom.operator:
		stage.Actions, stage.Reason = []Action{Request{}}, "the app reports"
		return withWait(stage, r.Drain.Until)
	case f.Process.Init:
		return skip(stage, "PID 1 is never signalled, and its socket offers no drain")
	case r.Drain.None:
		return skip(stage, "none, "+stage.Reason)
	case r.Drain.Decided() || r.Drain.Until != "":
		stage = withSafeActions(f, r, stage, r.Drain.Actions)
		stage.LeftOut = stage.Skipped
	case f.Process.JVM:
		stage = jvmDrain(f, r, stage)
	default:
		stage = skip(stage, "nothing shows that it has a drain")
	}
	if asksApp(stage) && r.Drain.Until != config.Answered {
		stage = afterQueue(f, r, stage)
	} else {
		stage = fromOutside(f, r, stage)
	}
	stage = fromInside(f, r, stage)
	if stage.Skipped != "" {
		return stage
	}
	if !f.Flags.DrainOnly {
		stage.Actions = afterOnce(f, stage.Actions...)
	}
	return withWait(stage, r.Drain.Until)
}

// asksApp reports whether a stage sets the app's own drain going.
func asksApp(stage Stage) bool { return Has[Signal](stage) || Has[Request](stage) || Has[Write](stage) }

func skip(stage Stage, why string) Stage {
	return Stage{Name: stage.Name, Timeout: stage.Timeout, Skipped: why}
}

// withWait ends a drain with its wait. One of only commands and calls is over when they are.
func withWait(stage Stage, until config.Condition) Stage {
	if asksApp(stage) && !slices.Contains(stage.Actions, Action(Await{Quiet})) {
		until = cmp.Or(until, config.Drained)
	}
	if until != "" && !slices.Contains(stage.Actions, Action(Await{until})) {
		stage.Actions = append(stage.Actions, Await{until})
	}
	return stage
}

// withSafeActions leaves out the signals that would end the process, or do nothing.
func withSafeActions(f Facts, r rules, stage Stage, actions []config.Action) Stage {
	var vetoed string
	for _, a := range actions {
		if why := veto(f, r, a.Signal); why != "" {
			vetoed = cmp.Or(vetoed, why)
			continue
		}
		stage.Actions = append(stage.Actions, fromRules(a, r.drainFrom))
		if a.Signal == proc.USR2 && f.Process.JVM && !f.Flags.NoAttach && f.Attach == nil {
			stage.Provisional, stage.Reason = true, "only if attach shows that the app handles it"
		}
	}
	if vetoed != "" && stage.Actions == nil {
		return skip(stage, vetoed)
	}
	stage.Reason = cmp.Or(vetoed, stage.Reason)
	return stage
}

// veto says why a drain signal must not be sent, or returns "".
func veto(f Facts, r rules, sig proc.Signal) string {
	if sig == proc.USR2 && f.Process.JVM {
		if why := vetoUSR2(f, r.drainFrom.operator); why != "" {
			return why
		}
	}
	switch {
	case sig == 0:
		return ""
	case f.Process.ignores(sig):
		return fmt.Sprintf("it ignores %s", sig)
	case !f.Process.catches(sig):
		return fmt.Sprintf("it does not handle %s", sig)
	}
	return ""
}

// vetoUSR2 is for a JVM, which catches USR2 for its own use and can crash on one that its app does not handle.
func vetoUSR2(f Facts, asked bool) string {
	const unhandled, trust = "the app does not handle USR2", "; --no-attach with --drain USR2 takes it on trust"
	switch {
	case f.Flags.NoAttach && asked:
		return ""
	case f.Process.FreesUSR2 && !f.Process.catches(proc.USR2):
		return unhandled
	case f.Flags.NoAttach:
		return "without attach, nothing shows that the JVM's app handles USR2"
	case f.Attach == nil || f.Attach.HandlesUSR2:
		return ""
	case f.Attach.Failure != nil:
		return fmt.Sprintf("cannot check that the app handles USR2, which can crash a JVM (%v)%s", f.Attach.Failure, trust)
	case asked:
		return unhandled + ", which can crash a JVM" + trust
	}
	return unhandled
}
