package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// listInterval is how often a target's descendants are listed when nothing else has called for it.
const listInterval = 100 * time.Millisecond

// runner is the state of one target. Only its own goroutine touches it, the mailbox and the two flags aside.
type runner struct {
	Spec
	verb   event.Verb
	out    func(event.Event)
	policy policy.Policy
	kills  *lull

	mailbox
	exited, news atomic.Bool
	tasks        sync.WaitGroup

	// What the scheduler and the operator have said.
	orders                 map[event.Step]event.Command
	attended, paused       bool
	next, killNow, aborted bool

	began time.Time
	Situation
	countdown

	life      proc.Life
	listed    time.Time
	listFault error
	// phase is the furthest that the app has reported.
	phase report.Phase

	taken    []policy.Guard
	launched map[string]int
	inquiry  inquiry
	sweeping sweeping
	ledger   ledger
	mirror   mirror
}

func newRunner(verb event.Verb, spec Spec, attended bool, emit func(event.Event)) *runner {
	r := &runner{Spec: spec, verb: verb, out: emit, attended: attended, orders: map[event.Step]event.Command{}}
	r.wake = make(chan struct{}, 1)
	return r
}

func (r *runner) emit(body event.Body) {
	r.out(event.Event{Time: time.Now(), ID: r.ID, Target: r.Name, PID: r.PID, Body: body})
}

func (r *runner) note(text string) { r.emit(event.Note{Text: text}) }

// follow has the system and the sources wake the target.
func (r *runner) follow() {
	r.life.Main, r.listed = true, time.Now()
	r.System.Follow(func() {
		r.exited.Store(true)
		r.wakeUp()
	})
	changed := func() {
		r.news.Store(true)
		r.wakeUp()
	}
	for _, source := range r.Sources {
		source.Follow(changed)
	}
}

// ending is why a wait has ended.
type ending int

const (
	finished ending = iota
	timeUp
	nextOrdered
	killOrdered
	abortOrdered
)

// await follows the target until done holds, the stage's time is up or the operator steps in. done is asked only
// after the mailbox has been read, so whatever it sends comes before an abort or not at all.
func (r *runner) await(done func() bool) ending {
	for {
		due := passed(r.Deadline)
		r.look(due)
		r.readMail()
		mayAct := !r.paused || r.life.Gone()
		switch {
		case r.aborted:
			return abortOrdered
		case r.killNow:
			r.killNow = false
			return killOrdered
		case r.next:
			r.next = false
			return nextOrdered
		case mayAct && done():
			return finished
		case due && passed(r.Deadline): // a source or the operator may just have moved it
			return timeUp
		}
		r.sleep(r.Deadline, r.listed.Add(listInterval), r.inquiryDue())
	}
}

// look takes in whatever is due: exits, new descendants and the sources' news.
func (r *runner) look(deadline bool) {
	if r.exited.Swap(false) || passed(r.listed.Add(listInterval)) {
		r.list()
	}
	if r.news.Swap(false) || deadline {
		r.takeNews()
	}
	if r.paused && passed(r.told.Add(time.Second)) {
		r.tell() // or an app would run out of time on its own clock
	}
	r.inquireAhead()
}

func (r *runner) list() {
	life, err := r.System.Life()
	r.life, r.listed = life, time.Now()
	if err != nil && r.listFault == nil {
		r.listFault = err
		r.note("cannot follow all its descendants: " + err.Error())
	}
}

func (r *runner) takeNews() {
	for _, source := range r.Sources {
		news := source.Take()
		for _, body := range news.Events {
			switch body := body.(type) {
			case event.Phase:
				if !r.mirror.begun {
					r.phase = body.Phase
				}
				r.emit(body)
			case event.Countdown:
				r.mirrorStage(body)
			case event.Result:
				r.mirror.result = &body
			default:
				r.emit(body)
			}
		}
		r.grant(news.Needs)
	}
}

// meets reports whether a condition holds.
func (r *runner) meets(condition config.Condition) bool {
	for _, source := range r.Sources {
		if source.Meets(condition) {
			return true
		}
	}
	return !r.life.Main
}

// obey takes a command.
func (r *runner) obey(c event.Command) {
	steerable := r.verb != event.VerbWatch && !r.life.Gone() && r.Stage.Name != report.Kill && r.Stage.Name != event.StartStage
	switch c.Op {
	case event.Begin, event.Skip:
		r.orders[c.Step] = c
	case event.Abort:
		r.aborted = true
	case event.Detach:
		r.attended = false
		// Nobody is left to resume a pause, or to read a watch.
		if r.paused && steerable || r.verb == event.VerbWatch {
			r.aborted = true
		}
	default:
		if steerable {
			r.steer(c.Op, c.ID != 0)
		}
	}
}

// steer takes a command for a target that waits for its turn, drains or terminates. named is false for one to all.
func (r *runner) steer(op event.Op, named bool) {
	switch op {
	case event.Kill:
		if !r.policy.DrainOnly && (named || r.policy.Spared == "") {
			r.killNow, r.paused = true, false
		}
	case event.Next:
		if r.Stage.Name == report.Drain || named && r.began.IsZero() {
			r.next, r.paused = true, false
		}
	case event.Extend:
		r.extend(operatorExtension)
	case event.Pause:
		r.pause()
	case event.Resume:
		r.resume()
	}
}
