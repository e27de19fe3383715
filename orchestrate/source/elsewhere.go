package source

import (
	"context"
	"fmt"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/proc"
)

const (
	elsewhereInterval = 100 * time.Millisecond
	// resultPatience leaves the other softstop the time to watch for a respawn.
	resultPatience = 5 * time.Second
)

// Elsewhere is the source, in a watch, for what another softstop does to the target. That one's record has its stages
// and signals, and what its agent sees inside a JVM, to which a watch does not attach.
type Elsewhere struct {
	Main *proc.Process
	// Reports is the watch's own connection to the app. While there is one, the record's copy of its news is not needed.
	Reports *Reports

	poller  poller
	changed func()
	begin   sync.Once

	// reading guards the other softstop and its record, which may be nil.
	reading sync.Mutex
	by      *proc.Process
	record  *history.Follower
	stage   event.Countdown
	settled bool

	mu   sync.Mutex
	news []event.Body
}

// Follow implements engine.Source.
func (e *Elsewhere) Follow(changed func()) { e.changed = changed }

// Tell implements engine.Source.
func (e *Elsewhere) Tell(engine.Situation) {
	e.begin.Do(func() { e.poller.start(0, elsewhereInterval, e.poll) })
}

func (e *Elsewhere) poll() {
	e.reading.Lock()
	defer e.reading.Unlock()
	if e.settled {
		return
	}
	_, by := proc.Claimed([]*proc.Process{e.Main})
	if by != nil && (e.by == nil || !by.Continues(e.by)) {
		e.closeRecord()
		e.by = by
		e.say(event.Note{Text: fmt.Sprintf("is being stopped by another softstop, PID %d of %s", by.PID, by.User())})
	}
	if by != nil && e.record == nil {
		e.record = history.Follow(by, e.Main.PID)
	}
	ended := e.readRecord()
	claimEnded := by == nil && e.by != nil
	hasLetGo := claimEnded && (e.record == nil || !e.by.StillRuns())
	if !ended && hasLetGo && e.Main.StillRuns() {
		e.end("the other softstop has left it running")
	}
}

// readRecord reports whether it has come to the stop's result.
func (e *Elsewhere) readRecord() (ended bool) {
	if e.record == nil {
		return false
	}
	for _, body := range e.record.Next() {
		switch body := body.(type) {
		case event.Countdown:
			e.stage = body
			e.say(body)
		case event.Signal, event.Note:
			e.say(body)
		case event.Result:
			if e.Main.StillRuns() {
				e.end(fmt.Sprintf("the other softstop's stop has ended as %s: %s", body.Outcome, body.Reason))
			} else {
				e.say(body)
				e.closeRecord()
			}
			return true
		case event.Phase, event.Pool, event.Hook:
			if e.Reports.Client() == nil {
				e.say(body)
			}
		}
	}
	return false
}

// end calls off the countdown of a stop that is over while its target runs.
func (e *Elsewhere) end(note string) {
	if e.stage.Stage != "" {
		e.say(event.Countdown{Stage: e.stage.Stage, Action: "left running", Label: "left running"})
	}
	e.say(event.Note{Text: note})
	e.closeRecord()
	e.by, e.stage = nil, event.Countdown{}
}

func (e *Elsewhere) closeRecord() {
	if e.record != nil {
		e.record.Close()
		e.record = nil
	}
}

func (e *Elsewhere) say(body event.Body) {
	e.mu.Lock()
	e.news = append(e.news, body)
	e.mu.Unlock()
	e.changed()
}

// Take implements engine.Source.
func (e *Elsewhere) Take() (news engine.News) {
	e.mu.Lock()
	defer e.mu.Unlock()
	news.Events, e.news = e.news, nil
	return news
}

// Meets implements engine.Source.
func (*Elsewhere) Meets(config.Condition) bool { return false }

// Settle implements engine.Source. The other softstop records its result a moment after the target has gone.
func (e *Elsewhere) Settle(_ context.Context, gone bool) engine.Account {
	e.poller.stop()
	e.reading.Lock()
	defer e.reading.Unlock()
	for limit := time.Now().Add(resultPatience); gone && e.record != nil; time.Sleep(5 * time.Millisecond) {
		mayWriteMore := e.by.StillRuns() && time.Now().Before(limit)
		if e.readRecord() || !mayWriteMore {
			break
		}
	}
	e.closeRecord()
	e.settled = true
	return engine.Account{}
}
