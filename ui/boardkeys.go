package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

func (b *board) actions() []action {
	const pickOne = "move down to a target first"
	t := b.selected()
	details := bind("enter", "details", "details of the target", func() tea.Cmd { return b.c.open(newTargetDetails(b, t)) })
	log := bind("l", "log", "open the target's log", func() tea.Cmd { return b.c.open(newLog(b.c, t.name, t.logRef())) })
	back := bind("esc", "", "to the heading; back, once the plan has ended", just(func() { b.cursor = 0 }))
	if b.c.list != nil && !b.steering() {
		back = back.labelled("back")
		back.do = b.leave
	}
	return slices.Concat(
		b.controls(b.cursor),
		[]action{details.unless(t == nil, pickOne).spare(2), log.unless(t == nil, pickOne).spare(1), back},
		b.c.moves(b.move),
		b.c.everywhere(),
	)
}

// controls are the operator's commands, for one target or for all.
func (b *board) controls(id event.ID) []action {
	if !b.steering() {
		return nil
	}
	live := slices.DeleteFunc(slices.Clone(b.tracks), func(t *track) bool { return t.finished || id != 0 && t.ID != id })
	steerable := those(live, b.steerable)
	begun := those(steerable, (*track).inStage)
	killable := those(steerable, b.killable)
	// From the heading, to begin the targets that wait would undo the plan's order.
	advancing := begun
	if id != 0 {
		advancing = steerable
	}
	controls := []action{
		bind("n", "next stage", "go on to the next stage; asks first", just(func() { b.askToAdvance(advancing) })).
			unless(advancing == nil, "there is no next stage"),
		bind("e", "extend", "add 10s to the deadline", b.sending(event.Extend, id)).
			unless(begun == nil, "there is no deadline to extend"),
		b.pause(id, steerable),
		bind("K", "kill", "kill now; asks first, and for each data store by name", just(func() { b.askToKill(killable) })).
			unless(killable == nil, "there is nothing to kill"),
		bind("a", "abort", "send nothing more, and leave it as it is", b.sending(event.Abort, id)),
	}
	if len(live) == 0 {
		for i := range controls {
			controls[i].off = "it has already ended"
		}
	}
	return controls
}

func (b *board) pause(id event.ID, steerable []*track) action {
	const about = "freeze the deadline and send nothing, or resume"
	paused := those(steerable, func(t *track) bool { return t.stage.Paused })
	running := those(steerable, func(t *track) bool { return !t.stage.Paused && !t.stage.Held })
	if paused != nil && running == nil {
		return bind("p", "resume", about, b.sending(event.Resume, id))
	}
	return bind("p", "pause", about, b.sending(event.Pause, id)).unless(running == nil, "there is no deadline to freeze")
}

func (b *board) sending(op event.Op, id event.ID) func() tea.Cmd {
	return just(func() { b.launch.send(op, id) })
}

// steerable reports whether a target is yet to stop, and is not already being killed.
func (b *board) steerable(t *track) bool {
	return !t.finished && t.step(b.plan.Verb) == event.StopStep && t.stage.Stage != report.Kill
}

func (b *board) killable(t *track) bool { return b.steerable(t) && !b.c.Request.Settings.DrainOnly }

// askToAdvance asks even before a stage that is not the kill. Its key is also the "no" of every question, so one that
// comes late or twice must not end a drain.
func (b *board) askToAdvance(tracks []*track) {
	early := those(tracks, func(t *track) bool { return t.stage.Stage != report.Terminate })
	if early == nil {
		b.askToKill(those(tracks, b.killable))
		return
	}
	prompt, label := "End the drain of "+few(early)+" now? Unfinished work may be lost.", "end the drain"
	if early[0].waiting() {
		prompt, label = "Begin "+few(early)+" now, out of the plan's order?", "begin"
	}
	stage := early[0].stage.Stage
	stillThere := func(t *track) bool { return b.steerable(t) && t.stage.Stage == stage }
	b.askToSend(event.Next, early, stillThere, prompt, label, b.c.questions.decline("no"))
}

// askToKill asks once about the targets that may be killed, and then about each of the others by name.
func (b *board) askToKill(tracks []*track) {
	if ordinary := those(tracks, func(t *track) bool { return !t.Spared }); ordinary != nil {
		b.askToSend(event.Kill, ordinary, b.killable, "Kill "+few(ordinary)+" now? Unfinished work is lost.", "kill", b.c.questions.decline("no"))
	}
	for _, t := range those(tracks, func(t *track) bool { return t.Spared }) {
		why := "The plan never kills it, and unfinished work is lost."
		if t.Role == "store" {
			why = "It is a data store, and what it has not saved is lost."
		}
		b.askToSend(event.Kill, []*track{t}, b.killable, "Kill "+t.name+"? "+why, "kill", bind("esc n", "no", "", just(func() {})))
	}
}

// askToSend sends a command, after a "y", to those of some targets to which it still applies.
func (b *board) askToSend(op event.Op, tracks []*track, applies func(*track) bool, prompt, label string, no action) {
	yes := confirm(label, just(func() {
		for _, t := range those(tracks, applies) {
			b.launch.send(op, t.ID)
		}
	}))
	b.c.questions.ask(question{text: prompt, answers: []action{yes, no}, stands: func() bool { return slices.ContainsFunc(tracks, applies) }})
}

// askAboutHeld asks about the next target for which the engine waits.
func (b *board) askAboutHeld() {
	for _, t := range b.tracks {
		if !t.stage.Held {
			delete(b.asked, t.ID)
		} else if !b.asked[t.ID] && b.steering() {
			b.asked[t.ID] = true
			b.c.questions.ask(b.heldQuestion(t))
			return
		}
	}
}

func (b *board) heldQuestion(t *track) question {
	return question{
		text:   t.name + " is out of time, and is not killed unless you say so.",
		stands: func() bool { return t.stage.Held },
		answers: []action{
			bind("e", "extend 10s", "", b.sending(event.Extend, t.ID)),
			bind("K", "kill", "", just(func() { b.askToKill([]*track{t}) })),
			bind("a", "leave it running", "", b.sending(event.Abort, t.ID)),
			bind("esc", "decide later", "", just(func() {
				for _, other := range b.tracks {
					b.asked[other.ID] = other.stage.Held
				}
			})),
		},
	}
}

// those returns the tracks that pass a test, or nil.
func those(tracks []*track, test func(*track) bool) (passed []*track) {
	for _, t := range tracks {
		if test(t) {
			passed = append(passed, t)
		}
	}
	return passed
}

func few(tracks []*track) string {
	names := make([]string, len(tracks))
	for i, t := range tracks {
		names[i] = t.name
	}
	return text.Few(names)
}
