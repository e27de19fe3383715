package plan

import (
	"cmp"
	"path/filepath"
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// spec says what will be done to one target. t is nil where there is nothing to stop.
func (p *planner) spec(found find.Found, t *pinned.Target) (spec engine.Spec, err error) {
	spec = engine.Spec{DrainOnly: p.Settings.DrainOnly, MaxExtend: *cmp.Or(p.Settings.MaxExtend, new(defaultMaxExtend))}
	spec.Target = event.Target{Name: found.Name(), Role: string(config.App), Stages: []event.PlannedStage{}, Warnings: []string{}}
	if found.Service != nil {
		spec.Service, spec.Role = found.Service.Name, string(cmp.Or(found.Service.Role, config.App))
	}
	if found.Main != nil {
		spec.PID, spec.Stamp, spec.User = found.Main.PID, find.Stamp(found.Main), found.Main.User()
	}
	if found.Main == nil {
		spec.Warnings = append(spec.Warnings, p.warnOfDeaf(found.Service)...)
	}
	if t != nil {
		if err := p.planStop(&spec, found, t); err != nil {
			return spec, err
		}
	}
	if slices.Contains(p.Verb.Steps(), event.StartStep) {
		err = p.planStart(&spec, found, t)
	}
	return spec, err
}

func (p *planner) planStop(spec *engine.Spec, found find.Found, t *pinned.Target) (err error) {
	rules := rule(p.Finder, found, p.flags)
	t.Name, t.Rules, t.DrainFrom, t.TerminateFrom = spec.Name, rules.Rules, rules.DrainFrom, rules.TerminateFrom
	t.NoAttach, t.DrainOnly = p.Settings.NoAttach, p.Settings.DrainOnly
	t.Planned = func(pid int) bool { return p.members[pid] }
	if p.File != nil {
		t.Dir = filepath.Dir(p.File.Path)
	}
	spec.System, spec.Role, spec.Spared = t, string(rules.Role), rules.Spared()
	if p.Verb == event.VerbWatch {
		return nil
	}
	if services := p.ServicesOf(t.Main); len(services) > 1 {
		return fault.New("%s is matched by both service %s and service %s", t.Main, services[0].Name, services[1].Name).
			Try("narrow their selectors in %s", p.File.Path)
	}
	if err := refuseHarm(spec.Name, rules); err != nil {
		return err
	}
	if !p.Settings.DrainOnly {
		if t.Control, err = supervisor.Detect(p.Table, t.Main, spec.Spared); err != nil {
			return err
		}
		if t.Control == nil {
			t.Parent = cmp.Or(rules.Master, p.loopOver(t.Main))
		} else if p.flags.Terminate.Timeout == nil && (found.Service == nil || found.Service.Terminate.Timeout == nil) {
			t.Rules.Terminate.Timeout = new(max(*t.Rules.Terminate.Timeout, t.Control.KillsAfter))
		}
	}
	if p.Verb != event.VerbKill {
		drain, reason := t.PlanDrain()
		if t.Main.PID == 1 && drain.Skipped != "" {
			return fault.New("%s", drain.Skipped).Try("add a softstop library to the app, or run it under an init such as tini")
		}
		spec.Stages = append(spec.Stages, planned(report.Drain, drain, reason))
		spec.Warnings = append(spec.Warnings, rules.Warnings...)
	}
	if p.Verb != event.VerbKill && !p.Settings.DrainOnly {
		var reason string
		spec.Terminate, reason = t.PlanTerminate()
		spec.Stages = append(spec.Stages, planned(report.Terminate, spec.Terminate, reason))
	}
	if !p.Settings.DrainOnly {
		spec.Stages = append(spec.Stages, plannedKill(rules))
	}
	spec.Warnings = append(spec.Warnings, p.warnings(t)...)
	return nil
}

func planned(name report.Stage, stage engine.Stage, reason string) event.PlannedStage {
	if stage.Skipped != "" {
		return event.PlannedStage{Stage: name, Action: "none", Label: "none", Skipped: true, Reason: stage.Skipped}
	}
	text, label := stage.Describe()
	return event.PlannedStage{Stage: name, Action: text, Label: label, TimeoutMS: stage.Timeout.Milliseconds(), Reason: reason}
}

func plannedKill(r ruling) event.PlannedStage {
	stage := engine.Stage{Timeout: engine.KillTimeout, Actions: []engine.Action{{Text: "KILL", Label: "KILL"}}}
	switch {
	case r.Kill == config.KillNever:
		stage.Skipped = "it is never killed, as asked"
	case r.Spared():
		stage.Skipped = "a data store is never killed without --kill always"
	}
	return planned(report.Kill, stage, "")
}

// loopOver returns the shell loop that may start a process again, unless that is being stopped too.
func (p *planner) loopOver(main *proc.Process) *proc.Process {
	for _, up := range p.Ancestors(main) {
		if p.Protected(up) != "" || p.members[up.PID] || !up.Kind().Wraps() && up.Kind() != proc.Shell {
			break
		}
		if p.isLoop(up) {
			return up
		}
		if up.Kind() == proc.Shell {
			break
		}
	}
	return nil
}

// isLoop reads each shell's script once, however many targets run under it.
func (p *planner) isLoop(shell *proc.Process) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	loops, known := p.loops[shell]
	if !known {
		loops = pinned.Loops(shell)
		p.loops[shell] = loops
	}
	return loops
}
