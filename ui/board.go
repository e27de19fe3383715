package ui

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

const (
	tenth = 100 * time.Millisecond
	// batchEvery bounds how often reports cause a frame.
	batchEvery = 20 * time.Millisecond
)

// board shows a run, and then how it ended.
type board struct {
	*story
	c      *console
	launch *launch
	// cursor is a target, or 0 for the heading, which stands for all.
	cursor event.ID
	// listed is the order of the last frame.
	listed []*target
	top    int
	// asked holds the held targets about which the operator has been asked.
	asked   map[event.ID]bool
	ticking bool
}

// begin carries out a job and shows its board.
func (c *console) begin(job orchestrate.Job) {
	b := &board{story: newStory(job.Plan()), c: c, asked: map[event.ID]bool{}}
	c.board = b
	c.push(b)
	follow := func(feed *event.Feed, _ func(string)) {
		for batch := feed.Next(); batch != nil; batch = feed.Next() {
			c.post(func() { b.take(batch) })
			if _, last := batch[len(batch)-1].Body.(event.Summary); !last {
				time.Sleep(batchEvery)
			}
		}
	}
	b.launch = c.session.begin(job, follow, func(err error) {
		c.post(func() {
			if c.isOpen(b) {
				b.leave()
				c.push(&planScreen{c: c, refusal: err})
			}
		})
	})
	b.tick()
}

func (b *board) take(batch []event.Event) {
	b.apply(batch)
	switch {
	case !b.over():
		b.tick()
	case b.c.list == nil:
		b.c.closing = true
	case !b.launch.watch:
		clear(b.c.list.marks)
		b.c.list.returned = true
	}
}

func (b *board) leave() {
	b.c.board = nil
	b.c.leave(b)
}

// moving reports whether any target has a time that runs.
func (b *board) moving() bool {
	return slices.ContainsFunc(b.targets, func(t *target) bool { return t.stage.Stage != "" && !t.stage.Paused && !t.stage.Held })
}

func (b *board) tick() {
	if b.ticking || b.over() || !b.moving() {
		return
	}
	b.ticking = true
	b.c.after(tenth, func() {
		b.ticking = false
		b.tick()
	})
}

func (b *board) move(by int) {
	at := slices.Index(b.listed, b.target(b.cursor)) + by
	if b.cursor = 0; at >= 0 && len(b.listed) > 0 {
		b.cursor = b.listed[min(at, len(b.listed)-1)].ID
	}
}

// scope returns the unfinished targets that a key would act on and that pass a test.
func (b *board) scope(id event.ID, test func(*target) bool) (targets []*target) {
	for _, t := range b.targets {
		if (id == 0 || t.ID == id) && !t.finished && test(t) {
			targets = append(targets, t)
		}
	}
	return targets
}

// steerable reports whether a target is yet to stop, and is not already being killed.
func (b *board) steerable(t *target) bool {
	return !t.finished && t.step(b.plan.Verb) == event.StopStep && t.stage.Stage != report.Kill
}

func (b *board) killable(t *target) bool {
	return b.steerable(t) && !b.c.Request.Settings.DrainOnly
}

// next sends no Next to all, because that would also end every wait, and so undo the plan's order.
func (b *board) next(targets []*target) {
	var last []*target
	for _, t := range targets {
		if t.stage.Stage == report.Terminate {
			last = append(last, t)
		} else {
			b.launch.send(event.Next, t.ID)
		}
	}
	b.askToKill(last)
}

// askToKill asks once about the targets that may be killed, and then about each of the others by name.
func (b *board) askToKill(targets []*target) {
	ask := func(prompt string, targets []*target, no binding) {
		b.c.ask(question{
			text:   prompt,
			stands: func() bool { return slices.ContainsFunc(targets, b.killable) },
			answers: []binding{confirm("kill", func() {
				for _, t := range targets {
					if b.killable(t) {
						b.launch.send(event.Kill, t.ID)
					}
				}
			}), no},
		})
	}
	var ordinary []*target
	var names []string
	for _, t := range targets {
		if !t.Spared {
			ordinary, names = append(ordinary, t), append(names, t.name)
		}
	}
	if ordinary != nil {
		ask("Kill "+text.Few(names)+" now? Unfinished work is lost.", ordinary, b.c.decline("no"))
	}
	for _, t := range targets {
		if t.Spared {
			why := "The plan never kills it, and unfinished work is lost."
			if t.Role == "store" {
				why = "It is a data store, and what it has not saved is lost."
			}
			ask("Kill "+t.name+"? "+why, []*target{t}, binding{keys: "esc n", label: "no", do: func() {}})
		}
	}
}

// askAboutHeld asks about the next target for which the engine waits.
func (b *board) askAboutHeld() {
	for _, t := range b.targets {
		if !t.stage.Held {
			delete(b.asked, t.ID)
		} else if !b.asked[t.ID] {
			b.asked[t.ID] = true
			b.c.ask(question{
				text:   t.name + " is out of time, and is not killed unless you say so.",
				stands: func() bool { return t.stage.Held },
				answers: []binding{
					{keys: "e", label: "extend 10s", do: func() { b.launch.send(event.Extend, t.ID) }},
					{keys: "K", label: "kill", do: func() { b.askToKill([]*target{t}) }},
					{keys: "a", label: "leave it running", do: func() { b.launch.send(event.Abort, t.ID) }},
					{keys: "esc", label: "decide later", do: func() {
						for _, other := range b.targets {
							b.asked[other.ID] = other.stage.Held
						}
					}},
				},
			})
			return
		}
	}
}

// controls are the operator's commands, for one target or for all.
func (b *board) controls(id event.ID) []binding {
	if b.over() || b.launch.watch {
		return nil
	}
	send := func(op event.Op) func() { return func() { b.launch.send(op, id) } }
	live := b.scope(id, func(*target) bool { return true })
	steerable, killable := b.scope(id, b.steerable), b.scope(id, b.killable)
	advancing := b.scope(id, func(t *target) bool { return b.steerable(t) && (id != 0 || !t.waiting()) })
	pause := binding{keys: "p", label: "pause", help: "freeze the deadline and send nothing, or resume", do: send(event.Pause)}
	paused, running := 0, 0
	for _, t := range steerable {
		if t.stage.Paused {
			paused++
		} else if !t.stage.Held {
			running++
		}
	}
	if paused > 0 && running == 0 {
		pause.label, pause.do = "resume", send(event.Resume)
	}
	controls := []binding{
		binding{keys: "n", label: "next stage", help: "go to the next stage; asks before the kill stage", do: func() { b.next(advancing) }}.
			unless(advancing == nil, "there is no next stage"),
		binding{keys: "e", label: "extend", help: "add 10s to the deadline", do: send(event.Extend)}.
			unless(!slices.ContainsFunc(steerable, func(t *target) bool { return !t.waiting() }), "there is no deadline to extend"),
		pause.unless(paused+running == 0, "there is no deadline to freeze"),
		binding{keys: "K", label: "kill", help: "kill now; asks first, and for each data store by name", do: func() { b.askToKill(killable) }}.
			unless(killable == nil, "there is nothing to kill"),
		{keys: "a", label: "abort", help: "send nothing more, and leave it as it is", do: send(event.Abort)},
	}
	for i := range controls {
		if live == nil {
			controls[i].off = "it has already ended"
		}
	}
	return controls
}

func (b *board) keys() []binding {
	t := b.target(b.cursor)
	if t == nil && len(b.targets) == 1 {
		t = b.targets[0]
	}
	details := binding{keys: "enter", label: "details", help: "details of the target", spare: 1, do: func() { b.c.showTarget(b, t) }}
	back := binding{keys: "esc", help: "back to the list, once the plan has ended", do: func() { b.cursor = 0 }}
	if b.c.list != nil && !b.c.stopping() {
		back.label, back.do = "back to the list", func() {
			b.launch.send(event.Abort, 0)
			b.leave()
		}
	}
	return slices.Concat(b.controls(b.cursor), []binding{details.unless(t == nil, "move down to a target first"), back}, b.c.moves(b.move))
}
