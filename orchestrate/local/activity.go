package local

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/listing"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/traffic"
)

// screenPatience is how long a screen waits for an app or its ready check.
const screenPatience = 300 * time.Millisecond

// Activity implements orchestrate.Host.
func (h *Host) Activity(ctx context.Context, ref orchestrate.Ref) (orchestrate.Activity, error) {
	finder := h.finder()
	if running(finder, ref) == nil {
		return orchestrate.Activity{}, fault.NoMatch("it is not running")
	}
	ctx, cancel := context.WithTimeout(ctx, screenPatience)
	defer cancel()
	row := orchestrate.Row{Ref: ref}
	// Only a listed service gets its ready check. A plan asks too, which must run no command and scan no host.
	if listed, ok := h.list.Row(ref); ok {
		row.Name, row.InFile = listed.Name, listed.InFile
	}
	rows := []orchestrate.Row{row}
	h.addStatus(ctx, finder, rows)
	return rows[0].Activity, nil
}

// addStatus gives the rows that run their ports and their activity. It sends them nothing but their ready checks.
func (h *Host) addStatus(ctx context.Context, finder *find.Finder, rows []orchestrate.Row) {
	var all sync.WaitGroup
	servers := make([]traffic.Server, len(rows))
	for i := range rows {
		var tree []*proc.Process
		if rows[i].PID != 0 {
			tree = finder.TreeOf(finder.Get(rows[i].PID))
			servers[i].Listeners = addSockets(&rows[i], finder.Network, tree)
		}
		servers[i].Members = func() []*proc.Process { return tree }
	}
	// The requests are counted first, or a ready check would be one of them.
	requests := traffic.Glance(servers)
	// Most of the time is spent waiting for apps and their checks.
	turns := make(chan struct{}, 32)
	for i := range rows {
		row, tree := &rows[i], servers[i].Members()
		if tree == nil {
			continue
		}
		turns <- struct{}{}
		all.Go(func() {
			defer func() { <-turns }()
			row.Health = frozen(tree[0])
			if row.Health.State == "" {
				row.App = appOf(ctx, tree)
				row.Health = h.health(ctx, tree[0], h.serviceIn(*row), row.App)
			}
			row.Reports, row.Busy = row.App != nil, larger(requests[i], tasksOf(row.App))
		})
	}
	all.Wait()
}

// larger does not add, since the tasks of a server's pools are mostly its requests.
func larger(a, b *int) *int {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// addSockets gives a row its ports and its progress, and returns its listeners.
func addSockets(row *orchestrate.Row, network *source.Network, tree []*proc.Process) []proc.Socket {
	listeners, readable := network.Listeners(tree)
	row.Progress = event.Progress{Listener: event.ListenerNone, Workers: len(tree) - 1}
	switch {
	case !readable:
		row.Progress.Listener = event.ListenerUnknown
	case len(listeners) > 0:
		all, _ := network.Sockets(proc.NetNamespace(tree[0].PID), proc.Connections|proc.UnixSockets, time.Time{})
		calls := proc.Calls(listeners, all)
		row.Ports = listing.Ports(listeners, calls)
		countClients(&row.Progress, listeners, calls)
	}
	return listeners
}

func countClients(progress *event.Progress, listeners []proc.Socket, calls []proc.Call) {
	queue := 0
	for _, listener := range listeners {
		queue += listener.Queue
	}
	progress.Listener, progress.Queue = event.ListenerOpen, &queue
	progress.Connections = new(max(0, len(calls)-queue))
}

// tasksOf is nil for an app that reports no pools.
func tasksOf(app *orchestrate.App) *int {
	if app == nil || len(app.Pools) == 0 {
		return nil
	}
	tasks := 0
	for _, pool := range app.Pools {
		tasks += int(pool.Active + pool.Queued)
	}
	return &tasks
}

// appOf reads the present state of an app that reports, and hangs up. It is nil for any other.
func appOf(ctx context.Context, tree []*proc.Process) *orchestrate.App {
	client := source.Dial(tree[0], func(peer int) bool {
		return slices.ContainsFunc(tree, func(p *proc.Process) bool { return p.PID == peer })
	})
	if client == nil {
		return nil
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, source.GreetingPatience)
	defer cancel()
	source.Await(ctx, client.Synced())
	status := client.Status()
	// An app may send its phase before its pools. A pause in its opening burst is the only other sign of the end.
	if len(status.Pools)+len(status.Hooks) == 0 {
		time.Sleep(20 * time.Millisecond)
		status = client.Status()
	}
	if status.Hello.Type == "" {
		return nil
	}
	return &orchestrate.App{
		Phase: cmp.Or(status.Phase, report.PhaseRunning),
		Pools: append([]report.Pool{}, status.Pools...),
		Hooks: append([]report.Hook{}, status.Hooks...),
	}
}
