package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// supervisedStartTimeout is for a target that is not in the file, and so has no ready timeout.
const supervisedStartTimeout = time.Minute

// addDependencies brings into a start what its services need.
func (p *planner) addDependencies() {
	for i := 0; i < len(p.found); i++ {
		for _, needed := range p.missingDependencies(p.found[i].Service) {
			p.found = append(p.found, find.Found{Service: needed})
		}
	}
}

// missingDependencies lists what a service needs on its own hosts, that neither runs nor is in the plan.
func (p *planner) missingDependencies(service *config.Service) (missing []*config.Service) {
	for _, name := range service.DependsOn {
		needed := p.File.Service(name)
		listed := slices.Contains(missing, needed) || slices.ContainsFunc(p.found, func(f find.Found) bool { return f.Service == needed })
		if !listed && p.MatchesOf(needed) == nil && slices.Equal(needed.Hosts, service.Hosts) {
			missing = append(missing, needed)
		}
	}
	return missing
}

// running returns the PID of a selector's first match, or 0.
func (p *planner) running(table *proc.Table, selector proc.Selector) (int, error) {
	finder := find.New(p.Backend, nil, p.Profiles)
	finder.Table = table
	matches, err := finder.Resolve(selector)
	if fault.IsNoMatch(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return matches[0].Mains[0].PID, nil
}

func (p *planner) planStart(spec *engine.Spec, found find.Found, t *pinned.System) error {
	if found.Service != nil {
		for _, needed := range p.missingDependencies(found.Service) {
			spec.Warnings = append(spec.Warnings, "it depends on "+needed.Name+", which is not running and is not being started")
		}
	}
	if t != nil && t.Control != nil && t.Control.Start != nil {
		p.planSupervisedStart(spec, found, t)
		return nil
	}
	if found.Service == nil {
		return fault.New("cannot restart %s: softstop does not know how to start it", found.Main).
			Try("add it to softstop.yaml with a start command, or use softstop stop")
	}
	if matches := p.MatchesOf(found.Service); t != nil && (len(matches) > 1 || len(matches) == 1 && len(matches[0].Mains) > 1) {
		return fault.New("cannot restart service %s: it is several targets, and its start command makes one", spec.Name).
			Try("give each its own service, or use stop and then start")
	}
	service := launch.Service{Service: found.Service, File: p.File, Find: p.running}
	if t != nil {
		service.User = new(t.Main.View().User)
		if t.Parent == nil {
			t.Main.Session() // while it can be read
			service.Replaces = t.Main
		}
	}
	if user := p.Selection.User; user != "" && found.Main == nil && found.Service.Selector.User == "" && !service.RunsAs(user) {
		return fault.New("service %s would not start as user %s", spec.Name, user).Try(find.UserNarrows)
	}
	text, label, timeout := service.Describe()
	stage := event.PlannedStage{Stage: event.StartStage, Action: text, Label: label, TimeoutMS: timeout.Milliseconds()}
	spec.Start = func(ctx context.Context) (int, event.Result) {
		result := service.Start(ctx)
		return result.PID, event.Result{Outcome: result.Outcome, Reason: result.Reason, Log: result.Log}
	}
	if p.Verb == event.VerbStart && found.Main != nil {
		stage.Action, stage.Label, stage.Reason = "check that it is ready", "check", "it is running already"
		if found.Service.Start == "" {
			spec.Start = func(context.Context) (int, event.Result) { return found.Main.PID, event.Result{Outcome: event.Running} }
		}
	} else if err := service.Check(); err != nil {
		return err
	}
	spec.Stages = append(spec.Stages, stage)
	return nil
}

// planSupervisedStart has the supervisor start the target, and waits until the file's checks pass or its ports are back.
func (p *planner) planSupervisedStart(spec *engine.Spec, found find.Found, t *pinned.System) {
	command, timeout := t.Control.Start, supervisedStartTimeout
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
	spec.Start = func(ctx context.Context) (int, event.Result) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := command.Run(limited, func(string) {}); err != nil {
			return 0, event.Result{Outcome: event.Failed, Reason: fmt.Sprintf("%s failed: %v", command, err)}
		}
		service.Ready.Timeout = timeout
		result := launch.Service{Service: &service, File: p.File, User: new(t.Main.View().User), Find: p.running}.Await(ctx)
		return result.PID, event.Result{Outcome: result.Outcome, Reason: result.Reason}
	}
}
