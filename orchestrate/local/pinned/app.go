package pinned

import (
	"context"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// GreetingPatience is how long a plan waits for the hello of the apps that it has connected to.
const GreetingPatience = 250 * time.Millisecond

// connect connects to the app, if it reports.
func (t *Target) connect() {
	app := source.Dial(t.Main, func(peer int) bool {
		return slices.ContainsFunc(t.Members(), func(p *proc.Process) bool { return p.PID == peer })
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.app = app
}

// Reports returns the connection to the app, or nil.
func (t *Target) Reports() *report.Client {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.app
}

// status is the app's state, or zero if it does not report or has hung up.
func (t *Target) status() report.Status {
	if app := t.Reports(); app != nil && !app.Ended() {
		return app.Status()
	}
	return report.Status{}
}

// Await waits for one of a client's channels, or for the end of ctx.
func Await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// startingUp reports whether a server is so young that it may have yet to catch its profile's drain signal.
func (t *Target) startingUp(now *proc.Process) bool {
	return !t.DrainFrom.Explicit && time.Since(now.Stat().Started) < time.Second &&
		slices.ContainsFunc(t.Rules.Drain.Actions, func(a config.Action) bool { return a.Signal != 0 && !now.Handles(a.Signal) })
}

// Attach implements engine.System. It loads the agent into a JVM, tries the socket again if the plan is old, and lets
// a server that has only just started set its handlers.
func (t *Target) Attach() func(context.Context) []string {
	app := t.Reports()
	redial := app == nil && time.Since(t.pinned) > time.Second || app != nil && app.Ended()
	// An app that only drains, and on request, has no use for an agent that can never be unloaded.
	enough := t.DrainOnly && !t.DrainFrom.Explicit && t.status().Can(report.CanDrain)
	attach := !t.NoAttach && !enough && t.Main.IsJVM()
	if !redial && !attach && !t.startingUp(t.Main) {
		return nil
	}
	return func(ctx context.Context) []string {
		for t.startingUp(t.Main.Again()) && pause(ctx) {
		}
		if redial {
			if t.connect(); t.Reports() != nil {
				brief, cancel := context.WithTimeout(ctx, GreetingPatience)
				defer cancel()
				Await(brief, t.Reports().Greeted())
			}
		}
		if attach {
			return t.loadAgent(ctx)
		}
		return nil
	}
}
