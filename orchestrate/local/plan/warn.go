package plan

import (
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
)

// warnings says what the operator may not expect of one target.
func (p *planner) warnings(t *pinned.Target) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	main := t.Main
	if t.Control != nil {
		warnings = append(warnings, t.Control.Warnings...)
		if t.Control.Wrapped && t.Control.Stop != nil {
			warn("%s follows once it has gone", t.Control.Stop)
		} else if after := t.Control.KillsAfter; after > 0 && after < *t.Rules.Terminate.Timeout && p.Verb != event.VerbKill {
			if stage, _ := t.PlanTerminate(); stage.Actions[0].Signal == 0 {
				warn("the supervisor kills it after %s of the terminate stage; what needs longer belongs in a drain", after)
			}
		}
	}
	if t.Parent != nil {
		warn("%s may start it again; select that to stop it for good", pinned.DescribeParent(t.Parent))
	}
	if t.Wrapper != nil {
		warn("it runs under %s, which gets TERM only if it outlives it", t.Wrapper.Main)
	}
	if main.Kind().Hosts() {
		if under := p.under(main); len(under) > 0 {
			warn("softstop does not signal what runs under it: %s", proc.List(under))
		}
	}
	if p.Verb == event.VerbKill {
		return warnings
	}
	if !main.Handles(proc.TERM) && time.Since(main.Stat().Started) > 300*time.Millisecond && main.IsJava() && main.Handles(proc.USR2) {
		warn("this JVM does not catch TERM (-Xrs), so TERM will run no shutdown hooks")
	}
	if main.Ignores(proc.TERM) && !t.Rules.Terminate.Decided() {
		warn("it ignores TERM")
	}
	if main.Stat().Suspended {
		warn("it is suspended, and gets CONT after its signal")
	}
	if t.Rules.Drain.Until == config.Idle && t.Rules.Idle == nil {
		warn("its drain waits until idle, but no idle pattern is set, so it will take its whole time")
	}
	return warnings
}

// warnOfDeaf names what would be a stopped service's process, had it not closed its port or yet to open it.
func (p *planner) warnOfDeaf(service *config.Service) (warnings []string) {
	selector := service.Selector
	if selector.Port = (proc.Port{}); selector == service.Selector || selector == (proc.Selector{User: selector.User}) {
		return nil
	}
	matches, _ := p.Resolve(selector)
	var deaf []*proc.Process
	for _, match := range matches {
		for _, main := range match.Mains {
			if listeners, known := p.Network.Listeners([]*proc.Process{main}); known && len(listeners) == 0 && p.ServiceOf(main) == nil {
				deaf = append(deaf, main)
			}
		}
	}
	if deaf == nil {
		return nil
	}
	return []string{fmt.Sprintf("its selectors fit %s but for %s; that may be a copy that is starting or still draining", proc.List(deaf), service.Selector.Port)}
}

// under lists what runs under a shell or supervisor, looking through shells and wrappers.
func (p *planner) under(host *proc.Process) (list []*proc.Process) {
	for _, child := range p.ChildrenOf(host) {
		if list = append(list, child); child.Kind() != proc.Ordinary {
			list = append(list, p.under(child)...)
		}
	}
	return list
}

// warnOfOthers warns of what is not in the plan and will feel it.
func (p *planner) warnOfOthers(specs []engine.Spec, choices []find.Choice) {
	if !p.acts() {
		return
	}
	systems := slices.DeleteFunc(slices.Clone(p.plan.Pinned), func(t *pinned.Target) bool { return t == nil })
	clients := pinned.LocalClients(p.Network, systems)
	for i, t := range p.plan.Pinned {
		if t == nil {
			continue
		}
		var others []*proc.Process
		for _, pid := range clients[t] {
			if !p.members[pid] {
				others = append(others, p.Get(pid))
			}
		}
		if len(others) > 0 {
			specs[i].Warnings = append(specs[i].Warnings, "connected to it and not being stopped: "+proc.List(others))
		}
		for _, dependant := range p.runningDependants(specs[i].Service) {
			specs[i].Warnings = append(specs[i].Warnings, dependant+" depends on it and is not being stopped")
		}
	}
	for _, c := range choices {
		if pid := c.Selector.PID; pid != 0 && c.Stamp == 0 && c.Matches != nil && p.IsPort(pid) {
			text := fmt.Sprintf("%d is taken as the PID of %s, but it is also a listening port; write :%d for that", pid, c.Matches[0].Root.Name(), pid)
			if at := slices.IndexFunc(specs, func(s engine.Spec) bool { return s.PID == pid }); at >= 0 {
				specs[at].Warnings = append(specs[at].Warnings, text)
			} else {
				p.plan.Warnings = append(p.plan.Warnings, text)
			}
		}
	}
}

func (p *planner) runningDependants(name string) (names []string) {
	if name == "" {
		return nil
	}
	for _, service := range p.File.Services {
		matches := p.MatchesOf(service)
		if slices.Contains(service.DependsOn, name) && len(matches) > 0 && !p.members[matches[0].Mains[0].PID] {
			names = append(names, service.Name)
		}
	}
	return names
}
