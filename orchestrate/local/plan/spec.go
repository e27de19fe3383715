package plan

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// spec says what will be done to one target. t is nil where there is nothing to stop.
func (p *planner) spec(found find.Found, t *pinned.System) (spec engine.Spec, err error) {
	spec.Target = event.Target{Name: found.Name(), Role: string(config.App), Stages: []event.PlannedStage{}, Warnings: []string{}}
	if found.Service != nil {
		spec.Service, spec.Role = found.Service.Name, string(cmp.Or(found.Service.Role, config.App))
	}
	if found.Main != nil {
		spec.PID, spec.Stamp, spec.User = found.Main.PID, find.Stamp(found.Main), found.Main.User()
	}
	if found.Main == nil {
		spec.Warnings = append(spec.Warnings, p.warnOfClosedPort(found.Service)...)
	}
	spec.Warnings = append(spec.Warnings, p.warnOfIdentity(found)...)
	if t != nil {
		if err := p.planStop(&spec, found, t); err != nil {
			return spec, err
		}
		p.keepTrack(found, t)
	}
	if slices.Contains(p.Verb.Steps(), event.StartStep) {
		err = p.planStart(&spec, found, t)
		p.planRejoin(&spec, found, t)
	}
	if t != nil && spec.Start != nil {
		restFirst(&spec, t.Policy().Rest)
	}
	return spec, err
}

func restFirst(spec *engine.Spec, rest time.Duration) {
	start := spec.Start
	spec.Start = func(ctx context.Context, say func(string)) (int, event.Result) {
		time.Sleep(rest)
		return start(ctx, say)
	}
}

func (p *planner) planStop(spec *engine.Spec, found find.Found, t *pinned.System) (err error) {
	t.Name = spec.Name
	t.Planned = func(pid int) bool { return p.members[pid] }
	if p.File != nil {
		t.Dir = filepath.Dir(p.File.Path)
	}
	if services := p.ServicesOf(t.Main); len(services) > 1 && p.acts() {
		return fault.New("%s is matched by both service %s and service %s", t.Main, services[0].Name, services[1].Name).
			Try("narrow their selectors in %s", p.File.Path)
	}
	facts, master := gather(p.Finder, found, p.Verb, p.flags)
	if p.acts() {
		if err := p.addSupervisor(t, &facts, master); err != nil {
			return err
		}
	}
	facts.Pause, facts.Rolling = pauseOf(t), p.Settings.Parallel > 0
	decided := t.Wire(spec, facts, len(p.found))
	spec.Role, spec.Spared, spec.Stages = string(decided.Role), decided.Spared != "", decided.Planned()
	spec.Warnings = append(spec.Warnings, decided.Warnings...)
	if p.acts() {
		spec.Warnings = append(spec.Warnings, p.warnOfRelatives(t)...)
	}
	return decided.Refusal
}

// addSupervisor finds who would start a target again: its supervisor, its master or a shell loop.
func (p *planner) addSupervisor(t *pinned.System, facts *policy.Facts, master *proc.Process) error {
	control, err := supervisor.Detect(p.Table, t.Main, policy.Spares(*facts))
	if control != nil && control.Launcher != nil && master != nil {
		control = nil // a master is no launcher, even with one worker
	}
	if control != nil {
		t.Unit = control.Unit
	}
	switch {
	case p.Settings.DrainOnly:
		// Nothing is stopped, but a drain too can start systemd's timeout.
	case err != nil:
		return err
	case control == nil:
		t.Parent = p.parentOver(t.Main, master)
	default:
		t.Control, facts.Supervisor = control, supervisorFacts(control, len(t.Members()) > 1)
	}
	return nil
}
