// Package graceful gives a Go app an ordered shutdown that softstop can show.
//
// The lifecycle runs once, whatever triggers it and however often. In the drain (USR2, a request from softstop, or
// the first part of a stop) readiness turns false, drain hooks run, and then servers and after them pools refuse new
// work and finish what they have. In the stop (TERM, INT, HUP or [App.Stop]) the drain goes on while time allows,
// what is left is cancelled, and the stop hooks run. None of this needs softstop to be running.
package graceful

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// App is the lifecycle of a process. Its methods may be called from any goroutine.
type App struct {
	name         string
	logger       *slog.Logger
	pause        time.Duration
	drainTimeout time.Duration
	hookTimeout  time.Duration
	// hookTimeoutSet tells the app's choice from the default, which gives way to a console's deadline.
	hookTimeoutSet bool
	badSetting     error

	signals signals
	socket  *socket
	changed broadcast

	draining, stopping, waiting, interrupted, done event

	mu       sync.Mutex
	phase    report.Phase
	hooks    []*hook
	pools    []*pool
	deadline deadline
	// closed is the first kind of step that can still be registered.
	closed kind
	errs   []error
}

// An Option changes a setting of [New].
type Option func(*App)

// Pause keeps servers and pools open for d after the drain hooks, so that upstream notices before listeners close.
func Pause(d time.Duration) Option { return func(a *App) { a.pause = d } }

// DrainTimeout is how long a stop lets the drain go on when no console names a deadline. The default is 20 s.
func DrainTimeout(d time.Duration) Option { return func(a *App) { a.drainTimeout = d } }

// HookTimeout limits each hook that has no [Timeout]. The default is 5 s, or its share of a console's deadline.
func HookTimeout(d time.Duration) Option {
	return func(a *App) { a.hookTimeout, a.hookTimeoutSet = d, true }
}

// Logger takes the library's messages in place of [slog.Default].
func Logger(logger *slog.Logger) Option { return func(a *App) { a.logger = logger } }

// New takes over the process's stop signals and opens its report socket. Call it once, and end main with [App.Wait].
func New(name string, options ...Option) *App {
	a := newApp(name, options...)
	a.signals = handleSignals(a)
	var err error
	if a.socket, err = listen(a); err != nil {
		a.log().Warn("no report socket, so softstop cannot show this app's shutdown", "error", err)
	}
	go a.run()
	return a
}

func newApp(name string, options ...Option) *App {
	a := &App{name: name, phase: report.PhaseRunning, drainTimeout: 20 * time.Second, hookTimeout: 5 * time.Second}
	for _, e := range []*event{&a.draining, &a.stopping, &a.waiting, &a.interrupted, &a.done} {
		*e = newEvent()
	}
	for _, option := range options {
		option(a)
	}
	if a.pause < 0 || a.drainTimeout < 0 || a.hookTimeout <= 0 {
		a.badSetting = errors.New("the pause and drain timeout must not be negative, and the hook timeout must be positive")
	}
	return a
}

func (a *App) log() *slog.Logger {
	if a.logger == nil {
		return slog.With("app", a.name)
	}
	return a.logger
}

// Ready reports whether the app takes new work. It turns false when the drain starts.
func (a *App) Ready() bool { return !a.draining.happened() }

// ReadyHandler is a health endpoint: 200 while the app is ready, then 503.
func (a *App) ReadyHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !a.Ready() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
}

// Draining returns a channel that is closed when the drain starts.
func (a *App) Draining() <-chan struct{} { return a.draining.Done() }

// Drain starts the drain and returns. A drain alone cancels nothing and leaves the process running.
func (a *App) Drain() { a.draining.fire() }

// Stop starts the stop and returns, so a task or a request may call it. [App.Wait] waits for the end.
func (a *App) Stop() {
	a.stopping.fire()
	a.Drain()
}

// Wait returns when the lifecycle has run, with an error that names every pool that lost work and every hook that
// did not finish. If what was registered is faulty (a cycle, an unknown or a duplicate name), it returns that error
// at once and nothing runs. Every caller gets the same result.
func (a *App) Wait() error {
	a.waiting.fire()
	<-a.done.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(a.errs...)
}

// Shutdown is Stop and then Wait. If ctx ends first, the remaining work is cancelled at once, the stop hooks still
// run, and the error includes ctx's.
func (a *App) Shutdown(ctx context.Context) error {
	a.Stop()
	release := context.AfterFunc(ctx, a.interrupted.fire)
	err := a.Wait()
	if !release() {
		return errors.Join(ctx.Err(), err)
	}
	return err
}

// register appends a step to its list. Once Wait has checked the whole, each newcomer is checked as it comes.
func register[S stepper](a *App, list *[]S, s S) bool {
	defer a.changed.notify()
	a.mu.Lock()
	with := append(slices.Clip(*list), s)
	var err error
	if s.base().kind < a.closed {
		err = fmt.Errorf("%s was registered after its turn in the shutdown", s.base())
	} else if a.waiting.happened() {
		err = check(with)
	}
	if err == nil {
		*list = with
	}
	a.mu.Unlock()
	if err != nil {
		a.fail(err)
	}
	return err == nil
}

// fail logs an error and keeps it for Wait.
func (a *App) fail(err error) {
	a.mu.Lock()
	a.errs = append(a.errs, err)
	a.mu.Unlock()
	a.log().Error(err.Error())
}

// update changes state that consoles are shown.
func (a *App) update(change func()) {
	a.mu.Lock()
	change()
	a.mu.Unlock()
	a.changed.notify()
}
