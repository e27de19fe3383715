package local

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/plan"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/target"
	"softstop.example/softstop/proc"
)

// maxCommand is how much of a command line a row carries.
const maxCommand = 4096

func rowOf(p *proc.Process) orchestrate.Row {
	command := p.Command()
	return orchestrate.Row{
		Ref:  orchestrate.Ref{PID: p.PID, Stamp: plan.Stamp(p)},
		Name: p.Name(), User: p.User(), Command: command[:min(len(command), maxCommand)], Started: p.Stat().Started,
	}
}

func rowOfFound(found plan.Found) orchestrate.Row {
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
			rows[i].Ports, apps[i] = target.Ports(listeners), dial(tree)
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
	return target.Dial(tree[0], func(peer int) bool {
		return slices.ContainsFunc(tree, func(p *proc.Process) bool { return p.PID == peer })
	})
}

// states reads the present state of some apps, any of which may be nil, and hangs up.
func states(ctx context.Context, apps []*report.Client) []*orchestrate.App {
	ctx, cancel := context.WithTimeout(ctx, target.GreetingPatience)
	defer cancel()
	for _, app := range apps {
		if app != nil {
			target.Await(ctx, app.Synced())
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

// Details implements orchestrate.Host.
func (h *Host) Details(ctx context.Context, ref orchestrate.Ref, settings orchestrate.Settings, inspect bool) (orchestrate.Details, error) {
	selection := orchestrate.Selection{Refs: []orchestrate.Ref{ref}}
	rows, err := h.Find(ctx, selection, true)
	if err != nil || len(rows) == 0 {
		return orchestrate.Details{}, err
	}
	d := orchestrate.Details{Row: rows[0]}
	if d.Row.PID == 0 {
		d.Refusal = "it is not running"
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
	if d.Progress = t.Sample().Progress; t.Control != nil {
		d.Supervisor = t.Control.Name
	}
	if inspect {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if d.Stacks, err = t.Stacks(ctx); err != nil {
			d.Stacks = "no stacks: " + err.Error() + "\n\n" + t.Evidence(ended()).Text
		}
	}
	return d, nil
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// members lists a process with all under it, in the order of a drawn tree.
func members(table *proc.Table, p *proc.Process, depth int) []orchestrate.Member {
	const most = 500
	command := cmp.Or(p.Command(), "["+p.Name()+"]", strconv.Itoa(p.PID))
	list := []orchestrate.Member{{PID: p.PID, Depth: depth, Command: command[:min(len(command), maxCommand)]}}
	for _, child := range table.ChildrenOf(p) {
		if len(list) < most && depth < most {
			list = append(list, members(table, child, depth+1)...)
		}
	}
	return list
}
