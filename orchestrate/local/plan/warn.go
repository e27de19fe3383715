package plan

import (
	"fmt"
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
)

// warnOfRelatives speaks of the processes above and under a target that are no part of it.
func (p *planner) warnOfRelatives(t *pinned.System) (warnings []string) {
	if t.Parent != nil {
		warnings = append(warnings, t.Parent.String()+" may start it again; select that to stop it for good")
	}
	if t.Wrapper != nil && t.Wrapper.Forwards {
		warnings = append(warnings, fmt.Sprintf("its TERM goes to %s, whose trap passes it on", t.Wrapper.Main))
	} else if t.Wrapper != nil {
		warnings = append(warnings, fmt.Sprintf("it runs under %s, which gets TERM only if it outlives it", t.Wrapper.Main))
	}
	if t.Main.Kind().Hosts() {
		if under := p.under(t.Main); len(under) > 0 {
			warnings = append(warnings, "softstop does not signal what runs under it: "+proc.List(under))
		}
	}
	return warnings
}

// warnOfClosedPort names what would be a stopped service's process, had it not closed its port or yet to open it.
func (p *planner) warnOfClosedPort(service *config.Service) (warnings []string) {
	selector := service.Selector
	selector.Port = (proc.Port{})
	if selector == service.Selector || selector == (proc.Selector{User: selector.User}) {
		return nil
	}
	matches, _ := p.Resolve(selector)
	var closed []*proc.Process
	for _, match := range matches {
		for _, main := range match.Mains {
			if listeners, known := p.Network.Listeners([]*proc.Process{main}); known && len(listeners) == 0 && p.ServiceOf(main) == nil {
				closed = append(closed, main)
			}
		}
	}
	if closed == nil {
		return nil
	}
	return []string{fmt.Sprintf("its selectors fit %s but for %s; that may be a copy that is starting or still draining", proc.List(closed), service.Selector.Port)}
}

// under lists what runs under a shell or supervisor, looking through shells and wrappers.
func (p *planner) under(host *proc.Process) (list []*proc.Process) {
	for _, child := range p.ChildrenOf(host) {
		list = append(list, child)
		if child.Kind() != proc.Ordinary {
			list = append(list, p.under(child)...)
		}
	}
	return list
}

// warnOfOthers warns of what is not in the plan and will feel it.
func (p *planner) warnOfOthers(specs []engine.Spec, clients [][]int, choices []find.Choice) {
	if !p.acts() {
		return
	}
	for i, t := range p.plan.Pinned {
		if t == nil {
			continue
		}
		isStore := specs[i].Role == string(config.Store)
		if p.Verb == event.VerbRestart && isStore {
			specs[i].Warnings = append(specs[i].Warnings, "it is a data store: whatever uses it loses its connections, and waits until it has saved and loaded its data")
		}
		// Clients that are held across a restart are served afterwards, and are meant to keep running.
		if isStore || t.Policy().Hold == 0 {
			specs[i].Warnings = append(specs[i].Warnings, p.warnOfUsers(specs[i].Service, clients[i])...)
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

// warnOfUsers names a target's clients and dependants that the plan leaves running.
func (p *planner) warnOfUsers(service string, clients []int) (warnings []string) {
	var others []*proc.Process
	for _, pid := range clients {
		if p.members[pid] {
			continue
		}
		if client := p.MasterOf(p.Get(pid)); !slices.Contains(others, client) {
			others = append(others, client)
		}
	}
	if len(others) > 0 {
		warnings = append(warnings, "connected to it and not being stopped: "+p.Namer().List(others))
	}
	for _, dependant := range p.runningDependants(service) {
		warnings = append(warnings, dependant+" depends on it and is not being stopped")
	}
	return warnings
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
