// Package source has what sees a target's work: the app's own reports, the agent in its JVM, its traffic, and what its
// processes do.
package source

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
)

// newsInterval spaces out the reports of an app that floods.
const newsInterval = 15 * time.Millisecond

// Reports is the source for what an app, or the agent in its JVM, says by the report protocol. The zero value has no
// connection, and sees nothing.
type Reports struct {
	mu      sync.Mutex
	client  *report.Client
	changed func()
	// delayed is set while news waits for its interval to pass.
	delayed atomic.Bool

	// The rest belongs to the target's goroutine.
	now     engine.Situation
	phase   report.Phase
	drained bool
	// byAgent means that the phase is the agent's and not the app's.
	byAgent bool
}

// Use replaces the connection, and closes the one before. client may be nil.
func (r *Reports) Use(client *report.Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil {
		r.client.Close()
	}
	r.client = client
	r.listen()
}

// Client returns the connection, or nil.
func (r *Reports) Client() *report.Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.client
}

// Status is the app's state, or zero if it does not report or has hung up.
func (r *Reports) Status() report.Status {
	if client := r.Client(); client != nil && !client.Ended() {
		return client.Status()
	}
	return report.Status{}
}

// Close ends the connection.
func (r *Reports) Close() { r.Use(nil) }

// Follow implements engine.Source.
func (r *Reports) Follow(changed func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = changed
	r.listen()
}

func (r *Reports) listen() {
	changed := r.changed
	if r.client == nil || changed == nil {
		return
	}
	r.client.Notify(func(urgent bool) {
		if urgent {
			changed()
		} else if !r.delayed.Swap(true) {
			time.AfterFunc(newsInterval, func() {
				r.delayed.Store(false)
				changed()
			})
		}
	})
	changed()
}

// Tell implements engine.Source. It sends the app its time left.
func (r *Reports) Tell(now engine.Situation) {
	r.now = now
	client, left := r.Client(), time.Until(now.Deadline)
	if now.Frozen != nil {
		left = *now.Frozen
	} else if now.Deadline.IsZero() {
		return
	}
	if client == nil {
		return
	}
	if now.Stage.Name == report.Terminate || now.Stage.Name == report.Drain && r.hearsOfDrain(client.Status()) {
		client.Tell(now.Stage.Name, left)
	}
}

// hearsOfDrain guards the drain message, which is also the request to drain. It goes only to an app that is being
// asked or has begun by itself, and to an agent that only observes.
func (r *Reports) hearsOfDrain(status report.Status) bool {
	if status.Can(report.CanDrain) {
		return r.now.Requested || r.phase.Reached(report.PhaseDraining)
	}
	return status.Hello.Agent
}

// Take implements engine.Source.
func (r *Reports) Take() engine.News {
	client := r.Client()
	if client == nil {
		return engine.News{}
	}
	said, was := client.Take(), r.phase
	news := engine.News{Needs: said.ExtendTo}
	for _, m := range said.Changes {
		switch m.Type {
		case report.TypePool:
			news.Events = append(news.Events, event.Pool(m.Pool()))
		case report.TypeHook:
			news.Events = append(news.Events, event.Hook{Hook: m.Hook()})
		case report.TypeNote:
			news.Events = append(news.Events, event.Note{Text: m.Text})
		case report.TypePhase:
			if !r.phase.Reached(m.Phase) { // a new connection says it all again
				r.byAgent = client.Status().Can(report.CanQuiesce)
				r.phase, r.drained = m.Phase, r.drained || m.Phase == report.PhaseDrained
				news.Events = append(news.Events, event.Phase{Phase: m.Phase})
			}
		}
	}
	// An app that a signal has set draining has yet to learn its deadline.
	if r.phase != was && r.phase == report.PhaseDraining && !r.now.Requested {
		r.Tell(r.now)
	}
	return news
}

// Meets implements engine.Source. An app's word that it has drained settles whatever a drain waits for, but its exit.
// The agent's word does not: it cannot see the requests of a server that it does not know.
func (r *Reports) Meets(condition config.Condition) bool {
	if condition == policy.Quiet {
		client := r.Client()
		return r.drained || r.phase == report.PhaseDone || client == nil || client.Ended()
	}
	if r.byAgent && r.phase != report.PhaseDone {
		return false
	}
	return condition != config.Exit && (r.drained || r.phase == report.PhaseDone)
}

// Settle implements engine.Source.
func (r *Reports) Settle(ctx context.Context, gone bool) engine.Account {
	client := r.Client()
	if client == nil {
		return engine.Account{}
	}
	if gone {
		Await(ctx, client.Finished())
	}
	status := client.Status()
	status.Drained = status.Drained || r.drained
	return account(status, gone)
}

// account judges an app's last state.
func account(s report.Status, gone bool) (a engine.Account) {
	a.Saw = sawIn(s)
	for _, pool := range append(s.Pools, s.UnlistedPool) {
		// Once an app has said that it has drained, counts that it has not brought up to date are no loss.
		inHand := !s.Drained && pool.State != report.Done && pool.Active+pool.Queued > 0
		if pool.Lost() {
			a.Lost = append(a.Lost, event.TasksDropped(pool))
		} else if gone && inHand {
			a.Cut = append(a.Cut, event.TasksLeft(pool))
		}
	}
	for _, hook := range append(s.Hooks, s.UnlistedHook) {
		if hook.Lost() {
			a.Lost = append(a.Lost, event.HookUnfinished(hook))
		} else if gone && (hook.State == report.Running || hook.State == report.Pending) {
			a.Cut = append(a.Cut, event.HookUnfinished(hook))
		}
	}
	if !gone && s.Phase.Reached(report.PhaseDraining) {
		a.Busy = append([]string{"the app has not reported drained"}, Busy(s)...)
	}
	return a
}

// sawIn tells the app's own reports from the agent's. Beside the library, both come on one connection.
func sawIn(s report.Status) (saw []event.Source) {
	spoke := s.Hello.Type != "" || s.Phase != "" || len(s.Pools)+len(s.Hooks) > 0
	if spoke && (!s.Hello.Agent || s.Can(report.CanDrain)) {
		saw = append(saw, event.SawReports)
	}
	if s.Hello.Agent {
		saw = append(saw, event.SawJVM)
	}
	return saw
}

// Busy lists the work that an app is in the middle of.
func Busy(s report.Status) (work []string) {
	for _, hook := range s.Hooks {
		if hook.State == report.Running {
			work = append(work, "hook "+hook.Name+" is still running"+words.Aside(hook.Detail))
		}
	}
	for _, pool := range s.Pools {
		if pool.Active+pool.Queued > 0 {
			work = append(work, fmt.Sprintf("pool %s has %d active and %d queued", pool.Name, pool.Active, pool.Queued))
		}
	}
	return work
}
