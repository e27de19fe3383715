package engine

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
)

// lastWordsPatience bounds the wait for the end of an app's connection, which a stray process may hold open.
const lastWordsPatience = 500 * time.Millisecond

// verdict judges a target that has left by itself.
func (t *target) verdict() event.Result {
	losses := slices.Clone(t.losses)
	if exit := t.life.Exit; exit != nil && (exit.Signal.Fault() || exit.Signal == 9) {
		losses = slices.Insert(losses, 0, "it was ended by "+exit.Signal.String())
	}
	if t.app != nil {
		for limit := time.Now().Add(lastWordsPatience); !t.app.Ended() && time.Now().Before(limit); {
			t.sleep(limit)
		}
		t.takeNews()
		losses = append(losses, t.app.Status().Losses(t.drained)...)
	}
	if len(losses) > 0 {
		return event.Result{Outcome: event.Incomplete, Reason: words.Few(losses, "; ")}
	}
	return event.Result{Outcome: event.Stopped}
}

// gone ends a stop whose tree has gone, with the result so far or else the verdict, unless something has taken its
// place.
func (t *target) gone(result event.Result) event.Result {
	if result.Outcome == "" {
		result = t.verdict()
	}
	t.stage.Deadline = time.Time{}
	if t.System.CanRespawn() {
		if reason := t.awaitRespawn(); reason != "" {
			result.Outcome, result.Reason = event.Respawned, reason
		}
	}
	return result
}

// awaitRespawn calls off the countdown if the watch lasts long enough to be seen.
func (t *target) awaitRespawn() (reason string) {
	watch, seen := spawn(t, t.System.Respawned), time.Now().Add(250*time.Millisecond)
	for t.readMail(); !watch.done && !t.aborted && time.Now().Before(seen); t.readMail() {
		t.sleep(seen)
	}
	if !watch.done && !t.aborted && t.stage.Stage != "" {
		t.stage, t.paused = event.Stage{Stage: t.stage.Stage, Action: "ended", Label: "ended"}, false
		t.announce()
		t.note("has exited; watching whether it is started again")
	}
	return awaitTask(t, watch)
}

// drainResult judges a drain that is all there is to do.
func (t *target) drainResult(stage Stage, end ending) event.Result {
	var unfinished []string
	switch clients := t.outside.clients(); {
	case end == finished:
	case t.app != nil && t.phase.Reached(report.PhaseDraining):
		unfinished = append([]string{"the app has not reported drained"}, t.app.Status().Busy()...)
	case clients > 0 && (stage.Until != "" || stage.Cuts):
		unfinished = []string{"it still has " + words.Count(clients, "client connection")}
	case stage.Until != "" || t.requested:
		unfinished = []string{"its drain has not finished"}
	}
	if t.app != nil {
		for _, hook := range t.app.Status().Hooks {
			if loss := hook.Loss(); loss != "" {
				unfinished = append(unfinished, loss)
			}
		}
	}
	if unfinished = append(unfinished, t.losses...); len(unfinished) > 0 {
		return event.Result{Outcome: event.Held, Reason: words.Few(unfinished, "; ")}
	}
	return event.Result{Outcome: event.Drained}
}

// drainedOnly allows for a drain that has ended the process, as nginx's does.
func (t *target) drainedOnly(result event.Result) event.Result {
	if t.life.Gone() {
		return t.verdict()
	}
	return result
}

func (t *target) abort() event.Result {
	if t.list(); t.life.Gone() {
		return t.verdict()
	}
	reason := "it was left running, and nothing was sent to it"
	switch {
	case t.stage.Stage == report.Drain && t.drained:
		reason = "it was left drained but running"
	case t.stage.Stage == report.Drain:
		reason = "it was left draining but running"
	case t.stage.Stage != "":
		reason = "it was left running after " + t.stage.Label + ", and may still exit"
	}
	return event.Result{Outcome: event.Aborted, Reason: reason}
}

func (t *target) whySpared() string {
	if t.Role == string(config.Store) {
		return "a data store is not killed without --kill always"
	}
	return "it may not be killed"
}

func (t *target) held() event.Result {
	if t.list(); t.life.Gone() {
		return t.gone(event.Result{})
	}
	evidence := t.stuck()
	result := event.Result{Outcome: event.Held, Reason: evidence.Line + "; " + t.whySpared() + ", so it was left running"}
	t.save(&result, evidence)
	return result
}

func (t *target) save(result *event.Result, evidence Evidence) {
	path, err := t.System.Save(evidence)
	if err != nil {
		t.note("cannot save why it was stuck: " + err.Error())
		return
	}
	result.Evidence = path
	result.Reason += "; see " + path
}
