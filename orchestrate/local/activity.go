package local

import (
	"cmp"
	"context"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/listing"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Activity implements orchestrate.Host.
func (h *Host) Activity(ctx context.Context, ref orchestrate.Ref) (orchestrate.Activity, error) {
	finder := h.finder()
	main := running(finder, ref)
	if main == nil {
		return orchestrate.Activity{}, fault.NoMatch("it is not running")
	}
	_, activity := h.observe(ctx, finder, main, h.serviceOf(finder, ref))
	return activity, nil
}

// observe takes one look at a target, and sends it nothing but its ready check. service may be nil.
func (h *Host) observe(ctx context.Context, finder *find.Finder, main *proc.Process, service *config.Service) (ports []string, a orchestrate.Activity) {
	tree := listing.Tree(finder.Table, main)
	listeners, readable := finder.Network.Listeners(tree)
	a.Progress = event.Progress{Listener: event.ListenerNone, Workers: len(tree) - 1}
	switch {
	case !readable:
		a.Progress.Listener = event.ListenerUnknown
	case len(listeners) > 0:
		all, _ := finder.Network.Sockets(proc.Network(main.PID), proc.Connections|proc.UnixSockets, time.Time{})
		ports = listing.Ports(listeners, all)
		countClients(&a.Progress, listeners, all)
	}
	a.Health = frozen(main)
	if a.Health.State == "" {
		a.App = appOf(ctx, tree)
		a.Health = h.health(ctx, main, service, a.App)
	}
	a.Busy = tasksOf(a.App)
	return ports, a
}

func countClients(progress *event.Progress, listeners, all []proc.Socket) {
	queue := 0
	for _, listener := range listeners {
		queue += listener.Queue
	}
	progress.Listener, progress.Queue = event.ListenerOpen, &queue
	progress.Connections = new(max(0, len(proc.Calls(listeners, all))-queue))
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
