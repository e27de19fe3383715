package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// nearKill is when a countdown begins to warn.
const nearKill = 3 * time.Second

const (
	// signColumn holds the cursor and the sign, and stageColumn the longest stage.
	signColumn  = 3
	stageColumn = len("terminate ")
	// leastLogHeight is a rule and three lines.
	leastLogHeight = 4
)

// attention sorts a board that does not fit on the screen.
type attention int

const (
	held attention = iota
	troubled
	failed
	paused
	active
	waiting
	// unseen has ended well, as far as anyone could tell.
	unseen
	done
)

func (t *track) nearKill(now time.Time) bool {
	if t.stage.Stage == report.Terminate {
		return t.counting() && t.left(now) <= nearKill
	}
	return t.stage.Stage == report.Kill
}

func (s *story) attention(t *track, now time.Time) attention {
	switch {
	case t.finished && t.exit(s.plan.Verb) != event.ExitDone:
		return failed
	case t.finished && slices.ContainsFunc(t.results, event.Result.Unseen):
		return unseen
	case t.finished:
		return done
	case t.stage.Held:
		return held
	case t.stage.Paused:
		return paused
	case t.waiting() && !(s.watching() && t.showsShutdown()):
		return waiting
	case t.nearKill(now),
		slices.ContainsFunc(t.pools, func(p *pool) bool { return p.State == report.Stuck || t.late(p, now) }),
		slices.ContainsFunc(t.hooks, func(h *hook) bool { return h.State == report.Failed || h.State == report.Timeout }):
		return troubled
	}
	return active
}

func (a attention) look() (sign string, style lipgloss.Style) {
	switch a {
	case held:
		return "?", bad
	case troubled:
		return "!", warn
	case failed:
		return "✗", bad
	case paused:
		return "‖", warn
	case active:
		return "▶", accent
	case waiting:
		return "·", faint
	case unseen:
		return "○", plain
	}
	return "✓", good
}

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
		free -= len(b.lines(t, l))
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
		sign, style := rank(t).look()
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
		_, style := a.look()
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

// tenths keeps its last digit, so that a running time does not jump about.
func tenths(d time.Duration) string {
	d = max(d, 0).Round(tenth)
	if d >= time.Minute {
		return fmt.Sprintf("%dm%04.1fs", d/time.Minute, (d % time.Minute).Seconds())
	}
	return fmt.Sprintf("%.1fs", d.Seconds())
}

// state is what follows a target's name.
func (s *story) state(t *track, l layout) string {
	stage := brief(string(t.stage.Stage))
	switch {
	case s.over():
		return s.timeline(t, l) + "  " + s.outcomes(t)
	case t.finished:
		return s.outcomes(t)
	case t.waiting() && t.stage.Paused:
		return join(s.outcomes(t), warn.Render("paused"), s.waitsFor(t))
	case t.waiting():
		return join(s.outcomes(t), s.waitsFor(t))
	case t.stage.Held:
		return stage + " " + bad.Render("held: out of time, and waits for you")
	case t.stage.Deadline.IsZero() && !t.stage.Paused:
		return stage + " for " + tenths(l.now.Sub(t.spans[len(t.spans)-1].from))
	}
	left, style := t.left(l.now), accent
	count := tenths(left) + " left"
	if t.stage.Paused {
		style, count = warn, "paused, "+count
	} else if t.nearKill(l.now) {
		style = bad
	}
	remaining := bar(float64(left)/float64(max(t.length, 1)), l.barLen, style)
	return join(fit(stage, stageColumn)+remaining+" "+style.Render(count), faint.Render(t.ahead()))
}

// ahead names the stages that follow the present one.
func (t *track) ahead() string {
	at := slices.IndexFunc(t.Stages, func(p event.PlannedStage) bool { return p.Stage == t.stage.Stage })
	if at < 0 {
		return ""
	}
	var parts []string
	for _, next := range t.Stages[at+1:] {
		switch {
		case next.Stage == report.Kill && t.Spared:
			parts = append(parts, "→  ask")
		case next.Skipped:
		case next.Stage == report.Kill:
			parts = append(parts, "→  kill")
		default:
			parts = append(parts, "→  "+brief(string(next.Stage))+" "+text.MS(next.TimeoutMS))
		}
	}
	return join(parts...)
}

func (s *story) waitsFor(t *track) string {
	switch {
	case s.watching() && t.showsShutdown():
		return accent.Render("shutting down")
	case s.watching():
		return faint.Render("running; no shutdown seen yet")
	}
	step := t.step(s.plan.Verb)
	var names []string
	for _, wait := range text.Waits(s.plan, t.Target, step) {
		other := s.track(wait.ID)
		if other == nil || other.finished {
			continue
		}
		if step == event.StartStep || s.plan.Roll || !other.stopped() {
			names = append(names, other.name)
		}
	}
	switch {
	case names != nil && step == event.StartStep:
		return "waits for " + text.Few(names) + " to start"
	case names != nil && s.plan.Roll:
		return "waits for " + text.Few(names) + " to be back"
	case names != nil:
		return "waits for " + text.Few(names)
	case step == event.StartStep && s.plan.Roll:
	case s.plan.Parallel > 0:
		return "waits for its turn, " + text.Pace(s.plan)
	}
	return faint.Render("about to begin")
}

// outcomes leaves the reasons to the lines below.
func (s *story) outcomes(t *track) string {
	var parts []string
	for _, result := range t.results {
		line, style := text.Outcome(result), good
		if result.Outcome == event.Started && t.newPID != 0 {
			line += fmt.Sprintf(" as PID %d", t.newPID)
		}
		if result.Outcome.Exit(s.plan.Verb) != event.ExitDone {
			style = bad
		} else if result.Unseen() {
			style = plain
		}
		parts = append(parts, style.Render(line))
	}
	return strings.Join(parts, ", ")
}
