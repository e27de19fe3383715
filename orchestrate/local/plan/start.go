package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// addDependencies brings into a start what its services need.
func (p *planner) addDependencies() {
	for i := 0; i < len(p.found); i++ {
		for _, needed := range p.missingDependencies(p.found[i].Service) {
			p.found = append(p.found, find.Found{Service: needed})
		}
	}
}

// missingDependencies lists what a service needs on its own hosts, that is known not to run and is not in the plan.
func (p *planner) missingDependencies(service *config.Service) (missing []*config.Service) {
	for _, name := range service.DependsOn {
		needed := p.File.Service(name)
		listed := slices.Contains(missing, needed) || slices.ContainsFunc(p.found, func(f find.Found) bool { return f.Service == needed })
		stopped := p.MatchesOf(needed) == nil && p.Unknown(needed) == nil
		if !listed && stopped && slices.Equal(needed.Hosts, service.Hosts) {
			missing = append(missing, needed)
		}
	}
	return missing
}

// finderOn looks again, through a later table.
func (p *planner) finderOn(table *proc.Table, file *config.File) *find.Finder {
	finder := find.New(p.Backend, file, p.Profiles)
	finder.Table = table
	return finder
}

// firstMatch returns the PID of the first main process, or 0 if nothing matches.
func firstMatch(matches []find.Match, err error) (int, error) {
	if fault.IsNoMatch(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return matches[0].Mains[0].PID, nil
}

// launcher returns the start of a service of the file.
func (p *planner) launcher(service *config.Service) launch.Service {
	return launch.Service{
		Service: service, File: p.File,
		Find:     func(table *proc.Table, _ proc.Selector) (int, error) { return p.running(table, p.SelectorOf(service)) },
		Identify: func(table *proc.Table) (int, error) { return firstMatch(p.finderOn(table, p.File).Identify(service)) },
	}
}

func (p *planner) warnOfDependencies(service *config.Service) (warnings []string) {
	for _, needed := range p.missingDependencies(service) {
		warnings = append(warnings, "it depends on "+needed.Name+", which is not running and is not being started")
	}
	for _, name := range service.DependsOn {
		if err := p.Unknown(p.File.Service(name)); err != nil {
			warnings = append(warnings, fmt.Sprintf("it depends on %s, whose state is unknown: %v", name, err))
		}
	}
	return warnings
}

func (p *planner) planStart(spec *engine.Spec, found find.Found, t *pinned.System) (err error) {
	if found.Service != nil {
		spec.Warnings = append(spec.Warnings, p.warnOfDependencies(found.Service)...)
	}
	if startsBySupervisor(found, t) {
		p.planSupervisedStart(spec, found, t)
		return p.planChecks(spec, found, launch.Service{Service: found.Service, File: p.File})
	}
	var service launch.Service
	if found.Service != nil && (found.Service.Start != "" || t == nil) {
		service, err = p.startFromFile(found, t)
	} else {
		service, err = p.startAgain(found, t)
	}
	if err != nil {
		return err
	}
	service.UpdateEnv = p.Settings.UpdateEnv
	described := service.Describe()
	stage := event.PlannedStage{
		Stage: event.StartStage, Action: described.Text, Label: described.Label, Reason: described.Reason, TimeoutMS: described.Timeout.Milliseconds(),
	}
	spec.Start = func(ctx context.Context, say func(string)) (int, event.Result) {
		p.plan.noting.Wait()
		service.Say = say
		result := service.Start(ctx)
		return result.PID, event.Result{Outcome: result.Outcome, Reason: result.Reason, Log: result.Log}
	}
	if p.Verb == event.VerbStart && found.Main != nil {
		stage.Action, stage.Label, stage.Reason = "check that it is ready", "check", "it is running already"
		if found.Service.Start == "" {
			spec.Start = func(context.Context, func(string)) (int, event.Result) {
				return found.Main.PID, event.Result{Outcome: event.Running}
			}
		}
	} else {
		if err := service.Check(); err != nil {
			return err
		}
		if err := p.planChecks(spec, found, service); err != nil {
			return err
		}
		spec.StartsAs = described.User
		spec.Warnings = append(spec.Warnings, described.Warnings...)
	}
	spec.Stages = append(spec.Stages, stage)
	return nil
}

// startsBySupervisor leaves a server under a launcher to the file's command, if there is one.
func startsBySupervisor(found find.Found, t *pinned.System) bool {
	if t == nil || t.Control == nil || t.Control.Start == nil {
		return false
	}
	return t.Control.Launcher == nil || found.Service == nil || found.Service.Start == ""
}

func (p *planner) startFromFile(found find.Found, t *pinned.System) (launch.Service, error) {
	service := p.launcher(found.Service)
	if t != nil {
		if p.isSeveral(found.Service) {
			return service, fault.New("cannot restart service %s: it is several targets, and its start command makes one", found.Name()).
				Try("give each its own service, or use stop and then start")
		}
		listeners, _ := p.Network.Listeners(t.Members())
		service.Old, service.Respawns = launch.ReadOriginal(t.Main, listeners), t.Parent != nil
	}
	if user := p.Selection.User; user != "" && found.Main == nil && found.Service.Selector.User == "" && !service.RunsAs(user) {
		return service, fault.New("service %s would not start as user %s", found.Name(), user).Try(find.UserNarrows)
	}
	return service, nil
}

func (p *planner) isSeveral(service *config.Service) bool {
	matches := p.MatchesOf(service)
	return len(matches) > 1 || len(matches) == 1 && len(matches[0].Mains) > 1
}

// startAgain is for a target that has no start command. A selected wrapper is what is launched again.
func (p *planner) startAgain(found find.Found, t *pinned.System) (service launch.Service, err error) {
	refuse := func(why string) *fault.Error { return fault.New("cannot restart %s: %s", found.Main, why) }
	top := cmp.Or(found.Wrapper, found.Main)
	switch {
	case found.Service != nil && p.isSeveral(found.Service):
		return launch.Service{}, refuse("service " + found.Name() + " is several targets, and has no start command").Try("give each its own service")
	case t.Parent != nil:
		return launch.Service{}, refuse(t.Parent.String()+" would start another beside the new one").
			Try("softstop stop lets it do so; or restart %d instead", t.Parent.Main.PID)
	case t.Control != nil:
		return launch.Service{}, refuse("it belongs to " + t.Control.Name).Try("use softstop stop, and start it through that")
	case slices.ContainsFunc(p.found, func(other find.Found) bool { return other.Main != found.Main && p.runsUnder(other.Main, top) }):
		return launch.Service{}, refuse("other targets run under " + top.String() + " too").
			Try("restart each server by its PID or port, or give them start commands in softstop.yaml")
	}
	listeners, _ := p.Network.Listeners(t.Members())
	old := launch.ReadOriginal(top, listeners)
	if found.Service == nil {
		service, err = launch.Again(found.Name(), old, p.WithDescendants(top), p.selectedPort(listeners))
	} else {
		service = p.launcher(found.Service)
		service.Old = old
		service, err = service.AsLaunched(p.WithDescendants(top))
	}
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.plan.services = append(p.plan.services, service)
	}
	return service, err
}

func (p *planner) runsUnder(process, top *proc.Process) bool {
	return process != nil && slices.Contains(p.Ancestors(process), top)
}

// selectedPort returns the port among a target's listeners that the operator has named, if any.
func (p *planner) selectedPort(listeners []proc.Socket) proc.Port {
	for _, word := range p.Selection.Words {
		selector, _ := proc.ParseSelector(word)
		if slices.ContainsFunc(listeners, func(s proc.Socket) bool { return s.Path == "" && s.Port() == selector.Port }) {
			return selector.Port
		}
	}
	return proc.Port{}
}

// planSupervisedStart has the supervisor start the target, and waits until the file's checks pass or its ports are back.
func (p *planner) planSupervisedStart(spec *engine.Spec, found find.Found, t *pinned.System) {
	command, timeout := t.Control.Start, launch.DefaultTimeout
	selector := proc.Selector{Name: t.Main.Name()}
	if ports := t.Traffic.Ports(); len(ports) > 0 {
		selector.Name = ""
		selector.Port, _ = proc.ParsePort(ports[0])
	}
	service := config.Service{Name: spec.Name, Selector: selector}
	if found.Service != nil {
		service, timeout = *found.Service, found.Service.Ready.Timeout
	}
	spec.Stages = append(spec.Stages, event.PlannedStage{
		Stage: event.StartStage, Action: command.String(), Label: command.String(), TimeoutMS: timeout.Milliseconds(), Reason: t.Control.Name,
	})
	spec.StartsAs = t.Main.User()
	spec.Start = func(ctx context.Context, _ func(string)) (int, event.Result) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := t.Control.RunStart(limited); err != nil {
			return 0, event.Result{Outcome: event.Failed, Reason: fmt.Sprintf("%s failed: %v", command, err)}
		}
		service.Ready.Timeout = timeout
		result := launch.Service{Service: &service, File: p.File, Find: p.running}.Await(ctx)
		return result.PID, event.Result{Outcome: result.Outcome, Reason: result.Reason}
	}
}

func (p *planner) running(table *proc.Table, selector proc.Selector) (int, error) {
	return firstMatch(p.finderOn(table, nil).Resolve(selector))
}
