package graceful

import (
	"context"
	"sync/atomic"

	"softstop.example/softstop/orchestrate/report"
)

// Tracker counts work that the app runs itself, so that the drain waits for it. A console shows it as a pool.
type Tracker struct {
	pool *pool
	// begun holds the refusing bit too, so that no task can begin unseen by the drain.
	begun, ended atomic.Int64
}

const refusing = 1 << 62

// Tracker adds a tracker, which drains along with the pools.
func (a *App) Tracker(name string, order ...Order) *Tracker {
	t := &Tracker{pool: newPool(pools, name, nil)}
	for _, o := range order {
		o.applyPool(t.pool)
	}
	a.addPool(t.pool, t)
	return t
}

// Begin counts a task and returns true, or returns false once the tracker refuses work.
func (t *Tracker) Begin() bool {
	for {
		n := t.begun.Load()
		if n&refusing != 0 {
			return false
		}
		if t.begun.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// End ends a task. Call it once for each Begin that returned true.
func (t *Tracker) End() {
	ended, begun := t.ended.Add(1), t.begun.Load()
	if ended > begun&^refusing {
		t.ended.Add(-1)
		panic("graceful: End without Begin")
	}
	if ended|refusing == begun {
		t.pool.idle.fire()
	}
}

// Context ends when a stop runs out of time and the tracked work should give up.
func (t *Tracker) Context() context.Context { return t.pool.cancelled.Context }

func (t *Tracker) counts() report.Pool {
	ended := t.ended.Load()
	return report.Pool{Active: t.begun.Load()&^refusing - ended, Completed: ended}
}

func (t *Tracker) refuse() {
	if t.begun.Or(refusing) == t.ended.Load() {
		t.pool.idle.fire()
	}
}

func (t *Tracker) cancel()         {}
func (t *Tracker) culprit() string { return "" }
