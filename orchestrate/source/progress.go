package source

import (
	"context"
	"reflect"
	"regexp"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

const (
	// firstLook spares a quick stop any look at all, and awaitInterval is for a drain that waits for a condition.
	firstLook     = 100 * time.Millisecond
	lookInterval  = 200 * time.Millisecond
	awaitInterval = 25 * time.Millisecond
	// hardWriting is the rate, in bytes a second, at which a process is taken to be saving something.
	hardWriting = 1 << 20
	// refusalPatience is how long a terminate stage may show no sign of life before that is noted.
	refusalPatience = 15 * time.Second
)

// Progress is the source for what a target's processes do: how many there are, what they write and what their titles
// say. It makes the target's progress, with the traffic's part in it.
type Progress struct {
	Main    *proc.Process
	Members func() []*proc.Process
	// Clients is the traffic's part of the progress.
	Clients func() event.Progress
	// Idle matches the title of a process that has no work in hand. It may be nil.
	Idle *regexp.Regexp
	// Store marks a data store, whose time is long already, and Reports an app that speaks for itself.
	Store, Reports bool
	// Unknown marks a program with no profile, which earns time for as long as it is seen to be finishing.
	Unknown bool
	// Crowd is how many targets the plan has. Looking is dear, so a crowd is looked at less often.
	Crowd int

	poller  poller
	changed func()
	writes  writeMeter

	mu              sync.Mutex
	now             engine.Situation
	begun           bool
	progress, shown event.Progress
	idle            bool
	// lively is when the target last showed a sign of stopping.
	lively time.Time
	// entered is when the present stage began.
	entered                    time.Time
	finishing                  finishing
	notedEarning, notedRefusal bool
}

// Follow implements engine.Source.
func (a *Progress) Follow(changed func()) { a.changed = changed }

// Tell implements engine.Source.
func (a *Progress) Tell(now engine.Situation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case now.Awaits == config.Idle && a.now.Awaits != config.Idle:
		a.idle = false
		a.poller.start(0, awaitInterval, a.poll)
	case !a.begun || now.Awaits != config.Idle && a.now.Awaits == config.Idle:
		slower := time.Duration(1 + a.Crowd/100)
		a.poller.start(min(firstLook*slower, time.Second/2), lookInterval*slower, a.poll)
	}
	if now.Stage.Name != a.now.Stage.Name {
		a.lively, a.entered = time.Now(), time.Now()
	}
	a.now, a.begun = now, true
}

func (a *Progress) poll() {
	a.record(a.Look(), isIdle(a.Idle, a.Main))
	a.lookForFinishing()
	a.changed()
}

func (a *Progress) lookForFinishing() {
	a.mu.Lock()
	terminating := a.now.Stage.Name == report.Terminate
	a.mu.Unlock()
	// One that ignores TERM is going on with its work, and not finishing it.
	if !a.Unknown || !terminating || a.Main.Ignores(proc.TERM) {
		return
	}
	now := readTree(a.Main, a.Members(), a.Reports)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finishing.add(now)
}

func (a *Progress) record(progress event.Progress, idle bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress, a.idle = progress, idle
	if progress.Listener != event.ListenerOpen || progress.WriteRate == nil || *progress.WriteRate >= hardWriting {
		a.lively = time.Now()
	}
}

// Look reads the target's progress now.
func (a *Progress) Look() event.Progress {
	members := a.Members()
	progress := a.Clients()
	progress.WriteRate = a.writes.rate(members)
	for _, p := range members {
		if p != a.Main {
			progress.Workers++
		}
	}
	return progress
}

func isIdle(title *regexp.Regexp, p *proc.Process) bool {
	return title != nil && title.MatchString(p.Again().Command())
}

// Take implements engine.Source.
func (a *Progress) Take() (news engine.News) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !reflect.DeepEqual(a.progress, a.shown) {
		a.shown = a.progress
		news.Events = append(news.Events, a.progress)
	}
	if a.now.Stage.Name != report.Terminate || a.now.Deadline.IsZero() {
		return news
	}
	noteOnce := func(noted *bool, text string) {
		if !*noted {
			*noted = true
			news.Events = append(news.Events, event.Note{Text: text})
		}
	}
	if until, why := a.earned(); until.After(time.Now()) {
		news.Needs = until
		noteOnce(&a.notedEarning, why)
	}
	// A long stage may be a wait for nothing: redis, for one, goes on serving when it cannot save.
	if !a.Reports && time.Since(a.lively) >= refusalPatience {
		noteOnce(&a.notedRefusal, "still listens and has written little for "+refusalPatience.String()+"; if it has refused to stop, its log says why")
	}
	return news
}

// earned is the time that the target gets once that of its terminate stage is up, and why.
func (a *Progress) earned() (until time.Time, why string) {
	switch {
	case a.Store || time.Now().Before(a.now.Deadline):
		return time.Time{}, ""
	case a.progress.WriteRate != nil && *a.progress.WriteRate >= hardWriting:
		return time.Now().Add(leastEarned), "is still writing to disk"
	}
	return a.finishing.earned(a.entered, a.now.Stage.Timeout)
}

// Meets implements engine.Source.
func (a *Progress) Meets(condition config.Condition) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return condition == config.Idle && a.idle
}

// Settle implements engine.Source. Progress shows that a process is busy, and never what it has lost.
func (a *Progress) Settle(context.Context, bool) engine.Account {
	a.poller.stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.now, a.shown = engine.Situation{}, a.progress
	return engine.Account{}
}

// writeMeter measures how fast some processes write to disk.
type writeMeter struct {
	mu       sync.Mutex
	readings []written
}

type written struct {
	at    time.Time
	bytes uint64
}

// rate is the mean over about the last second, or nil if it cannot be read.
func (w *writeMeter) rate(members []*proc.Process) *int64 {
	now, readable := written{at: time.Now()}, false
	for _, p := range members {
		if bytes, err := p.Written(); err == nil {
			now.bytes, readable = now.bytes+bytes, true
		}
	}
	if !readable {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.readings) > 1 && now.at.Sub(w.readings[1].at) >= time.Second {
		w.readings = w.readings[1:]
	}
	w.readings = append(w.readings, now)
	first := w.readings[0]
	if now.bytes <= first.bytes {
		return new(int64(0))
	}
	return new(int64(float64(now.bytes-first.bytes) / now.at.Sub(first.at).Seconds()))
}
