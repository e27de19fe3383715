package engine

import (
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

const (
	// hardWriting is the rate, in bytes a second, at which a process is taken to be saving something.
	hardWriting = 1 << 20
	// writingExtension is how much time that earns at once.
	writingExtension = 2 * time.Second
	// evidencePatience is how long a kill that has no deadline waits for stacks.
	evidencePatience = 300 * time.Millisecond
)

// stages runs the stop that has just begun.
func (t *target) stages() event.Result {
	attaching := t.attach()
	defer attaching.cancel()
	drain := t.System.Drain()
	// A request on the socket cannot end the app, so it need not wait for the agent.
	if len(drain.Actions) != 1 || !drain.Actions[0].IsRequest() {
		if end := t.awaitAttach(attaching); end != finished {
			return t.interrupted(end)
		}
		drain = t.System.Drain()
	}
	if result, over := t.drain(drain); over {
		return result
	}
	t.stage.Deadline = time.Time{}
	if end := t.awaitAttach(attaching); end != finished {
		return t.interrupted(end)
	}
	return t.terminate()
}

func (t *target) attach() *task[[]string] {
	if work := t.System.Attach(); work != nil {
		return spawn(t, work)
	}
	return &task[[]string]{done: true, cancel: func() {}}
}

func (t *target) awaitAttach(attaching *task[[]string]) ending {
	end := nextStage
	for end == nextStage {
		end = t.await(func() bool { return attaching.done || t.life.Gone() })
	}
	for _, text := range attaching.value {
		t.note(text)
	}
	attaching.value = nil
	t.connect()
	return end
}

// interrupted ends a stop in which the operator has stepped in.
func (t *target) interrupted(end ending) event.Result {
	if end == killOrdered {
		return t.killAtOnce()
	}
	return t.abort()
}

// drain reports whether the stop is over.
func (t *target) drain(stage Stage) (_ event.Result, over bool) {
	if stage.Skipped != "" || !t.life.Main {
		if t.life.Main {
			t.note("drain skipped: " + stage.Skipped)
		}
		if t.DrainOnly {
			return t.drainedOnly(event.Result{Outcome: event.Drained, Reason: "it has no drain"}), true
		}
		return event.Result{}, false
	}
	if stage.Limit != nil {
		// A program that cuts its clients at once is gone before the first regular look.
		t.outside.last = t.System.Sample()
	}
	text, label := stage.Describe()
	t.enter(report.Drain, text, label, stage.Timeout)
	if stage.Limit != nil {
		t.emit(t.outside.last.Progress)
	}
	todo := &actions{t: t, todo: stage.Actions}
	var settled time.Time
	// The last look comes too late for these two: a master can outlive the workers and listeners that it has ended.
	atLimit, queued := t.outside.clients(), 0
	end := t.await(func() bool {
		if stage.Limit != nil && time.Since(t.entered) < *stage.Limit {
			atLimit = t.outside.clients()
		}
		if last := t.outside.last; last.Listener == event.ListenerOpen && last.Queue != nil {
			queued = *last.Queue
		}
		if !todo.step() {
			return false
		}
		if settled.IsZero() {
			if settled, t.outside.eager = time.Now(), stage.Until != ""; t.outside.eager {
				t.sampleIn(0)
			}
		}
		switch {
		case todo.denied != "", !t.life.Main, t.drained, t.phase == report.PhaseDone:
			return true
		case stage.Until != "":
			return !t.outside.at.Before(settled) && t.outside.last.Meets(stage.Until)
		}
		return !todo.appsTurn
	})
	todo.end()
	t.outside.eager = false
	if queued > 0 && !t.life.Main {
		t.note("exited with " + words.Count(queued, "client") + " still waiting to be accepted")
	}
	clients := t.outside.clients()
	if cut := max(clients, atLimit); cut > 0 && !t.life.Main && stage.Limit != nil && time.Since(t.entered) >= *stage.Limit {
		t.losses = append(t.losses, fmt.Sprintf("it cut %s at its own limit of %s", words.Count(cut, "client connection"), *stage.Limit))
	}
	switch {
	case end == killOrdered || end == abortOrdered:
		return t.interrupted(end), true
	case todo.denied != "":
		return event.Result{Outcome: event.Denied, Reason: todo.denied}, true
	case t.DrainOnly:
		return t.drainedOnly(t.drainResult(stage, end)), true
	case clients > 0 && t.life.Main && end != finished && stage.Cuts:
		t.losses = append(t.losses, "the terminate stage cut "+words.Count(clients, "client connection")+" that the drain had not finished")
	}
	return event.Result{}, false
}

// Meets reports whether a drain's condition holds.
func (s Sample) Meets(condition config.Condition) bool {
	if condition == config.Idle {
		return s.Idle
	}
	return s.Connections != nil && *s.Connections == 0 && (s.Queue == nil || *s.Queue == 0)
}

func (t *target) terminate() event.Result {
	stage := t.Terminate
	stage.Actions = slices.DeleteFunc(slices.Clone(stage.Actions), func(a Action) bool {
		return !t.life.Main && !a.Essential || a.Needless != nil && a.Needless()
	})
	if !t.life.Main && len(stage.Actions) == 0 {
		if t.life.Gone() {
			return t.gone(event.Result{})
		}
		stage.Actions = []Action{{Text: "TERM to what is left", Label: "TERM", Signal: proc.TERM}}
	}
	text, label := stage.Describe()
	t.enter(report.Terminate, text, label, stage.Timeout)
	todo := &actions{t: t, todo: stage.Actions}
	defer todo.end()
	done := func() bool {
		idle := todo.step()
		if !t.life.Main && t.life.Others > 0 {
			if reached := t.System.Sweep(); len(reached) > 0 {
				t.emit(event.Signal{Signal: proc.TERM.String(), To: words.Few(reached, "; ")})
			}
		}
		return todo.denied != "" || idle && t.life.Gone() || t.stage.Held && !t.attended
	}
	for writing := false; ; {
		end := t.await(done)
		rate := t.outside.last.WriteRate
		switch {
		case todo.denied != "":
			return event.Result{Outcome: event.Denied, Reason: todo.denied}
		case t.life.Gone() && end != abortOrdered:
			return t.gone(event.Result{})
		case t.stage.Held && end != killOrdered:
			return t.held()
		case end == killOrdered || end == abortOrdered:
			todo.end()
			return t.interrupted(end)
		case end == nextStage:
		case t.Role != string(config.Store) && rate != nil && *rate >= hardWriting && t.grant(time.Now().Add(writingExtension)):
			if !writing {
				t.note("is still writing to disk, so it gets more time")
			}
			writing = true
		case !t.Spared:
			todo.end()
			return t.kill()
		case t.attended:
			t.note("is out of time: " + t.stuck().Line)
			t.stage.Held, t.stage.Deadline = true, time.Time{}
			t.announce()
		default:
			return t.held()
		}
	}
}

// killAtOnce is a kill that no deadline has led up to, so its evidence has yet to be taken.
func (t *target) killAtOnce() event.Result {
	limit := time.Now().Add(evidencePatience)
	t.gather(limit.Add(-evidencePatience / 10))
	for t.readMail(); !t.evidence.done && !t.aborted && time.Now().Before(limit); t.readMail() {
		t.sleep(limit)
	}
	if t.aborted {
		return t.abort()
	}
	return t.kill()
}

func (t *target) kill() event.Result {
	evidence := t.stuck()
	if t.list(); t.life.Gone() {
		return t.gone(event.Result{})
	}
	if t.verb != event.VerbKill {
		t.note("is stuck: " + evidence.Line)
	}
	t.paused = false
	t.enter(report.Kill, proc.KILL.String(), proc.KILL.String(), KillTimeout)
	killed, failure := 0, error(nil)
	for sent := (time.Time{}); !t.life.Gone() && failure == nil && time.Now().Before(t.stage.Deadline); {
		// What appears later, such as a wrapper that outlives the target, is killed in its turn.
		if t.readMail(); !t.aborted && (sent.IsZero() || time.Since(sent) >= listInterval) {
			var n int
			if n, failure = t.System.Kill(); n > 0 && killed == 0 {
				t.emit(event.Signal{Signal: proc.KILL.String()})
			}
			killed, sent = killed+n, time.Now()
		}
		if t.list(); !t.life.Gone() && failure == nil {
			t.sleep(t.stage.Deadline, t.listed.Add(listInterval))
			t.list()
		}
	}
	result := event.Result{Outcome: event.Killed, Reason: evidence.Line}
	switch {
	case failure != nil:
		result = event.Result{Outcome: event.Denied, Reason: "cannot send KILL: " + failure.Error()}
	case !t.life.Gone() && killed == 0:
		return t.abort()
	case !t.life.Gone():
		t.evidence = gathering{}
		result = event.Result{Outcome: event.Survived, Reason: "alive after KILL: " + t.stuck().Line}
	case killed == t.life.Needless:
		return t.gone(event.Result{})
	}
	if t.save(&result, evidence); result.Outcome == event.Killed {
		return t.gone(result)
	}
	return result
}

// watch follows a shutdown that something else drives.
func (t *target) watch() event.Result {
	end := t.await(func() bool {
		stage := t.stage.Stage
		switch {
		case t.phase.Reached(report.PhaseTerminating) || !t.life.Main && t.life.Others > 0:
			stage = report.Terminate
		case t.phase.Reached(report.PhaseDraining):
			stage = report.Drain
		}
		if stage != t.stage.Stage && t.stage.Stage != report.Terminate {
			if t.stage.Stage == "" {
				t.began = time.Now()
			}
			t.enter(stage, "begun elsewhere", "begun elsewhere", -1)
		}
		return t.life.Gone()
	})
	if end != finished {
		return event.Result{Outcome: event.Aborted, Reason: "it is still running"}
	}
	return t.verdict()
}
