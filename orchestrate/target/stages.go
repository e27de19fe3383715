package target

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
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

// drain gives a target with no drain of its own a head start on a supervisor that kills early: the supervisor's own
// signal, sent directly. That lets the supervisor start a copy for a moment, so an idle server is spared it.
func (t *Target) drain(now *proc.Process) (engine.Stage, string) {
	stage, reason := t.ownDrain(now)
	c := t.Control
	if stage.Skipped == "" || t.DrainFrom.Explicit && t.Rules.Drain.None || c == nil || c.Stop == nil || c.Wrapped ||
		c.KillsAfter == 0 || c.KillsAfter >= *t.Rules.Terminate.Timeout || !now.Handles(c.Signal) ||
		len(t.listeners) > 0 && t.Sample().Meets(config.NoConnections) {
		return stage, reason
	}
	signal := t.action(config.Action{Signal: c.Signal}, Source{})
	return engine.Stage{Timeout: max(stage.Timeout, *t.Rules.Terminate.Timeout), Actions: t.afterHold([]engine.Action{signal})},
		fmt.Sprintf("the stop of %s would kill it after %s", c.Name, c.KillsAfter)
}

func (t *Target) ownDrain(now *proc.Process) (stage engine.Stage, reason string) {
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
	case IsJVM(now):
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
	if sig == proc.USR2 && IsJVM(now) {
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
		stop := supervisorAction(c.Stop, func(ctx context.Context, detail func(string)) error {
			err := c.RunStop(ctx, detail)
			t.stopped.Store(err == nil)
			return err
		})
		return engine.Stage{Timeout: stage.Timeout, Actions: []engine.Action{stop}}, c.Name
	}
	stage.Actions = t.afterHold(stage.Actions)
	return stage, reason
}

// afterHold puts the supervisor's hold, if it has one, before the actions.
func (t *Target) afterHold(actions []engine.Action) []engine.Action {
	if t.Control == nil || t.Control.Hold == nil {
		return actions
	}
	return slices.Insert(actions, 0, supervisorAction(t.Control.Hold, t.Control.TakeHold))
}

func supervisorAction(command *action.Command, run func(context.Context, func(string)) error) engine.Action {
	return engine.Action{Text: command.String(), Label: command.String(), Essential: true, Run: run}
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
