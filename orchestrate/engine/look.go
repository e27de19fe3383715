package engine

import (
	"context"
	"reflect"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// look takes in whatever is due: exits, new descendants, the app's reports, and the view from outside.
func (t *target) look(now time.Time, deadline bool) {
	if t.exited.Swap(false) || !now.Before(t.listed.Add(listInterval)) {
		t.list()
	}
	if t.urgent.Swap(false) || t.news.Load() && (deadline || !now.Before(t.taken.Add(newsInterval))) {
		t.takeNews()
	}
	if t.paused && now.Sub(t.told) >= time.Second {
		t.tell() // or the app would run out of time on its own clock
	}
	t.lookFromOutside(now)
	t.gatherAhead(now)
}

// nextLook is when look has something to do, unless the target is roused before.
func (t *target) nextLook() time.Time {
	next := earliest(t.listed.Add(listInterval), t.outside.due, t.evidenceDue())
	if t.news.Load() {
		return earliest(next, t.taken.Add(newsInterval))
	}
	return next
}

func (t *target) list() {
	life, err := t.System.Life()
	t.life, t.listed = life, time.Now()
	if err != nil && !t.unpinned {
		t.unpinned = true
		t.note("cannot follow all its descendants: " + err.Error())
	}
}

// connect listens to the app's reports, if it has any.
func (t *target) connect() {
	app := t.System.App()
	if app == nil || app == t.app {
		return
	}
	if t.app != nil {
		t.app.Notify(func(bool) {})
	}
	t.app = app
	app.Notify(func(urgent bool) {
		if urgent {
			t.urgent.Store(true)
		}
		if !t.news.Swap(true) || urgent {
			t.rouse()
		}
	})
	t.takeNews()
}

func (t *target) takeNews() {
	t.news.Store(false)
	t.taken = time.Now()
	news, was := t.app.Take(), t.phase
	for _, m := range news.Changes {
		switch m.Type {
		case report.TypePool:
			t.emit(event.Pool(m.Pool()))
		case report.TypeHook:
			t.emit(event.Hook{Hook: m.Hook()})
		case report.TypePhase:
			if t.phase.Reached(m.Phase) {
				continue // told again on a new connection
			}
			t.phase = m.Phase
			t.drained = t.drained || m.Phase == report.PhaseDrained
			t.emit(event.Phase{Phase: m.Phase})
		}
	}
	// An app that a signal has set draining has yet to learn its deadline.
	if !t.grant(news.ExtendTo) && t.phase != was && t.phase == report.PhaseDraining && !t.requested {
		t.tell()
	}
}

// outside is the view of a target that needs no help from it.
type outside struct {
	every time.Duration
	// eager is set while a drain waits for a condition.
	eager bool
	// due is zero while nothing is to be sampled, or a sample is being taken.
	due  time.Time
	busy bool
	last Sample
	at   time.Time
	// stirred is when the target last showed a sign of stopping, and doubted is set once the lack of one is noted.
	stirred time.Time
	doubted bool
}

// sampleIn asks for a sample, and for more at intervals after it.
func (t *target) sampleIn(delay time.Duration) {
	if !t.outside.busy {
		t.outside.due = earliest(t.outside.due, time.Now().Add(delay))
	}
}

func (t *target) lookFromOutside(now time.Time) {
	o := &t.outside
	if o.due.IsZero() || now.Before(o.due) {
		return
	}
	o.due, o.busy = time.Time{}, true
	// Nothing waits for this goroutine: a read of /proc can hang on a process that is stuck in the kernel.
	go func() {
		sample := t.System.Sample()
		t.post(func() {
			if o.busy = false; t.life.Gone() {
				return
			}
			if !reflect.DeepEqual(sample.Progress, o.last.Progress) {
				t.emit(sample.Progress)
			}
			t.noteRefusal(sample)
			if o.last, o.at = sample, now; o.eager {
				t.sampleIn(untilInterval)
			}
			t.sampleIn(o.every)
		})
	}()
}

// noteRefusal speaks up early in a long terminate stage that may be a wait for nothing: redis, for one, goes on serving
// when it cannot save.
func (t *target) noteRefusal(sample Sample) {
	const patience = 15 * time.Second
	o := &t.outside
	writes := sample.WriteRate == nil || *sample.WriteRate >= hardWriting
	if t.stage.Stage != report.Terminate || t.app != nil || sample.Listener != event.ListenerOpen || writes || o.stirred.IsZero() {
		o.stirred = time.Now()
	}
	if !o.doubted && time.Since(o.stirred) >= patience && t.verb != event.VerbWatch {
		o.doubted = true
		t.note("still listens and has written little for " + patience.String() + "; if it has refused to stop, its log says why")
	}
}

// clients is how many were connected at the last look.
func (o *outside) clients() int {
	if o.last.Connections == nil {
		return 0
	}
	return *o.last.Connections
}

// gathering is the evidence of why a target is stuck. It is taken shortly before the deadline, so that the kill
// need not wait for it.
type gathering struct {
	*task[Evidence]
	deadline time.Time
}

func (t *target) evidenceDue() time.Time {
	deadline := t.stage.Deadline
	if t.stage.Stage != report.Terminate || deadline.IsZero() || t.evidence.deadline.Equal(deadline) {
		return time.Time{}
	}
	return deadline.Add(-min(500*time.Millisecond, deadline.Sub(t.entered)/2))
}

func (t *target) gatherAhead(now time.Time) {
	if due := t.evidenceDue(); !due.IsZero() && !now.Before(due) && !t.life.Gone() {
		t.gather(t.stage.Deadline.Add(-t.stage.Deadline.Sub(due) / 10))
		t.evidence.deadline = t.stage.Deadline
	}
}

// gather begins to take evidence, with a time by which to make do with what has come.
func (t *target) gather(by time.Time) {
	k := &task[Evidence]{}
	t.evidence = gathering{task: k}
	go func() {
		ctx, cancel := context.WithDeadline(context.Background(), by)
		defer cancel()
		evidence := t.System.Evidence(ctx)
		t.post(func() { k.done, k.value = true, evidence })
	}()
}

// stuck returns the evidence that is at hand now.
func (t *target) stuck() Evidence {
	if k := t.evidence.task; k != nil && k.done {
		return k.value
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return t.System.Evidence(ctx)
}
