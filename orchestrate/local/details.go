package local

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/local/listing"
	"softstop.example/softstop/orchestrate/local/plan"
	"softstop.example/softstop/proc"
)

// Details implements orchestrate.Host.
func (h *Host) Details(ctx context.Context, ref orchestrate.Ref, settings orchestrate.Settings, inspect bool) (orchestrate.Details, error) {
	selection := h.withNames(orchestrate.Selection{Refs: []orchestrate.Ref{ref}})
	rows, err := h.Find(ctx, selection, true)
	if err != nil || len(rows) == 0 {
		return orchestrate.Details{}, err
	}
	d := orchestrate.Details{Row: rows[0]}
	d.Serves, d.DependsOn = h.neighbours(d.Row)
	if d.Row.PID == 0 {
		d.Refusal = cmp.Or(d.Row.Unknown, "it is not running")
		return d, nil
	}
	table := proc.NewTable(h.sys)
	d.Tree = members(table, table.Get(ref.PID), 0)
	made, err := plan.Make(h.sys, h.file, h.profiles, orchestrate.Request{Verb: event.VerbStop, Selection: selection, Settings: settings, All: true})
	if err != nil {
		d.Refusal = err.Error()
		return d, nil
	}
	defer made.Close()
	d.Targets = made.Targets
	at := slices.IndexFunc(made.Targets, func(t event.Target) bool { return t.PID == d.Row.PID })
	if at < 0 {
		return d, nil
	}
	t := made.Pinned[at]
	d.Progress = t.Progress.Look()
	if t.Control != nil {
		d.Supervisor = t.Control.Name
	}
	if inspect {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if d.Stacks, err = t.Stacks(ctx); err != nil {
			t.Explain(ctx, func(found engine.Evidence) { d.Stacks = "no stacks: " + err.Error() + "\n\n" + found.Text })
		}
	}
	return d, nil
}

// members lists a process with all under it, in the order of a drawn tree.
func members(table *proc.Table, p *proc.Process, depth int) []orchestrate.Member {
	const most = 500
	command := cmp.Or(p.Command(), "["+p.Name()+"]", strconv.Itoa(p.PID))
	list := []orchestrate.Member{{PID: p.PID, Depth: depth, Command: command[:min(len(command), listing.MaxCommand)]}}
	for _, child := range table.ChildrenOf(p) {
		if len(list) < most && depth < most {
			list = append(list, members(table, child, depth+1)...)
		}
	}
	return list
}

// neighbours names a row's clients and servers, from the file and from live connections.
func (h *Host) neighbours(row orchestrate.Row) (serves, dependsOn []string) {
	if service := h.serviceIn(row); service != nil {
		dependsOn = slices.Clone(service.DependsOn)
		for _, other := range h.file.Services {
			if slices.Contains(other.DependsOn, service.Name) {
				serves = append(serves, other.Name)
			}
		}
	}
	for _, connection := range h.list.Connections() {
		switch row.PID {
		case connection.Server.PID:
			serves = append(serves, connection.Client.Name)
		case connection.Client.PID:
			dependsOn = append(dependsOn, connection.Server.Name)
		}
	}
	slices.Sort(serves)
	slices.Sort(dependsOn)
	return slices.Compact(serves), slices.Compact(dependsOn)
}
