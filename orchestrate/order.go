package orchestrate

import (
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
)

// Arrange makes a plan of targets from one host or many. It works out who waits for whom, sorts the targets in that
// order and numbers them. from[i] is the index in targets of the plan's target i.
//
// The file's depends_on comes first, then live connections, and then roles: proxies stop before apps, and apps before
// stores. A later rule gives way to an earlier one. A roll goes the other way, as a start does.
func Arrange(verb event.Verb, targets []event.Target, file *config.File, settings Settings) (plan event.Plan, from []int) {
	plan = event.Plan{Verb: verb, Targets: make([]event.Target, len(targets))}
	g := make(graph, len(targets))
	if verb != event.VerbWatch {
		plan.Parallel, plan.KeepGoing = settings.Parallel, settings.KeepGoing
		if settings.Delay != nil {
			plan.DelayMS = settings.Delay.Milliseconds()
		}
		plan.Roll = verb == event.VerbRestart && settings.Parallel > 0
		g.declare(targets, file)
	}
	if verb == event.VerbStop || verb == event.VerbRestart {
		g.connect(targets, plan.Roll)
		g.infer(targets, plan.Roll)
	}
	preferred := make([]int, len(targets))
	for i := range preferred {
		preferred[i] = i
	}
	switch {
	case plan.Roll:
		// What is down already comes back before its twin goes down.
		slices.SortStableFunc(preferred, func(a, b int) int { return min(targets[a].PID, 1) - min(targets[b].PID, 1) })
		g = g.reversed()
		from = g.sorted(preferred)
	case verb == event.VerbStart:
		from = g.reversed().sorted(preferred)
	default:
		from = g.sorted(preferred)
	}
	ids := make([]event.ID, len(targets))
	for at, i := range from {
		ids[i] = event.ID(at + 1)
	}
	for at, i := range from {
		target := targets[i]
		target.ID, target.WaitsFor = ids[i], []event.Wait{}
		for _, e := range g[i] {
			target.WaitsFor = append(target.WaitsFor, event.Wait{ID: ids[e.first], Name: targets[e.first].Name, Reason: e.reason})
		}
		plan.Targets[at] = target
	}
	plan.WorstMS = TotalMS(plan, LongestMS)
	return plan, from
}

func (g graph) declare(targets []event.Target, file *config.File) {
	if file == nil {
		return
	}
	byService, needs := map[string][]int{}, map[string][]string{}
	for i, target := range targets {
		byService[target.Service] = append(byService[target.Service], i)
	}
	for _, service := range file.Services {
		needs[service.Name] = service.DependsOn
	}
	for i, target := range targets {
		// The order holds through a service that is not in the plan.
		seen := map[string]bool{}
		for queue := slices.Clone(needs[target.Service]); len(queue) > 0; queue = queue[1:] {
			name := queue[0]
			if seen[name] {
				continue
			}
			seen[name] = true
			for _, later := range byService[name] {
				g[later] = append(g[later], edge{i, target.Service + " depends on " + name})
			}
			if byService[name] == nil {
				queue = append(queue, needs[name]...)
			}
		}
	}
}

// connect puts each client before its server, unless that goes against the file or is part of a cycle.
func (g graph) connect(targets []event.Target, roll bool) {
	type place struct {
		host string
		pid  int
	}
	at := make(map[place]int, len(targets))
	for i, target := range targets {
		at[place{target.Host, target.PID}] = i
	}
	// Every connection is tried before any is kept, so that none in a cycle wins by coming first.
	tried := make(graph, len(g))
	for server, target := range targets {
		tried[server] = slices.Clone(g[server])
		for _, pid := range target.Clients {
			client, planned := at[place{target.Host, pid}]
			if planned && !g.closure(server)[client] && !g.closure(client)[server] {
				tried[server] = append(tried[server], edge{client, because("clients", "servers", roll)})
			}
		}
	}
	for server := range g {
		for _, e := range tried[server][len(g[server]):] {
			if !tried.closure(e.first)[server] {
				g[server] = append(g[server], e)
			}
		}
	}
}

func (g graph) infer(targets []event.Target, roll bool) {
	byRole := map[config.Role][]int{}
	for i, target := range targets {
		byRole[config.Role(target.Role)] = append(byRole[config.Role(target.Role)], i)
	}
	for _, rule := range []struct {
		first, then config.Role
		reason      string
	}{
		{config.Proxy, config.App, because("proxies", "apps", roll)},
		{config.App, config.Store, because("apps", "stores", roll)},
		{config.Proxy, config.Store, because("proxies", "stores", roll)},
	} {
		for _, first := range byRole[rule.first] {
			if len(byRole[rule.then]) == 0 {
				break
			}
			earlier := g.closure(first)
			for _, then := range byRole[rule.then] {
				declared := targets[first].Service != "" && targets[then].Service != ""
				connected := slices.Contains(targets[then].Clients, targets[first].PID) && g.has(first, then)
				if !declared && !connected && !earlier[then] {
					g[then] = append(g[then], edge{first, rule.reason})
				}
			}
		}
	}
}

func because(first, then string, roll bool) string {
	if roll {
		return then + " restart before " + first
	}
	return first + " stop before " + then
}
