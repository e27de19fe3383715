package pinned

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// Drain implements engine.System.
func (t *Target) Drain() engine.Stage {
	// Handlers come and go, so a reading that is more than a moment old will not do for a signal.
	now := t.Main
	if len(t.Rules.Drain.Actions) > 0 || now.IsJava() {
		now = now.Again()
	}
	stage, _ := t.drain(now)
	return stage
}

// PlanDrain returns the drain as far as it can be known without attach, and where it comes from.
func (t *Target) PlanDrain() (stage engine.Stage, reason string) { return t.drain(t.Main) }

func (t *Target) drain(now *proc.Process) (stage engine.Stage, reason string) {
	rules, reason := t.Rules.Drain, t.DrainFrom.Text
	stage = engine.Stage{Timeout: *rules.Timeout, Until: rules.Until, Limit: rules.Limit}
	skip := func(why string) (engine.Stage, string) {
		return engine.Stage{Skipped: why, Timeout: stage.Timeout}, why
	}
	switch {
	case !t.DrainFrom.Explicit && t.status().Can(report.CanDrain):
		stage.Actions = []engine.Action{{Text: "socket request", Label: "socket request"}}
		return stage, "the app reports"
	case t.Main.PID == 1:
		return skip("PID 1 is never signalled, and its socket offers no drain")
	case rules.None:
		return skip("none, " + reason)
	case rules.Decided() || rules.Until != "":
		stage.Cuts = !t.DrainFrom.Explicit && (t.Rules.Role != config.Store || t.Rules.Idle != nil) || rules.Until == config.NoConnections
	case now.IsJVM():
		rules.Actions = []config.Action{{Signal: proc.USR2}}
	default:
		return skip("nothing shows that it has a drain")
	}
	var vetoes string
	for _, a := range rules.Actions {
		veto, pending := t.veto(now, a.Signal)
		if pending {
			reason = "only if attach shows that the app handles it"
		}
		if vetoes = cmp.Or(vetoes, veto); veto == "" {
			stage.Actions = append(stage.Actions, t.action(a, t.DrainFrom))
		}
	}
	if vetoes != "" && stage.Actions == nil {
		return skip(vetoes)
	}
	if vetoes != "" {
		reason = vetoes
	}
	if !t.DrainOnly {
		stage.Actions = t.afterHold(stage.Actions)
	}
	return stage, reason
}

// veto says why a drain signal must not be sent, or returns "".
func (t *Target) veto(now *proc.Process, sig proc.Signal) (why string, pending bool) {
	if sig == proc.USR2 && now.IsJVM() {
		why, pending = t.usr2Doubt(now, t.DrainFrom.Explicit)
	}
	switch {
	case sig == 0 || why != "":
	case now.Ignores(sig):
		return fmt.Sprintf("it ignores %s", sig), false
	case !now.Handles(sig):
		return fmt.Sprintf("it does not handle %s", sig), false
	}
	return why, pending
}

// PlanTerminate returns the terminate stage and where it comes from.
func (t *Target) PlanTerminate() (stage engine.Stage, reason string) {
	rules, reason := t.Rules.Terminate, t.TerminateFrom.Text
	stage.Timeout = *rules.Timeout
	term := t.action(config.Action{Signal: proc.TERM}, t.TerminateFrom)
	for _, a := range rules.Actions {
		// nohup and & leave HUP, INT and QUIT ignored. TERM is waited on even so: it is the last chance.
		if a.Signal != 0 && a.Signal != proc.TERM && t.Main.Ignores(a.Signal) {
			reason, a.Signal = fmt.Sprintf("it ignores %s", a.Signal), proc.TERM
		}
		stage.Actions = append(stage.Actions, t.action(a, t.TerminateFrom))
	}
	signals := slices.ContainsFunc(stage.Actions, func(a engine.Action) bool { return a.Signal != 0 })
	if term.Fallback = rules.Decided(); !signals && !rules.None {
		stage.Actions = append(stage.Actions, term)
	}
	if c := t.Control; c != nil && c.Stop != nil && !c.Wrapped {
		return t.bySupervisor(stage)
	}
	stage.Actions = t.afterHold(stage.Actions)
	return stage, reason
}

// bySupervisor puts the supervisor's stop in place of a terminate stage's own actions. Where that stop would kill
// before the stage is over, the target is signalled directly and the stop waits for its exit.
func (t *Target) bySupervisor(own engine.Stage) (stage engine.Stage, reason string) {
	// An app that reports can earn more time, for which a supervisor that waits no longer than this leaves no room.
	const brief = 10 * time.Second
	c := t.Control
	stop := supervisorAction(c.Stop, "stop", func(ctx context.Context, _ func(string)) error {
		// What the tool prints is of use only if it fails.
		var last string
		err := c.RunStop(ctx, func(line string) { last = line })
		if err != nil && last != "" {
			err = fmt.Errorf("%w: %s", err, last)
		}
		t.stopped.Store(err == nil)
		return err
	})
	stage = engine.Stage{Timeout: own.Timeout, Actions: []engine.Action{stop}}
	reports := t.Reports() != nil || !t.NoAttach && t.Main.IsJVM()
	if early := c.KillsAfter < own.Timeout || reports && c.KillsAfter <= brief; c.KillsAfter == 0 || !early {
		return stage, c.Name
	}
	sig := c.Signal
	if t.Rules.Terminate.Decided() && len(own.Actions) == 1 && own.Actions[0].Signal != 0 {
		sig = own.Actions[0].Signal
	}
	if c.Signal == 0 || !t.Main.Handles(sig) {
		return stage, c.Name
	}
	stop.AfterExit = true
	stage.Actions = []engine.Action{t.action(config.Action{Signal: sig}, Source{}), stop}
	return stage, fmt.Sprintf("%s, whose stop alone would kill it after %s", c.Name, c.KillsAfter)
}

// afterHold puts the supervisor's hold, if it has one, before the actions.
func (t *Target) afterHold(actions []engine.Action) []engine.Action {
	if t.Control == nil || t.Control.Hold == nil {
		return actions
	}
	hold := supervisorAction(t.Control.Hold, "once", t.Control.TakeHold)
	hold.Needless = t.Control.Holding
	return slices.Insert(actions, 0, hold)
}

func supervisorAction(command *action.Command, verb string, run func(context.Context, func(string)) error) engine.Action {
	return engine.Action{Text: command.String(), Label: path.Base(command.Argv[0]) + " " + verb, Essential: true, Run: run}
}

func (t *Target) action(a config.Action, from Source) engine.Action {
	out := engine.Action{Signal: a.Signal}
	out.Text, out.Label = action.Describe(a)
	switch {
	case a.Exec != "":
		command := action.Command{
			Argv: action.Shell(a.Exec), Dir: t.Dir,
			Env: []string{"SOFTSTOP_PID=" + strconv.Itoa(t.Main.PID), "SOFTSTOP_NAME=" + t.Name},
		}
		// A profile's command belongs to the program. The operator's own commands keep the operator's rights.
		if !from.Explicit {
			command.Dir, command.User = "/", new(t.Main.View().User)
		}
		out.Run = command.Run
	case a.HTTP != nil:
		out.Run = func(ctx context.Context, detail func(string)) error { return action.Call(ctx, *a.HTTP, detail) }
	case a.FIFO != nil:
		out.Begins = true
		out.Run = func(context.Context, func(string)) error {
			pipe, err := t.Main.View().Open(a.FIFO.Path, os.O_WRONLY, fs.ModeNamedPipe)
			if err != nil {
				return err
			}
			defer pipe.Close()
			_ = pipe.SetWriteDeadline(time.Now().Add(time.Second))
			_, err = pipe.WriteString(a.FIFO.Text)
			return err
		}
	}
	return out
}
