package engine

import (
	"context"
	"sync"
	"time"
)

// mailbox is how the rest of the program reaches a target's goroutine.
type mailbox struct {
	mu    sync.Mutex
	work  []func()
	wake  chan struct{}
	timer *time.Timer
}

func (m *mailbox) wakeUp() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// post has the target's goroutine do some work.
func (m *mailbox) post(work func()) {
	m.mu.Lock()
	m.work = append(m.work, work)
	m.mu.Unlock()
	m.wakeUp()
}

func (m *mailbox) readMail() {
	m.mu.Lock()
	work := m.work
	m.work = nil
	m.mu.Unlock()
	for _, do := range work {
		do()
	}
}

// sleep returns when the target is woken, or at the earliest of the times that are not zero.
func (m *mailbox) sleep(times ...time.Time) {
	var until time.Time
	for _, at := range times {
		if until.IsZero() || !at.IsZero() && at.Before(until) {
			until = at
		}
	}
	if until.IsZero() {
		<-m.wake
		return
	}
	if m.timer == nil {
		m.timer = time.NewTimer(time.Until(until))
	} else {
		m.timer.Reset(time.Until(until))
	}
	select {
	case <-m.wake:
	case <-m.timer.C:
	}
}

// task is slow work that runs beside the target's goroutine.
type task[T any] struct {
	cancel context.CancelFunc
	done   bool
	value  T
}

func spawn[T any](r *runner, work func(context.Context) T) *task[T] {
	ctx, cancel := context.WithCancel(context.Background())
	t := &task[T]{cancel: cancel}
	r.tasks.Go(func() {
		defer cancel()
		value := work(ctx)
		r.post(func() { t.done, t.value = true, value })
	})
	return t
}

// join waits for a task that no deadline limits. An abort cancels it.
func join[T any](r *runner, t *task[T]) T {
	r.linger(time.Time{}, func() bool { return t.done })
	t.cancel()
	for !t.done {
		r.sleep()
		r.readMail()
	}
	return t.value
}

// linger reads the mail until done holds, the operator aborts or a limit, which may be zero, has passed.
func (r *runner) linger(limit time.Time, done func() bool) {
	for {
		r.readMail()
		if r.aborted || done() || passed(limit) {
			return
		}
		r.sleep(limit)
	}
}

// passed is false of the zero time, which stands for never.
func passed(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }
