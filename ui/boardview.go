package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/charmbracelet/lipgloss"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

const (
	// signColumn holds the cursor and the sign, and stageColumn the longest stage.
	signColumn  = 3
	stageColumn = len("terminate ")
	// leastLogHeight is a rule and three lines.
	leastLogHeight = 4
)

// layout is what all lines of a frame share.
type layout struct {
	now time.Time
	// These are the widths of the screen, a name, a bar and the timeline.
	width, name, barLen, timeline int
}

func newLayout(now time.Time, width int, tracks []*track) layout {
	const leastName = 10
	l := layout{now: now, width: width, name: leastName, barLen: min(max(width/9, 6), 24)}
	for _, t := range tracks {
		l.name = max(l.name, lipgloss.Width(t.name))
	}
	l.name = min(l.name, max(width/4, leastName))
	return l
}

// layOut gives the timeline what the names and the longest outcome leave, so that no line of it is too wide.
func (s *story) layOut(width int) layout {
	l := newLayout(time.Now(), width, s.tracks)
	if !s.over() {
		return l
	}
	outcome := 0
	for _, t := range s.tracks {
		outcome = max(outcome, lipgloss.Width(s.outcomes(t)))
	}
	l.timeline = min(max(width-signColumn-l.name-outcome-2*columnGap-1, 8), 100)
	return l
}

func (b *board) View() string {
	l := b.layOut(b.c.width)
	var body []string
	for _, note := range last(b.notes, 2) {
		body = append(body, " "+warn.Render("!")+" "+strong.Render(brief(note)))
	}
	if b.over() {
		body = append(body, b.axis(l))
	}
	room := max(b.c.bodyHeight()-len(body), 1)
	logHeight := b.logHeight(l, room)
	room -= logHeight
	body = append(body, b.rows(l, room)...)
	if logHeight > 0 {
		body = append(body, make([]string, max(b.c.bodyHeight()-logHeight-len(body), 0))...)
		for _, line := range b.log.view(b.logged.name, l.width-2, logHeight) {
			body = append(body, " "+line)
		}
	}
	return b.c.page(b.heading(l.now), body, b.status(len(b.tracks) > room))
}

// logHeight is the room that the targets leave, up to half. The target under the cursor gets some in any case.
func (b *board) logHeight(l layout, room int) int {
	if b.log == nil || len(b.log.lines) == 0 || room < 2*leastLogHeight {
		return 0
	}
	free := room - len(b.tracks) - 1
	for _, t := range b.tracks {
		if free < leastLogHeight {
			break
		}
		// While the plan goes on, the log matters more than the pools and hooks of what has ended.
		if b.over() || t.inStage() {
			free -= len(b.lines(t, l))
		}
	}
	if free < leastLogHeight && b.cursor == 0 {
		return 0
	}
	return min(max(free, leastLogHeight), room/2, len(b.log.lines)+1)
}

// rows are the targets in view, each with the lines that it is granted.
func (b *board) rows(l layout, room int) (lines []string) {
	ranks := make([]attention, len(b.tracks))
	for i, t := range b.tracks {
		ranks[i] = b.attention(t, l.now)
	}
	rank := func(t *track) attention { return ranks[t.ID-1] }
	byRank := slices.Clone(b.tracks)
	slices.SortStableFunc(byRank, func(x, y *track) int { return int(rank(x) - rank(y)) })
	b.listed = b.tracks
	if len(b.tracks) > room {
		b.listed = byRank
	}
	under := b.share(l, room, byRank, rank)
	view := window{at: slices.Index(b.listed, b.track(b.cursor)), top: b.top}
	view.follow(len(b.listed), room-len(under[b.cursor]))
	b.top = view.top
	for _, t := range inView(b.listed, view) {
		pointer, name := " ", strong
		if t.ID == b.cursor {
			pointer, name = "›", chosen
		}
		sign, style := rank(t).badge()
		line := pointer + style.Render(sign) + " " + name.Render(fit(t.name, l.name)) + "  " + b.state(t, l)
		if len(under[t.ID]) == 0 && !t.finished {
			line = join(line, faint.Render(t.gist()))
		}
		lines = append(append(lines, line), under[t.ID]...)
	}
	return lines
}

// share divides the lines that the targets leave free among their pools and hooks. The cursor's target comes first.
// Those that wait or have ended well come last, and get all of their lines or none.
func (b *board) share(l layout, room int, byRank []*track, rank func(*track) attention) map[event.ID][]string {
	under := map[event.ID][]string{}
	free := room - len(b.tracks)
	if t := b.track(b.cursor); t != nil {
		under[t.ID] = trim(b.lines(t, l), min(max(free, room/2), room-1))
		free -= len(under[t.ID])
	}
	for _, calm := range []bool{false, true} {
		if free <= 0 {
			break
		}
		tracks := those(byRank, func(t *track) bool { return t.ID != b.cursor && (rank(t) >= waiting) == calm })
		wanted, total := make([][]detail, len(tracks)), 0
		for i, t := range tracks {
			wanted[i] = b.lines(t, l)
			total += len(wanted[i])
		}
		if calm && total > free {
			break
		}
		for i, granted := range deal(wanted, min(total, free)) {
			under[tracks[i].ID] = trim(wanted[i], granted)
		}
		free -= total
	}
	return under
}

// deal hands out some lines, one at a time, to those that want more.
func deal(wanted [][]detail, lines int) []int {
	granted := make([]int, len(wanted))
	for i := 0; lines > 0; i = (i + 1) % len(wanted) {
		if granted[i] < len(wanted[i]) {
			granted[i]++
			lines--
		}
	}
	return granted
}

func (b *board) lines(t *track, l layout) []detail {
	if t.finished {
		return append(b.ending(t, l.width), t.work(l)...)
	}
	return t.work(l)
}

func (b *board) heading(now time.Time) string {
	title := b.title()
	if b.cursor == 0 {
		title = "›" + chosen.Render(title)
	} else {
		title = " " + strong.Render(title)
	}
	if b.over() {
		return title
	}
	var counts [done + 1]int
	for _, t := range b.tracks {
		counts[b.attention(t, now)]++
	}
	count := func(a attention, what string) string {
		if counts[a] == 0 {
			return ""
		}
		_, style := a.badge()
		return style.Render(fmt.Sprintf("%d %s", counts[a], what))
	}
	counts[done] += counts[unseen]
	var elapsed string
	if b.moving() {
		elapsed = tenths(now.Sub(b.began))
	}
	return join(title, count(done, "done"), count(failed, "ended badly"), count(held, "held"), count(paused, "paused"), elapsed)
}

func (s *story) title() string {
	switch {
	case s.recorded != nil:
		return when(s.recorded.Time) + ", " + text.Clean(string(s.plan.Verb)+" by "+s.recorded.Who()) + ": " + text.RunResult(*s.recorded)
	case s.over():
		return "Ended: " + text.Summary(*s.summary)
	}
	return doing[s.plan.Verb] + " " + words.Count(len(s.tracks), "target")
}

var doing = map[event.Verb]string{
	event.VerbStop: "Stopping", event.VerbKill: "Killing", event.VerbStart: "Starting", event.VerbRestart: "Restarting", event.VerbWatch: "Watching",
}

func (b *board) status(sorted bool) string {
	var scope, order string
	switch t := b.track(b.cursor); {
	case b.over():
		scope = b.legend()
	case b.watching():
		scope = faint.Render("Watching only: nothing is sent.")
	case t != nil:
		scope = faint.Render("Keys act on " + t.name + ". The heading stands for all.")
	case len(b.tracks) > 1:
		scope = faint.Render("Keys act on all targets. ↓ picks one.")
	}
	if sorted {
		order = "Most urgent first."
	}
	return join(scope, faint.Render(order))
}
