package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

// detail is a line under a target. Where room is short, the lightest go first.
type detail struct {
	line   string
	weight weight
}

type weight int

const (
	idle weight = iota
	aside
	busy
	wrong
)

const detailIndent = "     "

// trim returns at most n lines, in their order.
func trim(details []detail, n int) (lines []string) {
	var counts [wrong + 1]int
	for _, d := range details {
		counts[d.weight]++
	}
	for w, room := wrong, max(n, 0); w >= idle; w-- {
		counts[w] = min(counts[w], room)
		room -= counts[w]
	}
	for _, d := range details {
		if counts[d.weight] > 0 {
			counts[d.weight]--
			lines = append(lines, d.line)
		}
	}
	if hidden := len(details) - len(lines); hidden > 0 && len(lines) > 0 {
		lines[len(lines)-1] += faint.Render(fmt.Sprintf("  +%d more", hidden))
	}
	return lines
}

// work returns a line for each pool and hook, and what else is known of a target's progress.
func (t *track) work(l layout) (details []detail) {
	// Where the names allow, these bars line up under the target's.
	width := min(signColumn+l.name+stageColumn-len(detailIndent+"pool "), l.width/5)
	for _, p := range t.pools {
		width = max(width, lipgloss.Width(brief(p.Name)))
	}
	for _, h := range t.hooks {
		width = max(width, lipgloss.Width(brief(h.Name)))
	}
	width = min(width, l.width/4)
	add := func(kind, name, state string, w weight) {
		details = append(details, detail{detailIndent + faint.Render(kind) + " " + fit(brief(name), width) + "  " + state, w})
	}
	for _, p := range t.pools {
		state, w := t.poolState(p, l)
		add("pool", p.Name, state, w)
	}
	for _, h := range t.hooks {
		state, w := t.hookState(h, l)
		add(h.kind(), h.Name, state, w)
	}
	if seen := text.Progress(t.progress); seen != "" {
		details = append(details, detail{detailIndent + seen, aside})
	}
	if t.note != "" {
		for _, line := range hang(detailIndent, brief(t.note), faint, l.width) {
			details = append(details, detail{line, aside})
		}
	}
	return details
}

// kind is blank for an action of the plan, which is no hook of the app's.
func (h *hook) kind() string {
	if h.Action {
		return spaces(len("hook"))
	}
	return "hook"
}

// late reports whether a pool will not be empty by the deadline.
func (t *track) late(p *pool, now time.Time) bool {
	_, needs := p.pace(now)
	return t.counting() && needs > t.left(now)
}

func (t *track) poolState(p *pool, l layout) (string, weight) {
	var dropped, state, pace string
	style, w := accent, busy
	if p.Dropped > 0 {
		dropped, w = bad.Render(fmt.Sprintf("%d dropped", p.Dropped)), wrong
	}
	if p.State == report.Done {
		if p.Dropped == 0 {
			w = idle
		}
		full := bar(1, l.barLen, good)
		if t.finished {
			full = "" // it would be taken for a part of the timeline
		}
		return join(full, good.Render("done"), faint.Render(fmt.Sprintf("%d completed", p.Completed)), dropped), w
	}
	counts := fmt.Sprintf("%d active", p.Active)
	if p.Queued != 0 {
		counts += fmt.Sprintf("  %d queued", p.Queued)
	}
	share := 1 - float64(p.left())/float64(max(p.peak, 1))
	switch p.State {
	case report.Open:
		if p.left() == 0 {
			w = idle
		}
		return join(bar(0, l.barLen, style), counts, faint.Render("open"), dropped), w
	case report.Draining:
	default:
		state, style, w = bad.Render(brief(string(p.State))), bad, wrong
	}
	rate, needs := p.pace(l.now)
	if rate > 0 && !t.stopped() {
		pace = "about " + text.Duration(max(needs.Round(time.Second), time.Second))
		if t.late(p, l.now) {
			pace, style, w = warn.Render(pace+", late"), warn, wrong
		}
		digits := 0
		if rate < 9.95 {
			digits = 1
		}
		pace = join(pace, faint.Render(fmt.Sprintf("%.*f/s", digits, rate)))
	}
	return join(bar(share, l.barLen, style), state, counts, dropped, pace, brief(p.Detail)), w
}

func (t *track) hookState(h *hook, l layout) (string, weight) {
	var count, took string
	if h.Total > 0 {
		count = fmt.Sprintf("%d/%d", h.Done, h.Total)
	}
	if !h.began.IsZero() {
		took = text.Duration(h.ended.Sub(h.began))
	}
	detail := brief(h.Detail)
	switch {
	case h.State == report.Pending:
		return faint.Render("pending"), idle
	case h.State == report.Done && took != "":
		return good.Render("done") + " in " + took, idle
	case h.State == report.Done:
		return good.Render("done"), idle
	case h.State != report.Running && took != "":
		return join(bad.Render(brief(string(h.State)))+" after "+took, count, detail), wrong
	case h.State != report.Running:
		return join(bad.Render(brief(string(h.State))), count, detail), wrong
	case t.stopped() && t.stage.Stage == "":
		return join(warn.Render("unfinished"), count, detail), wrong
	}
	running := accent.Render("running")
	if !h.began.IsZero() {
		running += " " + tenths(l.now.Sub(h.began))
	}
	if h.Total > 0 {
		return join(bar(float64(h.Done)/float64(h.Total), l.barLen, accent), running, count, detail), busy
	}
	return join(running, detail), busy
}

// gist names what a target is busy with, for a line that has no others under it.
func (t *track) gist() string {
	if t.waiting() {
		return ""
	}
	if i := slices.IndexFunc(t.hooks, func(h *hook) bool { return h.State == report.Running }); i >= 0 {
		return strings.TrimSpace(t.hooks[i].kind() + " " + brief(t.hooks[i].Name))
	}
	if i := slices.IndexFunc(t.pools, func(p *pool) bool { return p.left() > 0 }); i >= 0 {
		return fmt.Sprintf("%d in %s", t.pools[i].left(), brief(t.pools[i].Name))
	}
	return text.Progress(t.progress)
}
