package engine_test

import (
	"context"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// never is the delay of something that does not happen.
const never = time.Duration(-1)

// behaviour is how a fake target acts. Each delay counts from what causes it.
type behaviour struct {
	reports bool
	// drainsIn follows the request, exitsIn TERM, childExitsIn the child's own TERM, and diesIn KILL.
	drainsIn, exitsIn, childExitsIn, diesIn time.Duration
	child                                   bool
	// leavesAt counts from the start of the test.
	leavesAt time.Duration
	// asksFor is sent as an extend each second of the stop.
	asksFor   time.Duration
	writeRate int64
	listener  event.Listener
	drain     engine.Stage
}

type sent struct {
	at     time.Time
	signal proc.Signal
	// toDead is set if the process had exited, and the engine had been told so.
	toDead bool
}

// fake is a process in virtual time.
type fake struct {
	behaviour
	mu              sync.Mutex
	main, childLive bool
	swept, asking   bool
	seenDead        bool
	goneAt          time.Time
	exited          func()
	notify          func(bool)
	news            report.News
	status          report.Status
	sent            []sent
	timers          []*time.Timer
}

func newFake(b behaviour) *fake {
	f := &fake{behaviour: b, main: true, childLive: b.child, exited: func() {}, notify: func(bool) {}}
	f.status.Hello.Can = []string{report.CanDrain}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.after(b.leavesAt, func() { f.main = false })
	return f
}

// after makes a change and tells the engine of it.
func (f *fake) after(delay time.Duration, change func()) {
	if delay == never {
		return
	}
	f.timers = append(f.timers, time.AfterFunc(delay, func() {
		f.mu.Lock()
		change()
		if !f.main && !f.childLive && f.goneAt.IsZero() {
			f.goneAt = time.Now()
		}
		exited, notify := f.exited, f.notify
		f.mu.Unlock()
		exited()
		notify(true)
	}))
}

func (f *fake) record(sig proc.Signal, toDead bool) {
	f.sent = append(f.sent, sent{time.Now(), sig, toDead})
}

func (f *fake) Follow(exited func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.exited = exited
}

func (f *fake) Life() (proc.Life, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	life := proc.Life{Main: f.main}
	if f.seenDead = !f.main; f.childLive {
		life.Others = 1
	}
	return life, nil
}

func (f *fake) Signal(sig proc.Signal) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.record(sig, f.seenDead || !f.main && time.Since(f.goneAt) > 0 && !f.goneAt.IsZero())
	if sig == proc.TERM {
		f.after(f.exitsIn, func() { f.main = false })
	}
	return nil
}

func (f *fake) Sweep() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.swept || !f.childLive {
		return nil
	}
	f.swept = true
	f.record(proc.TERM, false)
	f.after(f.childExitsIn, func() { f.childLive = false })
	return []string{"child"}
}

func (f *fake) Kill() (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.main && !f.childLive {
		return 0, nil
	}
	f.record(proc.KILL, false)
	f.after(f.diesIn, func() { f.main, f.childLive = false, false })
	return 1, nil
}

func (f *fake) App() engine.App {
	if f.reports {
		return f
	}
	return nil
}

func (f *fake) Attach() func(context.Context) []string { return nil }
func (f *fake) Drain() engine.Stage                    { return f.drain }

func (f *fake) Sample() engine.Sample {
	var s engine.Sample
	s.WriteRate, s.Listener = &f.writeRate, f.listener
	return s
}

func (*fake) Evidence(context.Context) engine.Evidence { return engine.Evidence{Line: "asleep"} }
func (*fake) Save(engine.Evidence) (string, error)     { return "/evidence", nil }
func (*fake) CanRespawn() bool                         { return false }
func (*fake) Respawned(context.Context) string         { return "" }

func (f *fake) Release(bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, timer := range f.timers {
		timer.Stop()
	}
	f.asksFor = 0
}

func (f *fake) Notify(notify func(bool)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notify = notify
}

func (f *fake) Take() report.News {
	f.mu.Lock()
	defer f.mu.Unlock()
	news := f.news
	f.news = report.News{}
	return news
}

func (f *fake) Status() report.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

func (f *fake) Ended() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.main
}

func (f *fake) Tell(stage report.Stage, _ time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.asking {
		return
	}
	f.asking = true
	if stage == report.Drain {
		f.after(f.drainsIn, func() {
			f.news.Changes = append(f.news.Changes, report.Message{Type: report.TypePhase, Phase: report.PhaseDrained})
		})
	}
	var ask func()
	ask = func() {
		if f.asksFor > 0 {
			f.news.ExtendTo = time.Now().Add(f.asksFor)
			f.after(time.Second, ask)
		}
	}
	f.after(time.Millisecond, ask)
}
