package remote

import (
	"slices"
	"sync"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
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
			targets, homes = append(targets, target), append(homes, home{p, target.ID})
		}
		for _, warning := range plan.Warnings {
			warnings = append(warnings, onHost(p.host, warning))
		}
	}
	plan, from := orchestrate.Arrange(q.Verb, targets, file, q.Settings.Parallel)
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
			if e.Host = p.host; e.ID != 0 {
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
	if verb := m.plan.Verb; c.Op == event.Begin && c.Step == verb.Steps()[0] && verb != event.VerbWatch {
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
