package source

import (
	"context"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/supervisor"
)

const (
	unitAskInterval    = 250 * time.Millisecond
	unitExtendInterval = 100 * time.Millisecond
	// statusInterval keeps a status that counts from filling the output.
	statusInterval = time.Second
	// unitLead is how far ahead systemd's timeout is kept before the terminate stage, and how much time the unit earns at once.
	unitLead = 3 * time.Second
	// unitMargin puts systemd's timeout after the deadline, at which other sources may still earn time.
	unitMargin = 500 * time.Millisecond
	// neverKill is the extension of a target that may not be killed. It has to outlast softstop.
	neverKill = 365 * 24 * time.Hour
)

// Unit is the source for a systemd unit. It shows the service's status, and keeps the two clocks in step.
//
// systemd has a stop timeout of its own, which starts when the service says that it is stopping. Unit extends that to
// softstop's deadline. The service may extend it further, and systemd does not show by how much. So at the deadline
// the unit earns time for as long as systemd goes on waiting.
type Unit struct {
	*supervisor.Unit
	// Spared marks a target that may not be killed.
	Spared bool

	asker, extender poller
	changed         func()

	mu    sync.Mutex
	now   engine.Situation
	begun bool
	state supervisor.UnitState
	// owed is the deadline less the time that this source has earned, and earned the latest that it has asked for.
	owed, earned time.Time
	shown        string
	shownAt      time.Time
}

// Follow implements engine.Source.
func (u *Unit) Follow(changed func()) { u.changed = changed }

// Tell implements engine.Source.
func (u *Unit) Tell(now engine.Situation) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.now = now
	if now.Deadline.After(u.earned) {
		u.owed = now.Deadline
	}
	if u.begun || now.Stage.Name == "" {
		return
	}
	u.begun = true
	u.asker.start(firstLook, unitAskInterval, u.ask)
	if u.Extendable {
		u.extender.start(0, unitExtendInterval, u.extend)
	}
}

func (u *Unit) ask() {
	state, err := u.State()
	if err != nil {
		return
	}
	u.mu.Lock()
	u.state = state
	u.mu.Unlock()
	u.changed()
}

// extend is repeated, because systemd forgets what it is told before its timeout has started.
func (u *Unit) extend() {
	if by := u.extension(); by > 0 {
		_ = u.Extend(by)
	}
}

func (u *Unit) extension() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	// Before it stops, an extension goes to its watchdog and its RuntimeMaxSec.
	case u.Spared && u.state.Stopping:
		return neverKill
	case u.now.Stage.Name == report.Terminate && !u.now.Deadline.IsZero():
		return time.Until(u.owed) + unitMargin
	}
	return unitLead
}

// Take implements engine.Source.
func (u *Unit) Take() (news engine.News) {
	u.mu.Lock()
	defer u.mu.Unlock()
	status := u.state.Status
	if status != "" && status != u.shown && time.Since(u.shownAt) >= statusInterval {
		u.shown, u.shownAt = status, time.Now()
		news.Events = append(news.Events, event.Note{Text: "status: " + status})
	}
	due := u.now.Stage.Name == report.Terminate && !u.now.Deadline.IsZero() && !time.Now().Before(u.now.Deadline)
	if due && u.systemdWaitsOn() {
		u.earned = time.Now().Add(unitLead)
		news.Needs = u.earned
	}
	return news
}

// systemdWaitsOn reports whether systemd still waits at the deadline for a reason other than softstop's extension, or
// a timeout that the operator has overruled.
func (u *Unit) systemdWaitsOn() bool {
	overruled := u.now.Stage.Timeout < u.Timeout
	keptWaiting := u.Spared && u.Extendable
	return u.state.Stopping && !overruled && !keptWaiting
}

// Meets implements engine.Source.
func (*Unit) Meets(config.Condition) bool { return false }

// Settle implements engine.Source.
func (u *Unit) Settle(_ context.Context, gone bool) (account engine.Account) {
	u.asker.stop()
	u.extender.stop()
	u.mu.Lock()
	begun, wasStopping := u.begun, u.state.Stopping || u.state.Killed
	u.now = engine.Situation{}
	u.mu.Unlock()
	switch {
	case !gone && begun && u.Spared && u.Extendable:
		u.ask()
		u.extend()
	case gone && wasStopping:
		// The exit status of a process that systemd has collected cannot be read on every kernel.
		if state, _ := u.State(); state.Killed {
			account.Lost = []event.Loss{event.KilledBySupervisor("systemd")}
		}
	}
	return account
}
