package graceful

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"

	"softstop.example/softstop/orchestrate/report"
)

// ErrDraining is the answer of a pool that takes no more work.
var ErrDraining = errors.New("the app is shutting down")

const defaultQueue = 1024

type queue int

func (q queue) applyPool(p *pool) { p.queue = int(q) }

// Queue is how many tasks may wait in a [Pool] before Submit blocks. The default is 1,024.
func Queue(n int) PoolOption { return queue(n) }

// Pool runs tasks on a fixed number of goroutines, in the order of their submission.
type Pool struct {
	app  *App
	pool *pool

	// One lock covers the queue and the counts, so that counting adds nothing to the cost of queueing.
	mu                         sync.Mutex
	hasTask, hasRoom           sync.Cond
	sleepers, blocked          int
	ring                       []func(context.Context)
	head, queued               int
	running                    []func(context.Context)
	active, completed, dropped int64
	refusing, waking           bool
}

// Pool starts a pool with the given number of workers. It stays open until the servers have finished, so that a
// request in flight can still give it work.
func (a *App) Pool(name string, workers int, options ...PoolOption) *Pool {
	p := &Pool{app: a, pool: newPool(pools, name, options)}
	p.hasTask.L, p.hasRoom.L = &p.mu, &p.mu
	if workers < 1 || p.pool.queue < 1 {
		p.pool.fault = "needs at least one worker and a queue of at least one"
	} else {
		p.ring, p.running = make([]func(context.Context), p.pool.queue), make([]func(context.Context), workers)
	}
	for worker := range p.running {
		go p.work(worker)
	}
	a.addPool(p.pool, p)
	return p
}

// Submit queues a task, and waits while the queue is full. It returns [ErrDraining] once the pool refuses work, or
// ctx's error if that ends during the wait. The task's own context ends only when a stop runs out of time.
// A task that panics is logged, and its worker goes on.
func (p *Pool) Submit(ctx context.Context, task func(context.Context)) error {
	if task == nil {
		return errors.New("the task is nil")
	}
	p.mu.Lock()
	if p.queued == len(p.ring) {
		p.awaitRoom(ctx)
	}
	var err error
	wake := false
	switch {
	case p.refusing:
		err = ErrDraining
	case p.queued == len(p.ring):
		err = ctx.Err()
	default:
		p.ring[p.wrap(p.head+p.queued)] = task
		p.queued++
		wake = p.needsWorker()
	}
	p.mu.Unlock()
	if wake {
		p.hasTask.Signal()
	}
	return err
}

// needsWorker reports whether the caller is to wake one. Only one is woken at a time, and it wakes the next if tasks
// still wait, so short tasks do not pay for a wake-up each.
func (p *Pool) needsWorker() bool {
	if p.waking || p.queued == 0 || p.sleepers == 0 {
		return false
	}
	p.waking = true
	p.sleepers--
	return true
}

func (p *Pool) wrap(i int) int {
	if i >= len(p.ring) {
		return i - len(p.ring)
	}
	return i
}

func (p *Pool) awaitRoom(ctx context.Context) {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.blocked = 0
			p.hasRoom.Broadcast()
		})()
	}
	for p.queued == len(p.ring) && !p.refusing && ctx.Err() == nil {
		p.blocked++
		p.hasRoom.Wait()
	}
}

func (p *Pool) work(worker int) {
	// Recovering here and not around each task keeps a defer off the path of every task.
	finished := false
	defer func() {
		if !finished {
			p.app.log().Error("a task panicked", "pool", p.pool.name, "panic", recover(), "stack", string(debug.Stack()))
			p.mu.Lock()
			if p.refusing {
				p.completed--
				p.dropped++
			}
			p.mu.Unlock()
			go p.work(worker)
		}
	}()
	for task := p.next(worker); task != nil; task = p.next(worker) {
		task(p.pool.cancelled.Context)
	}
	finished = true
}

// next counts the worker's last task as completed and waits for another. It returns nil when none will come.
func (p *Pool) next(worker int) func(context.Context) {
	p.mu.Lock()
	if p.running[worker] != nil {
		p.running[worker] = nil
		p.active--
		p.completed++
	}
	for p.queued == 0 {
		if p.refusing {
			p.checkIdle()
			p.mu.Unlock()
			return nil
		}
		p.sleepers++
		p.hasTask.Wait()
		p.waking = false
	}
	task := p.ring[p.head]
	p.ring[p.head], p.running[worker] = nil, task
	p.head = p.wrap(p.head + 1)
	p.queued--
	p.active++
	wakeWorker, wakeSubmitter := p.needsWorker(), p.blocked > 0
	if wakeSubmitter {
		p.blocked--
	}
	p.mu.Unlock()
	if wakeWorker {
		p.hasTask.Signal()
	}
	if wakeSubmitter {
		p.hasRoom.Signal()
	}
	return task
}

func (p *Pool) checkIdle() {
	if p.active == 0 && p.queued == 0 {
		p.pool.idle.fire()
	}
}

func (p *Pool) counts() report.Pool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return report.Pool{Active: p.active, Queued: int64(p.queued), Completed: p.completed, Dropped: p.dropped}
}

func (p *Pool) refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = true
	p.hasTask.Broadcast()
	p.hasRoom.Broadcast()
	p.checkIdle()
}

func (p *Pool) cancel() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.ring)
	p.queued = 0
	p.checkIdle()
}

func (p *Pool) culprit() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, task := range p.running {
		if task != nil {
			return describe(task)
		}
	}
	return ""
}
