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

// maxNamed is how many targets that ended well are named in the scrollback.
const maxNamed = 20

// texture tells the stages of a timeline apart without colour.
func texture(stage report.Stage) (string, lipgloss.Style) {
	switch stage {
	case report.Drain:
		return "▒", accent
	case report.Terminate:
		return "█", warn
	case report.Kill:
		return "✗", bad
	case event.StartStage:
		return "▲", good
	}
	return "·", faint
}

// legend names the textures that the timeline uses.
func (s *story) legend() string {
	parts := []string{faint.Render("· waiting")}
	for _, stage := range []report.Stage{report.Drain, report.Terminate, report.Kill, event.StartStage} {
		if slices.ContainsFunc(s.tracks, func(t *track) bool { return t.entered(stage) }) {
			sign, style := texture(stage)
			parts = append(parts, style.Render(sign)+" "+faint.Render(string(stage)))
		}
	}
	return join(parts...)
}

func (s *story) axis(l layout) string {
	return spaces(signColumn+l.name+columnGap) + faint.Render("0"+fitRight(text.MS(s.summary.ElapsedMS), l.timeline-1))
}

// timeline draws where a target's time went, on the axis of the whole run. Even the briefest stage gets a cell.
func (s *story) timeline(t *track, l layout) string {
	width := l.timeline
	cell := func(at time.Time) int {
		return int(float64(at.Sub(s.began))/float64(max(s.ended.Sub(s.began), 1))*float64(width) + 0.5)
	}
	var b strings.Builder
	drawn := 0
	fill := func(stage report.Stage, to int) {
		if sign, style := texture(stage); to > drawn {
			b.WriteString(style.Render(strings.Repeat(sign, to-drawn)))
			drawn = to
		}
	}
	for i, span := range t.spans {
		limit := width - (len(t.spans) - 1 - i)
		fill("", min(cell(span.from), limit-1))
		fill(span.stage, min(max(cell(span.to), drawn+1), limit))
	}
	return b.String() + spaces(width-drawn)
}

// ending says why a target ended as it did, and how long each stage took.
func (s *story) ending(t *track, width int) (details []detail) {
	style, weight := plain, wrong
	if t.exit(s.plan.Verb) == event.ExitDone {
		style, weight = faint, aside
	}
	for _, line := range t.reasons() {
		for _, part := range hang(detailIndent, line, style, width) {
			details = append(details, detail{part, weight})
		}
	}
	var took []string
	for _, span := range t.spans {
		took = append(took, brief(string(span.stage))+" "+text.Duration(span.to.Sub(span.from)))
	}
	if len(took) > 1 && s.over() {
		details = append(details, detail{detailIndent + faint.Render(strings.Join(took, ", ")), aside})
	}
	return details
}

func (t *track) reasons() (lines []string) {
	for _, result := range t.results {
		if result.Reason != "" && !result.AlreadyStopped {
			lines = append(lines, text.Clean(result.Reason))
		}
		if result.Evidence != "" {
			lines = append(lines, text.Clean("evidence: "+result.Evidence))
		}
		for _, line := range result.Log {
			lines = append(lines, text.Clean("log: "+line))
		}
	}
	return lines
}

// leftBehind names the targets that still run, and are not as they were found.
func (s *story) leftBehind() (lines []string) {
	for _, state := range []struct {
		stage report.Stage
		words string
	}{
		{report.Terminate, "Told to terminate, and left running: "},
		{report.Drain, "Left drained but running: "},
	} {
		var names []string
		for _, t := range s.tracks {
			if t.stopped() && t.results[0].Left == state.stage {
				names = append(names, fmt.Sprintf("%s (%d)", text.Name(t.Host, t.Name), t.PID))
			}
		}
		if names != nil {
			lines = append(lines, strong.Render(state.words+strings.Join(names, ", ")))
		}
	}
	return lines
}

// scrollback is the summary of a run that has ended. The timeline fits the width, and a name that it has had to cut
// is given again under it. Reasons are not cut, so that a path can be copied.
func (s *story) scrollback(width int) []string {
	l := s.layOut(width)
	lines := []string{strong.Render(s.title())}
	unnamed := 0
	for i, t := range s.tracks {
		attention := s.attention(t, l.now)
		if attention >= unseen && i >= maxNamed {
			unnamed++
			continue
		}
		sign, style := attention.badge()
		lines = append(lines, cut(" "+style.Render(sign)+" "+fit(t.name, l.name)+"  "+s.state(t, l), width))
		if lipgloss.Width(t.name) > l.name {
			lines = append(lines, detailIndent+faint.Render(t.name))
		}
		for _, reason := range t.reasons() {
			lines = append(lines, detailIndent+reason)
		}
	}
	if unnamed > 0 {
		lines = append(lines, fmt.Sprintf("   and %d more that ended well", unnamed))
	}
	lines = append(lines, "   "+s.legend())
	for _, note := range s.notes {
		lines = append(lines, strong.Render(text.Clean(note)))
	}
	return append(lines, s.leftBehind()...)
}

// closingSummary sums up a session that has closed.
func (c *console) closingSummary() (lines []string, exit int, err error) {
	if c.Job != nil && len(c.session.launches) == 0 {
		c.Job.Close()
		if !c.DryRun {
			exit = event.ExitRefused
		}
		return []string{"nothing was signalled"}, exit, nil
	}
	for _, l := range c.session.launches {
		if l.err != nil && c.Job != nil {
			return nil, event.ExitRefused, l.err
		}
		if !l.story.over() {
			continue
		}
		// A watch that was opened from the list and left again has nothing to tell.
		if c.Job == nil && l.story.watching() && l.story.summary.Counts[event.Aborted] > 0 {
			continue
		}
		l.story.notes = append(l.story.notes, l.late...)
		lines = append(lines, l.story.scrollback(c.width)...)
		exit = max(exit, l.story.summary.Exit)
	}
	return lines, exit, nil
}
