package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

// maxFarewell is how many targets that ended well are named in the scrollback.
const maxFarewell = 20

// texture tells the stages of a timeline apart without colour.
func texture(stage report.Stage) (string, tone) {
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
	parts := []string{faint.paint("· waiting")}
	for _, stage := range []report.Stage{report.Drain, report.Terminate, report.Kill, event.StartStage} {
		if slices.ContainsFunc(s.targets, func(t *target) bool { return t.entered(stage) }) {
			sign, tone := texture(stage)
			parts = append(parts, tone.paint(sign)+" "+faint.paint(string(stage)))
		}
	}
	return join(parts...)
}

func (s *story) timelineWidth(l layout) int {
	words := len("incomplete after 12.3s")
	if s.plan.Verb == event.VerbRestart {
		words = len("stopped in 1.4s, started in 1.2s as PID 1234567")
	}
	return min(max(l.width-l.name-words-8, 8), 100)
}

func (s *story) axis(l layout) string {
	width := s.timelineWidth(l)
	return spaces(l.name+5) + faint.paint("0"+fitRight(text.MS(s.summary.ElapsedMS), width-1))
}

// timeline draws where a target's time went, on the axis of the whole run. Even the briefest stage gets a cell.
func (s *story) timeline(t *target, l layout) string {
	width := s.timelineWidth(l)
	cell := func(at time.Time) int {
		return int(float64(at.Sub(s.began))/float64(max(s.ended.Sub(s.began), 1))*float64(width) + 0.5)
	}
	var b strings.Builder
	drawn := 0
	fill := func(stage report.Stage, to int) {
		if sign, tone := texture(stage); to > drawn {
			b.WriteString(tone.paint(strings.Repeat(sign, to-drawn)))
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
func (s *story) ending(t *target, width int) (details []detail) {
	for _, line := range t.reasons() {
		for _, part := range hang(detailIndent, line, plain, width) {
			details = append(details, detail{part, wrong})
		}
	}
	var took []string
	for _, span := range t.spans {
		took = append(took, brief(string(span.stage))+" "+text.Duration(span.to.Sub(span.from)))
	}
	if len(took) > 1 && s.over() {
		details = append(details, detail{detailIndent + faint.paint(strings.Join(took, ", ")), aside})
	}
	return details
}

func (t *target) reasons() (lines []string) {
	for _, result := range t.results {
		if result.Reason != "" && !result.AlreadyStopped {
			lines = append(lines, text.Clean(strings.TrimSuffix(result.Reason, "; see "+result.Evidence)))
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

// leftBehind says in what state a target that still runs has been left, if it is not as it was found.
func (t *target) leftBehind() string {
	switch {
	case len(t.results) == 0 || t.results[0].Step != event.StopStep:
	case !slices.Contains([]event.Outcome{event.Aborted, event.Held, event.Drained, event.Denied}, t.results[0].Outcome):
	case t.entered(report.Terminate):
		return "Told to terminate, and left running"
	case t.entered(report.Drain):
		return "Left drained but running"
	}
	return ""
}

// scrollback is the summary of a run that has ended. Its lines are not cut, so that a path can be copied.
func (s *story) scrollback(width int) []string {
	l := s.layOut(width)
	lines := []string{strong.paint(s.title())}
	var states []string
	left, unnamed := map[string][]string{}, 0
	for i, t := range s.targets {
		if state := t.leftBehind(); state != "" && s.plan.Verb != event.VerbWatch {
			if left[state] == nil {
				states = append(states, state)
			}
			left[state] = append(left[state], fmt.Sprintf("%s (%d)", text.Name(t.Host, t.Name), t.PID))
		}
		attention := s.attention(t, l.now)
		if attention == done && i >= maxFarewell {
			unnamed++
			continue
		}
		sign, tone := attention.look()
		lines = append(lines, " "+tone.paint(sign)+" "+t.name+spaces(l.name-ansi.StringWidth(t.name))+"  "+s.state(t, l))
		for _, reason := range t.reasons() {
			lines = append(lines, detailIndent+reason)
		}
	}
	if unnamed > 0 {
		lines = append(lines, fmt.Sprintf("   and %d more that ended well", unnamed))
	}
	lines = append(lines, "   "+s.legend())
	for _, note := range s.notes {
		lines = append(lines, warn.paint(text.Clean(note)))
	}
	for _, state := range states {
		lines = append(lines, warn.paint(state+": "+strings.Join(left[state], ", ")))
	}
	return lines
}

// farewell sums up a session that has closed.
func (c *console) farewell() (lines []string, exit int, err error) {
	if c.Job != nil && len(c.session.launches) == 0 {
		c.Job.Close()
		if !c.DryRun {
			exit = event.ExitRefused
		}
		return []string{"nothing was signalled"}, exit, nil
	}
	for _, l := range c.session.launches {
		switch {
		case l.err != nil && c.Job != nil:
			return nil, event.ExitRefused, l.err
		case l.err != nil:
		case l.watch && c.Job == nil && l.story.summary.Counts[event.Aborted] > 0: // a look that the operator ended
		default:
			lines, exit = append(lines, l.story.scrollback(c.width)...), max(exit, l.story.summary.Exit)
		}
	}
	return lines, exit, nil
}
