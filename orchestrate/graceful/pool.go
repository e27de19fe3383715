package graceful

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"

	"softstop.example/softstop/orchestrate/report"
)

// work is what a [Pool], a [Tracker] and a server have in common.
type work interface {
	// counts fills in the numbers only.
	counts() report.Pool
	// refuse stops new work. The pool's idle event follows as soon as nothing is left.
	refuse()
	// cancel abandons what the end of the pool's context does not reach.
	cancel()
	// culprit says what is still running, if that is known.
	culprit() string
}

// pool takes some work through the two-phase stop, and is what a console shows of it.
type pool struct {
	step
	work            work
	queue           int
	idle, cancelled event

	// The app's lock guards these.
	state  report.State
	detail string
	// atCancel freezes the totals, since a task that returns because it was cancelled has not completed.
	atCancel *report.Pool
}

// A PoolOption is [Phase], [After] or [Queue].
type PoolOption interface{ applyPool(*pool) }

func newPool(k kind, name string, options []PoolOption) *pool {
	p := &pool{step: step{kind: k, name: name}, queue: defaultQueue, idle: newEvent(), cancelled: newEvent(), state: report.Open}
	for _, option := range options {
		option.applyPool(p)
	}
	return p
}

func (a *App) addPool(p *pool, w work) {
	p.work = w
	// Nothing would wait for the work of a pool that is faulty or too late, so it must not take any.
	if !register(a, &a.pools, p) || p.fault != "" {
		w.refuse()
	}
}

// drainPool refuses new work and waits for the rest, which it cancels if cut ends first.
func (a *App) drainPool(cut context.Context, p *pool) {
	a.update(func() { p.state = report.Draining })
	p.work.refuse()
	if p.awaitIdle(cut) {
		a.update(func() { p.state = report.Done })
		return
	}
	a.update(func() {
		counts := p.work.counts()
		counts.Dropped += counts.Active + counts.Queued
		p.state, p.atCancel = report.Cancelling, &counts
	})
	p.work.cancel()
	p.cancelled.fire()
}

// settlePool waits for cancelled work until patience ends, and gives the pool its final state.
func (a *App) settlePool(patience context.Context, p *pool) {
	if p.awaitIdle(patience) || p.work.counts().Active == 0 {
		a.update(func() { p.state = report.Done })
		return
	}
	a.update(func() { p.state, p.detail = report.Stuck, p.work.culprit() })
}

func (p *pool) awaitIdle(limit context.Context) bool {
	select {
	case <-p.idle.Done():
	case <-limit.Done():
	}
	return p.idle.happened()
}

// poolState is a pool's report, with what it is stuck in.
type poolState struct {
	report.Pool
	detail string
}

// report is the pool's present state. The caller holds the app's lock.
func (p *pool) report() poolState {
	r := p.work.counts()
	r.Name, r.State = p.name, p.state
	if p.atCancel != nil {
		r.Completed, r.Dropped = p.atCancel.Completed, p.atCancel.Dropped
	}
	return poolState{r, p.detail}
}

// loss is the error of a pool that did not finish its work.
func (p poolState) loss() error {
	switch {
	case p.State == report.Stuck && p.detail != "":
		return fmt.Errorf("pool %q is stuck in %s: %d dropped, %d still running", p.Name, p.detail, p.Dropped, p.Active)
	case p.State == report.Stuck:
		return fmt.Errorf("pool %q is stuck: %d dropped, %d still running", p.Name, p.Dropped, p.Active)
	case p.Dropped > 0:
		return fmt.Errorf("pool %q: %d dropped", p.Name, p.Dropped)
	}
	return nil
}

// describe names a hook's or a task's function and says where it is.
func describe[F func(context.Context) | func(context.Context) error](f F) string {
	fn := runtime.FuncForPC(reflect.ValueOf(f).Pointer())
	file, line := fn.FileLine(fn.Entry())
	if filepath.Ext(file) != ".go" {
		return filepath.Base(fn.Name())
	}
	return fmt.Sprintf("%s (%s:%d)", filepath.Base(fn.Name()), filepath.Base(file), line)
}
