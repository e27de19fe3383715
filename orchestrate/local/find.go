package local

import (
	"cmp"
	"context"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// maxCommand is how much of a command line a row carries.
const maxCommand = 4096

func rowOf(p *proc.Process) orchestrate.Row {
	command := p.Command()
	return orchestrate.Row{
		Ref:  orchestrate.Ref{PID: p.PID, Stamp: find.Stamp(p)},
		Name: p.Name(), User: p.User(), Command: command[:min(len(command), maxCommand)], Started: p.Stat().Started,
	}
}

func rowOfFound(found find.Found) orchestrate.Row {
	row := orchestrate.Row{Ref: orchestrate.Ref{Service: found.Name()}}
	if found.Main != nil {
		row = rowOf(found.Main)
	}
	row.Name, row.InFile = found.Name(), found.Service != nil
	return row
}

// Find implements orchestrate.Host.
func (h *Host) Find(ctx context.Context, selection orchestrate.Selection, status bool) ([]orchestrate.Row, error) {
	finder := h.finder()
	choices, err := finder.Choose(selection)
	if err != nil {
		return nil, err
	}
	targets := finder.Targets(choices)
	rows := make([]orchestrate.Row, len(targets))
	apps := make([]*report.Client, len(targets))
	proc.InParallel(len(targets), func(i int) {
		if rows[i] = rowOfFound(targets[i]); status && targets[i].Main != nil {
			tree := descendants(finder.Table, targets[i].Main)
			listeners, _ := finder.Network.Listeners(tree)
			rows[i].Ports, apps[i] = source.Ports(listeners), dial(tree)
		}
	})
	for i, app := range states(ctx, apps) {
		rows[i].App, rows[i].Reports = app, app != nil
	}
	for _, c := range choices {
		switch {
		case c.Matches != nil:
		case !status:
			return nil, c.Missing
		case c.Service == nil:
			rows = append(rows, orchestrate.Row{Name: cmp.Or(c.Selector.Name, c.Label)})
		}
	}
	return rows, nil
}

// descendants lists a process and all that belongs to it, parents first.
func descendants(table *proc.Table, main *proc.Process) []*proc.Process {
	tree := []*proc.Process{main}
	for i := 0; i < len(tree) && main.PID != 1; i++ {
		if !tree[i].Kind().Hosts() {
			tree = append(tree, table.ChildrenOf(tree[i])...)
		}
	}
	return tree
}

func dial(tree []*proc.Process) *report.Client {
	return source.Dial(tree[0], func(peer int) bool {
		return slices.ContainsFunc(tree, func(p *proc.Process) bool { return p.PID == peer })
	})
}

// states reads the present state of some apps, any of which may be nil, and hangs up.
func states(ctx context.Context, apps []*report.Client) []*orchestrate.App {
	ctx, cancel := context.WithTimeout(ctx, source.GreetingPatience)
	defer cancel()
	for _, app := range apps {
		if app != nil {
			source.Await(ctx, app.Synced())
		}
	}
	// An app may send its phase before its pools. A pause in its opening burst is the only other sign of the end.
	if slices.ContainsFunc(apps, func(app *report.Client) bool {
		return app != nil && len(app.Status().Pools)+len(app.Status().Hooks) == 0
	}) {
		time.Sleep(20 * time.Millisecond)
	}
	found := make([]*orchestrate.App, len(apps))
	for i, app := range apps {
		if app == nil {
			continue
		}
		if status := app.Status(); status.Hello.Type != "" {
			found[i] = &orchestrate.App{
				Phase: cmp.Or(status.Phase, report.PhaseRunning),
				Pools: append([]report.Pool{}, status.Pools...), Hooks: append([]report.Hook{}, status.Hooks...),
			}
		}
		app.Close()
	}
	return found
}
