package plan

import (
	"slices"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// clients returns, for each target, the PIDs on this host that are connected to it.
func (p *planner) clients() [][]int {
	clients := make([][]int, len(p.plan.Pinned))
	if !p.acts() {
		return clients
	}
	var traffic []*source.Traffic
	for _, t := range p.plan.Pinned {
		if t != nil {
			traffic = append(traffic, t.Traffic)
		}
	}
	connected := p.Network.LocalClients(traffic)
	for i, t := range p.plan.Pinned {
		if t != nil {
			clients[i] = connected[t.Traffic]
		}
	}
	return clients
}

// noteClients tells the order which of the plan's targets use one another now.
func (p *planner) noteClients(specs []engine.Spec, clients [][]int) {
	if len(specs) < 2 || !p.acts() {
		return
	}
	mainOf := map[int]int{}
	for _, t := range p.plan.Pinned {
		if t != nil {
			for _, member := range t.Members() {
				mainOf[member.PID] = t.Main.PID
			}
		}
	}
	writers := p.writers()
	for i := range specs {
		for _, pid := range slices.Concat(clients[i], writers[i]) {
			main, planned := mainOf[pid]
			if planned && main != specs[i].PID && !slices.Contains(specs[i].Clients, main) {
				specs[i].Clients = append(specs[i].Clients, main)
			}
		}
	}
}

// writers returns, for each target, the PIDs of the targets whose output is its input.
func (p *planner) writers() [][]int {
	writers := make([][]int, len(p.plan.Pinned))
	readers := map[proc.PipeID][]int{}
	for i, t := range p.plan.Pinned {
		if t == nil {
			continue
		}
		if input, piped := t.Main.Input(); piped {
			readers[input] = append(readers[input], i)
		}
	}
	if len(readers) == 0 {
		return writers
	}
	for _, t := range p.plan.Pinned {
		if t == nil {
			continue
		}
		for _, output := range t.Main.Outputs() {
			for _, reader := range readers[output] {
				writers[reader] = append(writers[reader], t.Main.PID)
			}
		}
	}
	return writers
}
