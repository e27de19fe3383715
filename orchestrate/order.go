package orchestrate

import (
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
)

// Arrange makes a plan of targets from one host or many. It works out who waits for whom, sorts the targets in that
// order and numbers them. from[i] is the index in targets of the plan's target i.
//
// The file's depends_on decides between two of its services. Elsewhere proxies stop before apps, and apps before
// stores, unless that goes against the file.
func Arrange(verb event.Verb, targets []event.Target, file *config.File, parallel int) (plan event.Plan, from []int) {
	g := make(graph, len(targets))
	if verb == event.VerbWatch {
		parallel = 0
	} else {
		g.declare(targets, file)
		if verb != event.VerbKill && verb != event.VerbStart {
			g.infer(targets)
		}
	}
	from = g.sorted()
	if verb == event.VerbStart {
		from = g.reversed().sorted()
	}
	ids := make([]event.ID, len(targets))
	for at, i := range from {
		ids[i] = event.ID(at + 1)
	}
	plan = event.Plan{Verb: verb, Parallel: parallel, Targets: make([]event.Target, len(targets))}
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

// graph lists for each target those that stop before it.
type graph [][]edge

type edge struct {
	first  int
	reason string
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

func (g graph) infer(targets []event.Target) {
	byRole := map[config.Role][]int{}
	for i, target := range targets {
		byRole[config.Role(target.Role)] = append(byRole[config.Role(target.Role)], i)
	}
	for _, rule := range []struct {
		first, then config.Role
		reason      string
	}{
		{config.Proxy, config.App, "proxies stop before apps"},
		{config.App, config.Store, "apps stop before stores"},
		{config.Proxy, config.Store, "proxies stop before stores"},
	} {
		for _, first := range byRole[rule.first] {
			if len(byRole[rule.then]) == 0 {
				break
			}
			earlier := g.closure(first)
			for _, then := range byRole[rule.then] {
				declared := targets[first].Service != "" && targets[then].Service != ""
				if !declared && !earlier[then] {
					g[then] = append(g[then], edge{first, rule.reason})
				}
			}
		}
	}
}

// closure returns all that stop before a target, directly or not.
func (g graph) closure(i int) map[int]bool {
	seen := map[int]bool{}
	for queue := []int{i}; len(queue) > 0; queue = queue[1:] {
		for _, e := range g[queue[0]] {
			if !seen[e.first] {
				seen[e.first] = true
				queue = append(queue, e.first)
			}
		}
	}
	return seen
}

func (g graph) reversed() graph {
	r := make(graph, len(g))
	for i, edges := range g {
		for _, e := range edges {
			r[e.first] = append(r[e.first], edge{first: i})
		}
	}
	return r
}

// sorted keeps the given order where the edges allow.
func (g graph) sorted() (order []int) {
	seen := make([]bool, len(g))
	var visit func(int)
	visit = func(i int) {
		if !seen[i] {
			seen[i] = true
			for _, e := range g[i] {
				visit(e.first)
			}
			order = append(order, i)
		}
	}
	for i := range g {
		visit(i)
	}
	return order
}

// LongestMS is how long a step takes if each of its stages runs to its deadline.
func LongestMS(target event.Target, step event.Step) (ms int64) {
	for _, stage := range target.Stages {
		ofStep := (stage.Stage == event.StartStage) == (step == event.StartStep)
		if ofStep && !stage.Skipped {
			ms += stage.TimeoutMS
		}
	}
	return ms
}

// TotalMS is how long a plan takes, given the time of each step.
func TotalMS(plan event.Plan, takes func(event.Target, event.Step) int64) int64 {
	return rehearse(plan, func(target event.Target, step event.Step, _ int64) int64 { return takes(target, step) })
}

// Rounds groups a plan's targets by when they would begin, if every step took the same time.
func Rounds(plan event.Plan) (rounds [][]event.Target) {
	last := int64(-1)
	rehearse(plan, func(target event.Target, step event.Step, now int64) int64 {
		if step != plan.Verb.Steps()[0] {
			return 1
		}
		if now != last {
			rounds, last = append(rounds, nil), now
		}
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], target)
		return 1
	})
	for _, round := range rounds {
		slices.SortFunc(round, func(a, b event.Target) int { return int(a.ID - b.ID) })
	}
	return rounds
}

// rehearse plays a plan through the scheduler and returns when it ends. begin says how long each step takes.
func rehearse(plan event.Plan, begin func(target event.Target, step event.Step, now int64) int64) (now int64) {
	type ending struct {
		stepKey
		at int64
	}
	var running []ending // the last to end comes first
	s := newSchedule(plan, func(c event.Command) {
		end := ending{stepKey{c.ID, c.Step}, now + begin(plan.Targets[c.ID-1], c.Step, now)}
		at := len(running)
		for at > 0 && running[at-1].at < end.at {
			at--
		}
		running = slices.Insert(running, at, end)
	})
	for s.open(); len(running) > 0; {
		next := running[len(running)-1]
		now, running = next.at, running[:len(running)-1]
		s.finish(next.id, event.Result{Step: next.step, Outcome: event.Stopped})
	}
	return now
}
