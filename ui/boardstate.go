package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

// nearKill is when a countdown begins to warn.
const nearKill = 3 * time.Second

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
	case t.waiting() && !s.seenStopping(t):
		return waiting
	case t.nearKill(now), t.inTrouble(now):
		return troubled
	}
	return active
}

// seenStopping reports whether a watch has had a sign of a target's shutdown.
func (s *story) seenStopping(t *track) bool { return s.watching() && t.showsShutdown() }

func (t *track) inTrouble(now time.Time) bool {
	stuck := func(p *pool) bool { return p.State == report.Stuck || t.late(p, now) }
	broken := func(h *hook) bool { return h.State == report.Failed || h.State == report.Timeout }
	return slices.ContainsFunc(t.pools, stuck) || slices.ContainsFunc(t.hooks, broken)
}

func (a attention) badge() (sign string, style lipgloss.Style) {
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
	case s.seenStopping(t):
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
