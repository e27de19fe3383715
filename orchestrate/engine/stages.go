package engine

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// stages runs the stop that has just begun: attach, drain, terminate, and kill if it comes to that.
func (r *runner) stages() event.Result {
	attach := &task[[]string]{done: true, cancel: func() {}}
	if work := r.System.Attach(); work != nil {
		attach = spawn(r, work)
	}
	defer attach.cancel()
	// A request on the socket cannot end the app, so it need not wait for attach.
	r.policy = r.System.Policy()
	if !policy.Has[policy.Request](r.policy.Drain) {
		if end := r.awaitAttach(attach); end != finished {
			return r.interrupted(end)
		}
	}
	end, err := r.drain()
	switch {
	case end == killOrdered || end == abortOrdered:
		return r.interrupted(end)
	case err != nil:
		return r.leave(event.Denied, err.Error())
	case r.policy.DrainOnly:
		return r.drainVerdict(end)
	}
	r.Deadline = time.Time{}
	if end := r.awaitAttach(attach); end != finished {
		return r.interrupted(end)
	}
	return r.terminate()
}

// awaitAttach asks for the policy again once attach has brought new facts.
func (r *runner) awaitAttach(attach *task[[]string]) ending {
	end := nextOrdered
	for end == nextOrdered {
		end = r.await(func() bool { return attach.done || r.life.Gone() })
	}
	for _, text := range attach.value {
		r.note(text)
	}
	attach.value, r.policy = nil, r.System.Policy()
	return end
}

// interrupted ends a stop in which the operator has stepped in.
func (r *runner) interrupted(end ending) event.Result {
	if end == killOrdered {
		return r.kill()
	}
	return r.abort()
}

// drain returns an error if the stop cannot go on.
func (r *runner) drain() (ending, error) {
	stage := r.policy.Drain
	if !r.life.Main {
		return finished, nil
	}
	if stage.Skipped != "" {
		r.note("drain skipped: " + stage.Skipped)
		return finished, nil
	}
	if stage.LeftOut != "" {
		r.note("drain signal skipped: " + stage.LeftOut)
	}
	todo := r.begin(stage)
	defer todo.end()
	end := r.await(todo.advance)
	return end, todo.denied
}

func (r *runner) terminate() event.Result {
	stage := r.policy.Terminate
	stage.Actions = slices.DeleteFunc(slices.Clone(stage.Actions), r.needless)
	if r.life.Gone() && len(stage.Actions) == 0 {
		return r.unlessRespawned(r.verdict())
	}
	todo := r.begin(stage)
	end := r.awaitExit(todo)
	todo.end()
	switch {
	case todo.denied != nil:
		return r.leave(event.Denied, todo.denied.Error())
	case end == abortOrdered:
		return r.abort()
	case r.life.Gone():
		return r.unlessRespawned(r.verdict())
	case end == killOrdered || r.policy.Spared == "":
		return r.kill()
	}
	return r.leaveHeld()
}

// awaitExit sees the terminate stage out. A target that is out of time and may not be killed waits for the operator.
func (r *runner) awaitExit(todo *actions) ending {
	done := func() bool {
		idle := todo.advance()
		r.sweep()
		stopped, abandoned := idle && r.life.Gone(), r.held && !r.attended
		return todo.denied != nil || stopped || abandoned
	}
	for {
		end := r.await(done)
		asksOperator := r.policy.Spared != "" && r.attended && !r.life.Gone()
		switch {
		case end == nextOrdered, end == timeUp && r.sweepAtDeadline():
		case end == timeUp && asksOperator:
			r.note("is out of time: " + r.evidence().Line)
			r.held, r.Deadline = true, time.Time{}
			r.announce()
		case end == abortOrdered && r.held:
			return timeUp
		default:
			return end
		}
	}
}

func (r *runner) kill() event.Result {
	evidence := r.evidence()
	r.guardKill()
	r.list()
	switch {
	case r.aborted:
		return r.abort()
	case r.life.Gone():
		return r.unlessRespawned(r.verdict())
	case r.verb != event.VerbKill:
		r.note("is stuck: " + evidence.Line)
	}
	r.paused = false
	before := r.Stage
	r.enter(r.policy.Kill, policy.Say(proc.KILL.String()))
	killed, err := r.killTree()
	switch {
	case err != nil:
		return r.withEvidence(evidence, r.leave(event.Denied, "cannot send KILL: "+err.Error()))
	case r.life.Gone() && killed == r.life.Needless:
		return r.unlessRespawned(r.verdict())
	case r.life.Gone():
		r.ledger.killed = new(event.KilledStuck(killed, evidence.Line))
		return r.unlessRespawned(r.withEvidence(evidence, r.verdict()))
	case killed == 0:
		r.Stage = before
		return r.abort()
	}
	return r.withEvidence(evidence, r.leave(event.Survived, "alive after KILL: "+r.inquireNow().Line))
}

// killTree returns how many KILLs it has sent by the time that the tree has gone, or the stage's time is up.
func (r *runner) killTree() (killed int, err error) {
	var sent time.Time
	for !r.life.Gone() && err == nil && !passed(r.Deadline) {
		r.readMail()
		// What appears later, such as a wrapper that outlives the target, is killed in its turn.
		if !r.aborted && time.Since(sent) >= listInterval {
			var n int
			n, err = r.System.Kill()
			if n > 0 && killed == 0 {
				r.emit(event.Signal{Signal: proc.KILL.String()})
				r.kills.await(r.Stage.Timeout / 10)
			}
			killed, sent = killed+n, time.Now()
		}
		if !r.exited.Swap(false) && err == nil {
			r.sleep(r.Deadline, time.Now().Add(listInterval))
		}
		r.list()
	}
	return killed, err
}

// unlessRespawned ends a stop whose tree has gone. The result stands, unless something has taken the target's place.
func (r *runner) unlessRespawned(result event.Result) event.Result {
	r.Deadline = time.Time{}
	work := r.System.RespawnWatch()
	if work == nil || r.aborted {
		return result
	}
	// The countdown is called off only if the watch lasts long enough to be seen.
	watch := spawn(r, work)
	r.linger(time.Now().Add(250*time.Millisecond), func() bool { return watch.done })
	if !watch.done && !r.aborted && r.Stage.Name != "" {
		r.paused = false
		r.show(r.Stage, policy.Say("ended"), time.Time{})
		r.note("has exited; watching whether it is started again")
	}
	successor := join(r, watch)
	switch {
	case successor == "":
		return result
	case result.Outcome == event.Stopped:
		result.Reason = successor
	default:
		result.Reason = string(result.Outcome) + " (" + result.Reason + "), and then " + successor
	}
	result.Outcome = event.Respawned
	return result
}

func (r *runner) abort() event.Result {
	r.list()
	if r.life.Gone() {
		return r.verdict()
	}
	switch {
	case r.Stage.Name == "":
		return r.leave(event.Aborted, "it was left running, and nothing was sent to it")
	case r.Stage.Name != report.Drain:
		return r.leave(event.Aborted, "it was left running after "+r.words.Label+", and may still exit")
	case !policy.Has[policy.Signal](r.Stage) && slices.Contains(r.taken, policy.Inside):
		return r.leave(event.Aborted, "it was left running, and its drain from inside was undone")
	case r.phase.Reached(report.PhaseDrained):
		return r.leave(event.Aborted, "it was left drained but running")
	}
	return r.leave(event.Aborted, "it was left draining but running")
}

// leaveHeld ends the stop of a target that is out of time and may not be killed.
func (r *runner) leaveHeld() event.Result {
	evidence := r.evidence()
	r.list()
	if r.life.Gone() {
		return r.unlessRespawned(r.verdict())
	}
	return r.withEvidence(evidence, r.leave(event.Held, evidence.Line+"; "+r.policy.Spared+", so it was left running"))
}
