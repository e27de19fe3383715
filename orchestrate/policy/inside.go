package policy

import (
	"cmp"
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

const (
	// Inside has the agent close a JVM's intakes, and hold its periodic jobs.
	Inside Guard = "inside"
	// Quiet holds when the agent has seen a JVM finish its work.
	Quiet config.Condition = "quiet"
)

// SendsUSR2 reports whether the app's own handler of USR2 is part of a stage.
func (s Stage) SendsUSR2() bool { return slices.Contains(s.Actions, Action(Signal{proc.USR2})) }

// mayQuiesce reports whether the agent can drain the target, as far as is known.
func mayQuiesce(f Facts) bool {
	if f.Attach != nil {
		return f.Attach.Quiesces
	}
	return f.Process.JVM && !f.Flags.NoAttach && !f.TakesRequest && !f.Process.Suspended
}

// agentEndsConnections reports whether the agent has an adapter for the target's server, as far as is known.
func agentEndsConnections(f Facts) bool {
	return mayQuiesce(f) && (f.Attach == nil || f.Attach.Serves)
}

// jvmDrain begins the drain of a JVM for which nobody has chosen one. Few apps handle USR2, so until attach has shown
// it, the plan lists what happens to the others.
func jvmDrain(f Facts, r rules, stage Stage) Stage {
	stage = withSafeActions(f, r, stage, []config.Action{{Signal: proc.USR2}})
	if stage.Provisional && mayQuiesce(f) && !f.Flags.DrainOnly {
		return skip(stage, "USR2 goes first, only if attach shows that the app handles it; that cannot be undone")
	}
	return stage
}

// fromInside adds the agent's drain to what the stage already does. It returns the stage as it was if there is no call
// for that.
func fromInside(f Facts, r rules, stage Stage) Stage {
	ownWait := r.Drain.Until != "" && r.Drain.Until != config.Answered
	// The end of a handler of USR2 can be seen. After any other signal, the app's own drain may still be going on.
	ownDrain := asksApp(stage) && !stage.SendsUSR2()
	// The agent's drain ends with softstop.
	pointless := f.Flags.DrainOnly && !stage.SendsUSR2()
	if !mayQuiesce(f) || ownWait || ownDrain || pointless {
		return stage
	}
	if stage.Skipped != "" {
		stage.Reason, stage.Skipped = stage.Skipped, ""
	}
	stage.Timeout = *cmp.Or(givenTimeout(f), new(outsideTimeout))

	// A server that the agent knows tells its clients to go, which loses less than holding their next request does.
	// Any other must have answered first, for its requests bring the JVM more work.
	at := len(stage.Actions)
	requests := slices.Index(stage.Actions, Action(Await{config.Answered}))
	if requests >= 0 && agentEndsConnections(f) {
		at = requests
	}
	stage.Actions = slices.Insert(slices.Clone(stage.Actions), at, Action(Take{Words: Say("drain from inside"), Guard: Inside, Instant: true}), Action(Await{Quiet}))
	return stage
}
