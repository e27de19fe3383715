package ui

import (
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
)

// tone is a look with a meaning. No state shows by its tone alone.
type tone int

const (
	plain tone = iota
	strong
	faint
	accent
	good
	warn
	bad
	chosen
)

// openers holds the escape that begins each tone. Rendering every cell through Lip Gloss would cost more than all
// else in a frame. The colours are the terminal's own, which suit its background whatever that is.
var openers = sync.OnceValue(func() (openers [chosen + 1]string) {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI)
	base := renderer.NewStyle()
	coloured := func(colour lipgloss.Color) lipgloss.Style {
		if os.Getenv("NO_COLOR") != "" {
			return base
		}
		return base.Foreground(colour)
	}
	for t, style := range map[tone]lipgloss.Style{
		strong: base.Bold(true), faint: base.Faint(true), chosen: base.Reverse(true),
		accent: coloured("6"), good: coloured("2"), warn: coloured("3"), bad: coloured("1").Bold(true),
	} {
		openers[t], _, _ = strings.Cut(style.Render("x"), "x")
	}
	return openers
})

func (t tone) paint(s string) string {
	if opener := openers()[t]; opener != "" && s != "" {
		return opener + s + ansi.ResetStyle
	}
	return s
}

func cut(s string, width int) string { return ansi.Truncate(s, max(width, 0), "…") }

// fit cuts or pads to exactly a width.
func fit(s string, width int) string {
	s = cut(s, width)
	return s + spaces(width-ansi.StringWidth(s))
}

func fitRight(s string, width int) string { return spaces(width-ansi.StringWidth(s)) + cut(s, width) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// join puts two spaces between the parts that are not empty.
func join(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		if part != "" && b.Len() > 0 {
			b.WriteString("  ")
		}
		b.WriteString(part)
	}
	return b.String()
}

// bar is full or empty only when the share is.
func bar(share float64, width int, t tone) string {
	filled := 0
	switch {
	case share >= 1:
		filled = width
	case share > 0:
		filled = min(max(int(math.Round(share*float64(width))), 1), width-1)
	}
	return t.paint(strings.Repeat("█", filled)) + faint.paint(strings.Repeat("░", width-filled))
}

// hang wraps text that follows a lead, and indents its further lines as far as the lead goes.
func hang(lead, body string, t tone, width int) []string {
	indent := ansi.StringWidth(lead)
	lines := strings.Split(ansi.Wrap(body, max(width-indent, 10), ""), "\n")
	for i, line := range lines {
		lines[i], lead = lead+t.paint(line), spaces(indent)
	}
	return lines
}
