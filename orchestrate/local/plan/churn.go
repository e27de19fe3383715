package plan

import (
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
)

// Among many targets, some exit between the scan and their pinning. A fresh plan would meet the same, so the plan in
// hand is mended. What cannot be mended gives proc.ErrChanged, and is planned again.

// addOrphans makes targets of the selected processes that were to be part of a tree, and have lost their parent.
func (p *planner) addOrphans(choices []find.Choice) error {
	tops := map[int]bool{}
	for _, found := range p.found {
		for _, top := range []*proc.Process{found.Main, found.Wrapper} {
			if top != nil {
				tops[top.PID] = true
			}
		}
	}
	now := proc.NewTable(p.Backend)
	isTop := func(up *proc.Process) bool { return tops[up.PID] }
	var orphans []*proc.Process
	services := map[*proc.Process]*config.Service{}
	for _, c := range choices {
		for _, selected := range c.Processes() {
			if _, listed := services[selected]; listed || p.members[selected.PID] || isTop(selected) {
				continue
			}
			if again := now.Get(selected.PID); again.Running() && !slices.ContainsFunc(now.Ancestors(again), isTop) {
				orphans, services[selected] = append(orphans, selected), c.Service
			}
		}
	}
	// One under another is taken in by that one's tree, or else by the next call.
	roots, _ := p.ByTree(orphans)
	for _, orphan := range roots {
		if p.Verb == event.VerbRestart || orphan.Kind().Wraps() {
			return proc.ErrChanged
		}
		p.found = append(p.found, find.Found{Main: orphan, Service: services[orphan]})
	}
	return nil
}

// dropExited takes out the targets that could not be pinned. A service that is left with none stays in the plan as not
// running, except under restart --if-running.
func (p *planner) dropExited(choices []find.Choice) error {
	isPinned := func(selected *proc.Process) bool { return p.members[selected.PID] }
	for _, c := range choices {
		if c.Service == nil && !p.IfRunning && !slices.ContainsFunc(c.Processes(), isPinned) {
			return proc.ErrChanged
		}
	}
	listed := map[*config.Service]bool{}
	for i, found := range p.found {
		listed[found.Service] = listed[found.Service] || p.plan.Pinned[i] != nil
	}
	var kept []find.Found
	var targets []*pinned.System
	for i, found := range p.found {
		if p.plan.Pinned[i] == nil {
			if found.Service == nil || listed[found.Service] || p.Verb == event.VerbRestart && p.IfRunning {
				continue
			}
			found.Main, listed[found.Service] = nil, true
		}
		kept, targets = append(kept, found), append(targets, p.plan.Pinned[i])
	}
	p.found, p.plan.Pinned = kept, targets
	return nil
}
