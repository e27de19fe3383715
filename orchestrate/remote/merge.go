package remote

import (
	"context"
	"slices"
	"sync"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/fault"
)

// merged is the jobs of several hosts as one. It decides nothing: it renumbers what passes through it.
type merged struct {
	plan  event.Plan
	parts []*part
	// homes[i] is where the plan's target i is.
	homes []home
}

type part struct {
	orchestrate.Job
	host string
	// ids[i] is the plan's ID for the host's target i.
	ids []event.ID
}

type home struct {
	*part
	id event.ID
}

func merge(q orchestrate.Request, file *config.File, parts []*part) *merged {
	var targets []event.Target
	var homes []home
	var warnings []string
	for _, p := range parts {
		plan := p.Plan()
		p.ids = make([]event.ID, len(plan.Targets))
		for _, target := range plan.Targets {
			target.Host = p.host
			targets = append(targets, target)
			homes = append(homes, home{p, target.ID})
		}
		for _, warning := range plan.Warnings {
			warnings = append(warnings, onHost(p.host, warning))
		}
	}
	plan, from := orchestrate.Arrange(q.Verb, targets, file, q.Settings)
	plan.Warnings = warnings
	m := &merged{plan: plan, parts: parts}
	for at, i := range from {
		m.homes = append(m.homes, homes[i])
		homes[i].ids[homes[i].id-1] = event.ID(at + 1)
	}
	return m
}

func (m *merged) Plan() event.Plan { return m.plan }

// Start claims on this machine last, because only another host's job can be withdrawn once it is started.
func (m *merged) Start(emit func(event.Event)) error {
	start := func(p *part) error {
		return p.Start(func(e event.Event) {
			e.Host = p.host
			if e.ID != 0 {
				e.ID = p.ids[e.ID-1]
			}
			emit(e)
		})
	}
	var hosts []string
	for _, p := range m.parts {
		hosts = append(hosts, p.host)
	}
	err := together(hosts, func(i int) error {
		if hosts[i] == here {
			return nil
		}
		return start(m.parts[i])
	})
	if i := slices.Index(hosts, here); i >= 0 && err == nil {
		return start(m.parts[i])
	}
	return err
}

func (m *merged) Send(c event.Command) {
	if c.ID == 0 {
		for _, p := range m.parts {
			p.Send(c)
		}
		return
	}
	if c.ID < 0 || int(c.ID) > len(m.homes) {
		return
	}
	// The scheduler halts on an unknown outcome, but a host can be lost before anything has begun on it.
	beginsTarget := c.Op == event.Begin && c.Step == m.plan.Verb.Steps()[0]
	if beginsTarget && m.plan.Verb != event.VerbWatch {
		for _, p := range m.parts {
			if far, ok := p.Job.(*farJob); ok && far.lost.Load() {
				c.Op, c.Reason = event.Skip, "the roll was halted, because the link to "+p.host+" was lost"
			}
		}
	}
	to := m.homes[c.ID-1]
	c.ID = to.id
	to.Send(c)
}

func (m *merged) Close() { closeAll(m.parts) }

func closeAll(parts []*part) {
	var all sync.WaitGroup
	for _, p := range parts {
		if p != nil {
			all.Go(p.Close)
		}
	}
	all.Wait()
}

// warnOfDependants adds what no host can see for itself: a service elsewhere that needs a target, and is not in the
// plan. No link is opened for a warning's sake, so one on a host outside the plan is taken to run.
func (f *Fleet) warnOfDependants(ctx context.Context, m *merged) {
	if f.file == nil || m.plan.Verb == event.VerbStart || m.plan.Verb == event.VerbWatch {
		return
	}
	for _, dependant := range f.file.Services {
		hosts := dependant.Hosts
		if len(hosts) == 0 {
			hosts = []string{here}
		}
		for _, host := range hosts {
			if slices.ContainsFunc(m.plan.Targets, func(t event.Target) bool { return t.Host == host && t.Service == dependant.Name }) {
				continue
			}
			runs := sync.OnceValue(func() bool { return f.mayRun(ctx, m, host, dependant.Name) })
			for i, t := range m.plan.Targets {
				if t.PID == 0 || t.Host == host || !slices.Contains(dependant.DependsOn, t.Service) {
					continue
				}
				// --host puts a service with no hosts of its own on another machine, whose dependants are there too.
				moved := t.Host != here && len(f.file.Service(t.Service).Hosts) == 0
				// The host's own plan warns of a restart that cannot hold its clients.
				held := m.plan.Verb == event.VerbRestart && t.Role != string(config.Store)
				if !moved && !held && runs() {
					m.plan.Targets[i].Warnings = append(t.Warnings, event.Name(host, dependant.Name)+" depends on it and is not being stopped")
				}
			}
		}
	}
}

func (f *Fleet) mayRun(ctx context.Context, m *merged, name, service string) bool {
	if name != here && !slices.ContainsFunc(m.parts, func(p *part) bool { return p.host == name }) {
		return true
	}
	host, err := f.host(name)
	if err == nil {
		_, err = host.Find(ctx, orchestrate.Selection{Words: []string{service}}, false)
	}
	return !fault.IsNoMatch(err)
}
