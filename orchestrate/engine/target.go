package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

const (
	listInterval   = 100 * time.Millisecond
	sampleInterval = 200 * time.Millisecond
	// untilInterval is the sampling of a drain that waits for a condition.
	untilInterval = 25 * time.Millisecond
	// newsInterval spaces out the reports of an app that floods.
	newsInterval = 15 * time.Millisecond
	// operatorExtension is what one Extend adds.
	operatorExtension = 10 * time.Second
)

// target is the state of one target. Only its own goroutine touches it, the mailbox aside.
type target struct {
	Spec
	verb event.Verb
	out  func(event.Event)

	mailbox struct {
		sync.Mutex
		work []func()
	}
	wake                 chan struct{}
	exited, news, urgent atomic.Bool
	timer                *time.Timer
	background           sync.WaitGroup

	// What the operator and the scheduler have said.
	orders                 map[event.Step]event.Command
	attended, paused       bool
	next, killNow, aborted bool

	began      time.Time
	stage      event.Stage
	entered    time.Time
	left       time.Duration // while paused
	extendable time.Duration

	life     proc.Life
	listed   time.Time
	unpinned bool

	app     App
	taken   time.Time
	phase   report.Phase
	drained bool
	told    time.Time
	// requested is set once the app has been asked to drain on its socket.
	requested bool

	outside  outside
	evidence gathering
	losses   []string
	// launched counts the actions that have run, by label.
	launched map[string]int
}

func newTarget(verb event.Verb, spec Spec, attended bool, sampleEvery time.Duration, emit func(event.Event)) *target {
	return &target{
		Spec: spec, verb: verb, out: emit, attended: attended, extendable: spec.MaxExtend,
		wake: make(chan struct{}, 1), orders: map[event.Step]event.Command{}, outside: outside{every: sampleEvery},
	}
}

func (t *target) emit(body event.Body) {
	t.out(event.Event{Time: time.Now(), ID: t.ID, Target: t.Name, PID: t.PID, Body: body})
}

func (t *target) note(text string) { t.emit(event.Note{Text: text}) }

func (t *target) rouse() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// post has the target's goroutine do some work.
func (t *target) post(work func()) {
	t.mailbox.Lock()
	t.mailbox.work = append(t.mailbox.work, work)
	t.mailbox.Unlock()
	t.rouse()
}

func (t *target) readMail() {
	t.mailbox.Lock()
	work := t.mailbox.work
	t.mailbox.work = nil
	t.mailbox.Unlock()
	for _, do := range work {
		do()
	}
}

// task is slow work that runs beside the target's goroutine.
type task[T any] struct {
	cancel context.CancelFunc
	done   bool
	value  T
}

func spawn[T any](t *target, work func(context.Context) T) *task[T] {
	ctx, cancel := context.WithCancel(context.Background())
	k := &task[T]{cancel: cancel}
	t.background.Go(func() {
		defer cancel()
		value := work(ctx)
		t.post(func() { k.done, k.value = true, value })
	})
	return k
}

// ending is why a wait has ended.
type ending int

const (
	finished ending = iota
	timeUp
	nextStage
	killOrdered
	abortOrdered
)

// await follows the target until done holds, the stage's time is up or the operator steps in. done is asked only
// after the mailbox has been read, so whatever it sends comes before an abort or not at all.
func (t *target) await(done func() bool) ending {
	for {
		now := time.Now()
		due := !t.stage.Deadline.IsZero() && !now.Before(t.stage.Deadline)
		t.look(now, due)
		t.readMail()
		switch {
		case t.aborted:
			return abortOrdered
		case t.killNow:
			t.killNow = false
			return killOrdered
		case t.next:
			t.next = false
			return nextStage
		case (!t.paused || t.life.Gone()) && done():
			return finished
		case due && !t.stage.Deadline.IsZero() && !now.Before(t.stage.Deadline):
			return timeUp
		}
		t.sleep(t.stage.Deadline, t.nextLook())
	}
}

// awaitTask waits for slow work that no deadline limits. Only an abort cuts it short.
func awaitTask[T any](t *target, k *task[T]) T {
	for t.readMail(); !k.done; t.readMail() {
		if t.aborted {
			k.cancel()
		}
		<-t.wake
	}
	return k.value
}

// sleep returns when the target is roused, or at the earliest of the times that are not zero.
func (t *target) sleep(times ...time.Time) {
	until := earliest(times...)
	if until.IsZero() {
		<-t.wake
		return
	}
	if t.timer == nil {
		t.timer = time.NewTimer(time.Until(until))
	} else {
		t.timer.Reset(time.Until(until))
	}
	select {
	case <-t.wake:
	case <-t.timer.C:
	}
}

func earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// obey takes a command.
func (t *target) obey(c event.Command) {
	named, timed := c.ID != 0, t.stage.Stage == report.Drain || t.stage.Stage == report.Terminate
	stopping := t.verb != event.VerbWatch && (timed || t.stage.Stage == "") && !t.life.Gone()
	switch {
	case c.Op == event.Begin || c.Op == event.Skip:
		t.orders[c.Step] = c
	case c.Op == event.Abort:
		t.aborted = true
	case c.Op == event.Detach:
		t.attended = false
		t.aborted = t.aborted || t.paused && stopping || t.verb == event.VerbWatch
	case !stopping:
	case c.Op == event.Kill && (named || !t.Spared) && !t.DrainOnly:
		t.killNow, t.paused = true, false
	case c.Op == event.Next && (t.stage.Stage == report.Drain || named && t.began.IsZero()):
		t.next, t.paused = true, false
	case c.Op == event.Extend && timed:
		t.extend(operatorExtension)
	case c.Op == event.Pause && !t.paused && !t.stage.Held:
		t.pause()
	case c.Op == event.Resume && t.paused:
		t.resume()
	}
}
