package local

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

const (
	// checkPatience is how long a ready check may take, and checkLife how long its verdict stands.
	checkPatience = 3 * time.Second
	checkLife     = 5 * time.Second
)

// frozen is the health of a process that cannot run, and is zero for any other.
func frozen(p *proc.Process) orchestrate.Health {
	if p.Stat().Suspended {
		return orchestrate.Health{State: orchestrate.Suspended, Reason: "a signal or a debugger has suspended it"}
	}
	if group := p.FrozenGroup(); group != "" {
		return orchestrate.Health{State: orchestrate.Suspended, Reason: "its control group " + group + " is frozen"}
	}
	return orchestrate.Health{}
}

// health judges a process that can run. service and app may be nil.
func (h *Host) health(ctx context.Context, main *proc.Process, service *config.Service, app *orchestrate.App) orchestrate.Health {
	if _, by := proc.Claimed([]*proc.Process{main}); by != nil {
		return orchestrate.Health{State: orchestrate.Stopping, Reason: fmt.Sprintf("softstop is stopping it, PID %d of %s", by.PID, by.User())}
	}
	if app != nil && app.Phase != report.PhaseRunning {
		return orchestrate.Health{State: orchestrate.Stopping, Reason: "it reports " + string(app.Phase)}
	}
	if service == nil || !service.HasReadyCheck() {
		return orchestrate.Health{}
	}
	ref := orchestrate.Ref{PID: main.PID, Stamp: find.Stamp(main)}
	return h.checks.verdict(ctx, ref, func(ctx context.Context) error {
		return launch.Service{Service: service, File: h.file}.Healthy(ctx, main.PID)
	})
}

// checks keeps the console from running a service's ready check at every look, and from waiting for a slow one.
type checks struct {
	mu     sync.Mutex
	latest map[orchestrate.Ref]*check
}

type check struct {
	began time.Time
	// before is the verdict of the last check, and health is this one's once done is closed.
	before, health orchestrate.Health
	done           chan struct{}
}

// verdict is that of the last check if ctx ends before the present one does.
func (c *checks) verdict(ctx context.Context, ref orchestrate.Ref, run func(context.Context) error) orchestrate.Health {
	present := c.present(ref, run)
	select {
	case <-present.done:
	case <-ctx.Done():
	}
	return present.known()
}

func (c *check) known() orchestrate.Health {
	select {
	case <-c.done:
		return c.health
	default:
		return c.before
	}
}

func (c *checks) present(ref orchestrate.Ref, run func(context.Context) error) *check {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.latest[ref]
	if last != nil && time.Since(last.began) < checkLife {
		return last
	}
	next := &check{began: time.Now(), done: make(chan struct{})}
	if last != nil {
		next.before = last.known()
	}
	if c.latest == nil {
		c.latest = map[orchestrate.Ref]*check{}
	}
	maps.DeleteFunc(c.latest, func(_ orchestrate.Ref, old *check) bool { return time.Since(old.began) > time.Minute })
	c.latest[ref] = next
	go func() {
		defer close(next.done)
		ctx, cancel := context.WithTimeout(context.Background(), checkPatience)
		defer cancel()
		next.health = orchestrate.Health{State: orchestrate.Ready}
		if err := run(ctx); err != nil {
			next.health = orchestrate.Health{State: orchestrate.Unready, Reason: err.Error()}
		}
	}()
	return next
}
