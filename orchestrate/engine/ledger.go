package engine

import (
	"context"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

// settlePatience bounds the wait for the sources' last words, such as those on a socket that a stray process keeps open.
const settlePatience = 500 * time.Millisecond

// ledger is what the engine itself has seen of a stop. The sources add their accounts at the end.
type ledger struct {
	lost []event.Loss
	sent []proc.Signal
	// killed is set if the tree needed KILL.
	killed *event.Loss
}

// settle adds up the accounts, once no signal is left to send.
func (r *runner) settle() Account {
	ctx, cancel := context.WithTimeout(context.Background(), settlePatience)
	defer cancel()
	sum := Account{Saw: []event.Source{}, Lost: slices.Clone(r.ledger.lost)}
	for _, source := range r.Sources {
		account := source.Settle(ctx, r.life.Gone())
		sum.Saw = append(sum.Saw, account.Saw...)
		sum.Lost = append(sum.Lost, account.Lost...)
		sum.Cut = append(sum.Cut, account.Cut...)
		sum.Busy = append(sum.Busy, account.Busy...)
	}
	// A source that knows who has killed it says more than the exit does.
	if !slices.ContainsFunc(sum.Lost, isKill) {
		sum.Lost = slices.Concat(r.exitLosses(), sum.Lost)
	}
	r.Deadline = time.Time{}
	r.takeNews()
	return sum
}

func isKill(loss event.Loss) bool { return loss.Kind == event.LostKill }

// exitLosses judges how the processes have ended.
func (r *runner) exitLosses() (losses []event.Loss) {
	judge := func(who string, exit proc.Exit) {
		switch {
		case r.clean(exit):
		case exit.Signal != 0:
			losses = append(losses, event.Crashed(who, exit.Signal))
		default:
			losses = append(losses, event.ExitedWithError(who, exit.Code))
		}
	}
	if r.life.Exit != nil {
		judge("it", *r.life.Exit)
	}
	for _, failure := range r.life.Failures {
		judge(failure.Process, failure.Exit)
	}
	for _, job := range r.life.CutJobs {
		losses = append(losses, event.OrphanCut(job))
	}
	return losses
}

// clean follows systemd, for which an end by one of the signals that ask a process to stop is no failure.
func (r *runner) clean(exit proc.Exit) bool {
	switch {
	case exit.Code == 0 || slices.Contains(r.policy.OKExit, exit.Code):
		return true
	case exit.Signal == proc.KILL:
		return r.ledger.killed != nil // which is a loss of its own
	case exit.Signal == proc.PIPE || exit.Signal.AsksToStop():
		return true
	}
	asked := proc.Signal(exit.Code - 128)
	// A supervisor, a command or, in a watch, anyone may have done the asking.
	if r.ledger.sent == nil {
		return asked.AsksToStop()
	}
	return asked == proc.TERM || slices.Contains(r.ledger.sent, asked)
}

// verdict judges a target whose tree has gone.
func (r *runner) verdict() event.Result {
	account := r.settle()
	if r.mirror.result != nil {
		return *r.mirror.result
	}
	result := r.result(event.Stopped, account)
	switch {
	case r.ledger.killed != nil:
		// The evidence has said what was in hand.
		killed := []event.Loss{*r.ledger.killed}
		result.Outcome, result.Reason = event.Killed, words.Few(texts(killed, account.Lost), "; ")
		result.Losses = slices.Concat(killed, result.Losses)
	case len(result.Losses) > 0:
		result.Outcome, result.Reason = event.Incomplete, words.Few(texts(result.Losses), "; ")
		if evidence := r.inquiry.best; evidence != nil && slices.ContainsFunc(result.Losses, isKill) {
			result.Add(evidence.Line)
			result = r.withEvidence(*evidence, result)
		}
	case result.Unseen():
		result.Reason = "its work could not be seen"
	}
	if len(r.life.Strays) > 0 {
		result.Add("it may have left " + proc.List(r.life.Strays) + " running")
	}
	return result
}

// drainVerdict judges a drain that is all there is to do. Some end the process, as nginx's does.
func (r *runner) drainVerdict(end ending) event.Result {
	if r.life.Gone() {
		return r.verdict()
	}
	if why := r.policy.Drain.Skipped; why != "" {
		return r.leave(event.Held, "nothing can drain it: "+why)
	}
	account := r.settle()
	unfinished := texts(account.Lost)
	if !r.meets(config.Drained) {
		unfinished = slices.Concat(account.Busy, unfinished)
	}
	// An app that takes a signal and reports nothing has no way to say that it has finished.
	couldFinish := r.Requested || r.Awaits != config.Drained
	if unfinished == nil && end != finished && couldFinish {
		unfinished = []string{"its drain has not finished"}
	}
	result := r.result(event.Drained, account)
	if unfinished != nil {
		result.Outcome, result.Reason = event.Held, words.Few(unfinished, "; ")
	}
	return result
}

// leave ends the stop of a target that still runs.
func (r *runner) leave(outcome event.Outcome, reason string) event.Result {
	result := r.result(outcome, r.settle())
	result.Reason = reason
	return result
}

func (r *runner) result(outcome event.Outcome, account Account) event.Result {
	result := event.Result{Outcome: outcome, Saw: account.Saw, Losses: append([]event.Loss{}, slices.Concat(account.Lost, account.Cut)...)}
	if exit := r.life.Exit; exit != nil {
		result.ExitCode = &exit.Code
	}
	if !r.life.Gone() && r.verb != event.VerbWatch {
		result.Left = r.Stage.Name
	}
	return result
}

func texts(lists ...[]event.Loss) (all []string) {
	for _, loss := range slices.Concat(lists...) {
		all = append(all, loss.Text)
	}
	return all
}
