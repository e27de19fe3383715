package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// nearKill is when a countdown begins to warn.
const nearKill = 3 * time.Second

const stageColumn = len("terminate ")

// attention sorts a board that does not fit on the screen.
type attention int

const (
	held attention = iota
	troubled
	failed
	paused
	active
	waiting
	done
)

func (t *target) nearKill(now time.Time) bool {
	return t.stage.Stage == report.Kill || t.stage.Stage == report.Terminate && t.counting() && t.left(now) <= nearKill
}

func (s *story) attention(t *target, now time.Time) attention {
	switch {
	case t.finished && t.exit(s.plan.Verb) == event.ExitDone:
		return done
	case t.finished:
		return failed
	case t.stage.Held:
		return held
	case t.stage.Paused:
		return paused
	case t.waiting():
		return waiting
	case t.nearKill(now),
		slices.ContainsFunc(t.pools, func(p *pool) bool { return p.State == report.Stuck || t.late(p, now) }),
		slices.ContainsFunc(t.hooks, func(h *hook) bool { return h.State == report.Failed || h.State == report.Timeout }):
		return troubled
	}
	return active
}

func (a attention) look() (sign string, t tone) {
	return [...]string{"?", "!", "✗", "‖", "▶", "·", "✓"}[a], [...]tone{bad, warn, bad, warn, accent, faint, good}[a]
}

// layout is what all lines of a frame share.
type layout struct {
	now                 time.Time
	width, name, barLen int
}

func (s *story) layOut(width int) layout {
	l := layout{now: time.Now(), width: width, barLen: min(max(width/9, 6), 24)}
	for _, t := range s.targets {
		l.name = max(l.name, ansi.StringWidth(t.name))
	}
	l.name = min(max(l.name, 10), max(width/4, 10))
	return l
}

func (b *board) view(width, height int) (string, []string, string) {
	l := b.layOut(width)
	var body []string
	for _, note := range b.notes[max(len(b.notes)-2, 0):] {
		body = append(body, "   "+warn.paint(brief(note)))
	}
	if b.over() {
		body = append(body, b.axis(l))
	}
	room := max(height-len(body), 1)
	b.listed = slices.Clone(b.targets)
	ranks := make([]attention, len(b.targets))
	for i, t := range b.targets {
		ranks[i] = b.attention(t, l.now)
	}
	rank := func(t *target) attention { return ranks[t.ID-1] }
	if len(b.listed) > room {
		slices.SortStableFunc(b.listed, func(x, y *target) int { return int(rank(x) - rank(y)) })
	}
	under := b.share(l, room, rank)
	at := slices.Index(b.listed, b.target(b.cursor))
	fits := room - len(under[b.cursor])
	b.top = max(min(b.top, at, len(b.listed)-fits), at-fits+1, 0)
	for _, t := range b.listed[b.top:min(b.top+fits, len(b.listed))] {
		pointer, name := " ", strong.paint(fit(t.name, l.name))
		if t.ID == b.cursor {
			pointer, name = "›", chosen.paint(fit(t.name, l.name))
		}
		sign, tone := rank(t).look()
		line := pointer + tone.paint(sign) + " " + name + "  " + b.state(t, l)
		if len(under[t.ID]) == 0 && !t.finished {
			line = join(line, faint.paint(t.gist()))
		}
		body = append(append(body, line), under[t.ID]...)
	}
	return b.heading(l.now), body, b.status(len(b.listed) > room)
}

// share divides the lines that the targets leave free among their pools and hooks. The cursor's target comes first,
// and those that have ended well come last.
func (b *board) share(l layout, room int, rank func(*target) attention) map[event.ID][]string {
	under := map[event.ID][]string{}
	free := room - len(b.targets)
	if t := b.target(b.cursor); t != nil {
		under[t.ID] = trim(b.lines(t, l), min(max(free, room/2), room-1))
		free -= len(under[t.ID])
	}
	if free <= 0 {
		return under
	}
	byRank := slices.Clone(b.targets)
	slices.SortStableFunc(byRank, func(x, y *target) int { return int(rank(x) - rank(y)) })
	for _, group := range [][]attention{{held, troubled, failed, paused, active}, {waiting, done}} {
		var targets []*target
		var wanted [][]detail
		total := 0
		for _, t := range byRank {
			if t.ID != b.cursor && slices.Contains(group, rank(t)) {
				lines := b.lines(t, l)
				targets, wanted, total = append(targets, t), append(wanted, lines), total+len(lines)
			}
		}
		if total > free && group[0] == waiting {
			break
		}
		granted := make([]int, len(targets))
		for left := min(total, free); left > 0; {
			for i := range granted {
				if left > 0 && granted[i] < len(wanted[i]) {
					granted[i]++
					left--
					free--
				}
			}
		}
		for i, t := range targets {
			under[t.ID] = trim(wanted[i], granted[i])
		}
	}
	return under
}

func (b *board) lines(t *target, l layout) []detail {
	if t.finished {
		return append(b.ending(t, l.width), t.work(l)...)
	}
	return t.work(l)
}

func (b *board) heading(now time.Time) string {
	title := b.title()
	if b.cursor == 0 {
		title = "›" + chosen.paint(title)
	} else {
		title = " " + strong.paint(title)
	}
	if b.over() {
		return title
	}
	var counts [done + 1]int
	for _, t := range b.targets {
		counts[b.attention(t, now)]++
	}
	count := func(a attention, what string) string {
		if counts[a] == 0 {
			return ""
		}
		_, tone := a.look()
		return tone.paint(fmt.Sprintf("%d %s", counts[a], what))
	}
	var elapsed string
	if b.moving() {
		elapsed = tenths(now.Sub(b.began))
	}
	return join(title, count(done, "done"), count(failed, "ended badly"), count(held, "held"), count(paused, "paused"), elapsed)
}

func (s *story) title() string {
	if s.over() {
		return "Ended: " + text.Summary(*s.summary)
	}
	doing := map[event.Verb]string{event.VerbKill: "Killing", event.VerbStart: "Starting", event.VerbRestart: "Restarting", event.VerbWatch: "Watching"}[s.plan.Verb]
	if doing == "" {
		doing = "Stopping"
	}
	return doing + " " + words.Count(len(s.targets), "target")
}

func (b *board) status(sorted bool) string {
	var scope, order string
	switch t := b.target(b.cursor); {
	case b.over():
		scope = b.legend()
	case b.launch.watch:
		scope = "Watching only: nothing is sent."
	case t != nil:
		scope = "Keys act on " + t.name + ". The heading stands for all."
	case len(b.targets) > 1:
		scope = "Keys act on all targets. ↓ picks one."
	}
	if sorted {
		order = "Most urgent first."
	}
	return join(faint.paint(scope), faint.paint(order))
}

// tenths keeps its last digit, so that a running time does not jump about.
func tenths(d time.Duration) string {
	d = max(d, 0).Round(tenth)
	if d >= time.Minute {
		return fmt.Sprintf("%dm%04.1fs", d/time.Minute, (d % time.Minute).Seconds())
	}
	return fmt.Sprintf("%.1fs", d.Seconds())
}

// state is what follows a target's name.
func (s *story) state(t *target, l layout) string {
	stage := brief(string(t.stage.Stage))
	switch {
	case s.over():
		return s.timeline(t, l) + "  " + s.outcomes(t)
	case t.finished:
		return s.outcomes(t)
	case t.waiting() && t.stage.Paused:
		return join(s.outcomes(t), warn.paint("paused"), s.waitsFor(t))
	case t.waiting():
		return join(s.outcomes(t), s.waitsFor(t))
	case t.stage.Held:
		return stage + " " + bad.paint("held: out of time, and waits for you")
	case t.stage.Deadline.IsZero() && !t.stage.Paused:
		return stage + " for " + tenths(l.now.Sub(t.spans[len(t.spans)-1].from))
	}
	left, tone := t.left(l.now), accent
	count := tenths(left) + " left"
	if t.stage.Paused {
		tone, count = warn, "paused, "+count
	} else if t.nearKill(l.now) {
		tone = bad
	}
	parts := []string{fit(stage, stageColumn) + bar(float64(left)/float64(max(t.length, 1)), l.barLen, tone) + " " + tone.paint(count)}
	at := slices.IndexFunc(t.Stages, func(p event.PlannedStage) bool { return p.Stage == t.stage.Stage })
	for _, next := range t.Stages[at+1:] {
		switch {
		case at < 0, next.Skipped && next.Stage != report.Kill:
		case next.Stage != report.Kill:
			parts = append(parts, faint.paint("→  "+brief(string(next.Stage))+" "+text.MS(next.TimeoutMS)))
		case t.Spared:
			parts = append(parts, faint.paint("→  ask"))
		case !next.Skipped:
			parts = append(parts, faint.paint("→  kill"))
		}
	}
	return join(parts...)
}

func (s *story) waitsFor(t *target) string {
	if s.plan.Verb == event.VerbWatch {
		return faint.paint("running; no shutdown seen yet")
	}
	step := t.step(s.plan.Verb)
	var names []string
	for _, wait := range text.Waits(s.plan, t.Target, step) {
		if other := s.target(wait.ID); other != nil && !other.finished && (step == event.StartStep || !other.stopped()) {
			names = append(names, other.name)
		}
	}
	switch {
	case names != nil && step == event.StartStep:
		return "waits for " + text.Few(names) + " to start"
	case names != nil:
		return "waits for " + text.Few(names)
	case s.plan.Parallel > 0:
		return fmt.Sprintf("waits for its turn, %d at a time", s.plan.Parallel)
	}
	return faint.paint("about to begin")
}

// outcomes leaves the reasons to the lines below.
func (s *story) outcomes(t *target) string {
	var parts []string
	for _, result := range t.results {
		result.Reason = ""
		line, tone := text.Result(result), good
		if result.Outcome == event.Started && t.newPID != 0 {
			line += fmt.Sprintf(" as PID %d", t.newPID)
		}
		if result.Outcome.Exit(s.plan.Verb) != event.ExitDone {
			tone = bad
		}
		parts = append(parts, tone.paint(line))
	}
	return strings.Join(parts, ", ")
}
