package engine_test

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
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
	asksFor time.Duration
	// exit is how TERM ends it, and lost is what its source has to say afterwards.
	exit  proc.Exit
	lost  []event.Loss
	drain policy.Stage
	// call is what a Call does, and respawn the watch for one.
	call    func(context.Context) error
	respawn func(context.Context) string
}

type sent struct {
	at     time.Time
	signal proc.Signal
	// toDead is set if the process had exited, and the engine had been told so.
	toDead bool
}

// fake is a process in virtual time, and the source that watches it.
type fake struct {
	behaviour
	policy          policy.Policy
	mu              sync.Mutex
	main, childLive bool
	swept, asking   bool
	seenDead        bool
	goneAt          time.Time
	exited          func()
	changed         func()
	news            engine.News
	drained         bool
	ended           *proc.Exit
	sent            []sent
	timers          []*time.Timer
}

func newFake(b behaviour) *fake {
	f := &fake{behaviour: b, main: true, childLive: b.child, exited: func() {}, changed: func() {}}
	f.policy = policy.Policy{
		MaxExtend: 4 * time.Second, Drain: b.drain,
		Terminate: policy.Stage{Name: report.Terminate, Timeout: stageTime, Actions: []policy.Action{policy.Signal{Signal: proc.TERM}}},
		Kill:      policy.Stage{Name: report.Kill, Timeout: 5 * time.Second},
	}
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
		exited, changed := f.exited, f.changed
		f.mu.Unlock()
		exited()
		changed()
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
	life := proc.Life{Main: f.main, Exit: f.ended}
	f.seenDead = !f.main
	if f.childLive {
		life.Others = 1
	}
	return life, nil
}

func (f *fake) Signal(sig proc.Signal) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.record(sig, f.seenDead || !f.main && time.Since(f.goneAt) > 0 && !f.goneAt.IsZero())
	if sig == proc.TERM {
		f.after(f.exitsIn, func() { f.main, f.ended = false, &f.exit })
	}
	return nil
}

func (f *fake) Sweep(bool) (reached, spared []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.swept || !f.childLive || f.main {
		return nil, nil
	}
	f.swept = true
	f.record(proc.TERM, false)
	f.after(f.childExitsIn, func() { f.childLive = false })
	return []string{"child"}, nil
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

func (f *fake) Attach() func(context.Context) []string     { return nil }
func (f *fake) Policy() policy.Policy                      { return f.policy }
func (f *fake) RespawnWatch() func(context.Context) string { return f.respawn }

func (f *fake) Perform(ctx context.Context, _ policy.Action, _ func(string)) error {
	return f.call(ctx)
}

func (*fake) Explain(_ context.Context, found func(engine.Evidence)) {
	found(engine.Evidence{Line: "asleep"})
}

func (*fake) Save(context.Context, engine.Evidence) (string, error) { return "/evidence", nil }

func (f *fake) Release(context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, timer := range f.timers {
		timer.Stop()
	}
	f.asksFor = 0
}

// watcher is the fake as a source.
type watcher struct{ *fake }

func (w watcher) Follow(changed func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = changed
}

func (w watcher) Take() engine.News {
	w.mu.Lock()
	defer w.mu.Unlock()
	news := w.news
	w.news = engine.News{}
	return news
}

func (w watcher) Meets(config.Condition) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drained
}

func (w watcher) Settle(context.Context, bool) engine.Account {
	return engine.Account{Saw: []event.Source{event.SawReports}, Lost: w.lost}
}

func (w watcher) Tell(now engine.Situation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asking || !now.Requested && now.Stage.Name != report.Terminate {
		return
	}
	w.asking = true
	if now.Requested {
		w.after(w.drainsIn, func() { w.drained = true })
	}
	var ask func()
	ask = func() {
		if w.asksFor > 0 {
			w.news.Needs = time.Now().Add(w.asksFor)
			w.after(time.Second, ask)
		}
	}
	w.after(time.Millisecond, ask)
}

// guard takes so long to take, and counts its uses.
type guard struct {
	takes           time.Duration
	taken, released atomic.Int32
}

func (g *guard) Take(ctx context.Context) error {
	g.taken.Add(1)
	return taking(g.takes, nil)(ctx)
}

func (g *guard) Release(context.Context, bool) { g.released.Add(1) }

// taking is slow work that ends with err, or is cancelled.
func taking(long time.Duration, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
		case <-time.After(long):
		}
		return err
	}
}
