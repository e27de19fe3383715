package ui

import (
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

// wideScreen is the width from which a pane fits beside a table.
const wideScreen = 120

// brief cleans as much of a text as a screen can show in a line.
func brief(s string) string { return text.Clean(s[:min(len(s), 1000)]) }

func cut(s string, width int) string { return ansi.Truncate(s, max(width, 0), "…") }

// clip cuts lines to a width, in place.
func clip(lines []string, width int) []string {
	for i, line := range lines {
		if len(line) > width {
			lines[i] = cut(line, width)
		}
	}
	return lines
}

// fit cuts or pads to exactly a width.
func fit(s string, width int) string {
	return lipgloss.PlaceHorizontal(width, lipgloss.Left, cut(s, width))
}

func fitRight(s string, width int) string {
	return lipgloss.PlaceHorizontal(width, lipgloss.Right, cut(s, width))
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// join puts two spaces between the parts that show anything.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return lipgloss.Width(part) == 0 }), "  ")
}

// hang wraps text that follows a lead, and indents its further lines as far as the lead goes.
func hang(lead, body string, style lipgloss.Style, width int) []string {
	// Wrap breaks after any hyphen, which would split "--kill" and most paths.
	const unbreakableHyphen = "\u2011"
	wrapped := ansi.Wrap(strings.ReplaceAll(body, "-", unbreakableHyphen), max(width-lipgloss.Width(lead), 10), "")
	wrapped = strings.ReplaceAll(wrapped, unbreakableHyphen, "-")
	return strings.Split(lipgloss.JoinHorizontal(lipgloss.Top, lead, style.Render(wrapped)), "\n")
}

// factLines wraps a fact beside its label.
func factLines(indent string, fact text.Fact, width int) []string {
	label, body := accent, plain
	switch {
	case fact.Label == text.WarningLabel:
		label = warn
	case fact.Skipped:
		label, body = faint, faint
	}
	return hang(indent+label.Render(fit(fact.Label, text.LabelWidth)), fact.Text, body, width)
}

// warningLines wraps a warning beside its sign.
func warningLines(warning string, width int) []string {
	return hang(" "+warn.Render("!")+" ", warning, strong, width-1)
}

func faultLines(err error, width int) []string {
	problem := fault.Of(err)
	lines := hang(" ", text.Clean(problem.Text), plain, width)
	if problem.Hint != "" {
		lines = append(lines, hang(" hint: ", text.Clean(problem.Hint), plain, width)...)
	}
	return lines
}

// rule is a line across a width, with a title in it.
func rule(title string, width int) string {
	lead := cut("─ "+title+" ", width)
	return faint.Render(lipgloss.PlaceHorizontal(width, lipgloss.Left, lead, lipgloss.WithWhitespaceChars("─")))
}

// divide returns the widths of a table and of the text in the pane beside it, which is 0 on a narrow screen.
func divide(width int) (table, pane int) {
	if width < wideScreen {
		return width, 0
	}
	table = min(width*3/5, 104)
	return table, width - table - sidePane.GetHorizontalFrameSize()
}

// beside puts a pane to the right of some lines, in the widths of divide.
func beside(left, pane []string, width, height int) []string {
	leftWidth, paneWidth := divide(width)
	block := func(lines []string, width int) string {
		return strings.Join(clip(lines[:min(len(lines), height)], width), "\n")
	}
	joined := lipgloss.JoinHorizontal(lipgloss.Top,
		lipgloss.PlaceHorizontal(leftWidth, lipgloss.Left, block(left, leftWidth)),
		sidePane.Height(height).Render(block(pane, paneWidth)))
	return strings.Split(joined, "\n")
}

// bar is full or empty only when the share is.
func bar(share float64, width int, style lipgloss.Style) string {
	filled := 0
	switch {
	case share >= 1:
		filled = width
	case share > 0:
		filled = min(max(int(math.Round(share*float64(width))), 1), width-1)
	}
	return style.Render(strings.Repeat("█", filled)) + faint.Render(strings.Repeat("░", width-filled))
}

// window is the part of some rows that is in view, with a cursor in it.
type window struct{ at, top, height int }

func (w *window) move(by, rows int) { w.at = max(min(w.at+by, rows-1), 0) }

// follow scrolls as little as keeps the cursor in view.
func (w *window) follow(rows, height int) {
	w.height = max(height, 1)
	w.top = max(min(w.top, w.at, rows-w.height), w.at-w.height+1, 0)
}

func inView[T any](rows []T, w window) []T {
	return rows[min(w.top, len(rows)):min(w.top+w.height, len(rows))]
}

// cutLeft keeps the end of a path.
func cutLeft(s string, width int) string {
	if over := lipgloss.Width(s) - max(width, 1); over > 0 {
		return ansi.TruncateLeft(s, over+1, "…")
	}
	return s
}
