package graceful

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// unwindWait lets a hook that is out of time act on its context before the next one closes what it uses.
const unwindWait = 50 * time.Millisecond

type hook struct {
	step
	run         func(context.Context) error
	timeout     time.Duration
	ownTimeout  bool
	done, total atomic.Int64

	// The app's lock guards these.
	state          report.State
	detail         string
	started, ended time.Time
}

// A HookOption is [Phase], [After] or [Timeout].
type HookOption interface{ applyHook(*hook) }

type timeout time.Duration

func (t timeout) applyHook(h *hook) { h.timeout, h.ownTimeout = time.Duration(t), true }

// Timeout limits one hook. When it is up, the hook's context ends and the later hooks run.
func Timeout(d time.Duration) HookOption { return timeout(d) }

// OnDrain adds a hook that runs when the drain starts, while servers and pools are still open.
func (a *App) OnDrain(name string, run func(context.Context) error, options ...HookOption) {
	a.addHook(drainHooks, name, run, options)
}

// OnStop adds a hook that runs in the stop, after servers and pools have ended.
func (a *App) OnStop(name string, run func(context.Context) error, options ...HookOption) {
	a.addHook(stopHooks, name, run, options)
}

func (a *App) addHook(k kind, name string, run func(context.Context) error, options []HookOption) {
	h := &hook{step: step{kind: k, name: name}, run: run, timeout: a.hookTimeout, state: report.Pending}
	for _, option := range options {
		option.applyHook(h)
	}
	if run == nil {
		h.fault = "has no function"
	} else if h.ownTimeout && h.timeout <= 0 {
		h.fault = "needs a positive timeout"
	}
	register(a, &a.hooks, h)
}

type hookKey struct{}

// Progress reports how far the hook that was given ctx has come. While done grows, the app asks a console for the
// time that the hook needs. Outside a hook it does nothing.
func Progress[N ~int | ~int64](ctx context.Context, done, total N) {
	if h, ok := ctx.Value(hookKey{}).(*hook); ok {
		h.total.Store(int64(total))
		h.done.Store(int64(done))
	}
}

// runHook runs a hook until it returns, its time is up or cut ends. followed says that something waits for it.
func (a *App) runHook(cut context.Context, h *hook, followed bool) {
	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), hookKey{}, h))
	defer cancel(nil)
	a.update(func() { h.state, h.started = report.Running, time.Now() })
	returned := newEvent()
	// This stands if the hook ends its goroutine without returning.
	result := errors.New("its goroutine exited")
	go func() {
		defer returned.fire()
		defer func() {
			if cause := recover(); cause != nil {
				result = fmt.Errorf("panic: %v", cause)
				a.log().Error("a hook panicked", "hook", h.name, "panic", cause, "stack", string(debug.Stack()))
			}
		}()
		result = h.run(ctx)
	}()
	ended, release := either(returned, cut)
	defer release()
	a.await(ended, a.allowanceOf(h, followed))

	state, err := report.Done, error(nil)
	if !returned.happened() {
		state, err = report.Timeout, fmt.Errorf("gave up after %s: %w", time.Since(h.started).Round(time.Millisecond), context.DeadlineExceeded)
		cancel(context.DeadlineExceeded)
		select {
		case <-returned.Done():
		case <-time.After(unwindWait):
		}
	} else if result != nil {
		state, err = report.Failed, result
	}
	detail := ""
	if state == report.Timeout {
		detail = describe(h.run)
	} else if err != nil {
		// Unlike a call of Error, this survives an error that is a nil pointer.
		detail = fmt.Sprintf("%.512v", err)
	}
	a.update(func() { h.state, h.detail, h.ended = state, detail, time.Now() })
	if err != nil {
		a.fail(fmt.Errorf("%s: %w", h, err))
	}
}

func (a *App) allowanceOf(h *hook, followed bool) allowance {
	var seen int64
	may := allowance{stage: report.Terminate, limited: true, alone: h.timeout, atMost: h.ownTimeout || a.hookTimeoutSet}
	may.pace = &pace{advanced: func() bool {
		before := seen
		seen = max(seen, h.done.Load())
		return seen > before
	}}
	switch {
	case h.kind == drainHooks:
		// No kill follows the drain stage, so its deadline can only add to a hook's time.
		may.stage, may.atLeast, may.reserve, may.share = report.Drain, true, math.MaxInt64, 2
	case followed:
		may.reserve, may.share = a.hookTimeout, 4
	case h.ownTimeout:
		// Nothing is gained by cutting short the time that the app chose.
		may.atLeast = true
	default:
		may.reserve, may.share = exitMargin, 4
	}
	return may
}

// report is the hook's present state. The caller holds the app's lock.
func (h *hook) report() report.Hook {
	r := report.Hook{Name: h.name, State: h.state, Done: h.done.Load(), Total: h.total.Load(), Detail: h.detail}
	if h.state == report.Running {
		r.MS = time.Since(h.started).Milliseconds()
	} else {
		r.MS = h.ended.Sub(h.started).Milliseconds()
	}
	return r
}
