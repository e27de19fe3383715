package ui

import (
	"os"

	"github.com/charmbracelet/lipgloss"
)

// Each look has a meaning, and no state shows by its look alone.
var (
	plain  = lipgloss.NewStyle()
	strong = plain.Bold(true)
	faint  = plain.Faint(true)
	chosen = plain.Reverse(true)
	accent = plain.Foreground(colour("6"))
	good   = plain.Foreground(colour("2"))
	// Yellow is hard to read on a light background, so it is for signs and single words, never for a sentence.
	warn = strong.Foreground(colour("3"))
	bad  = strong.Foreground(colour("1"))

	dialog   = strong.Border(lipgloss.RoundedBorder()).BorderForeground(colour("1")).Padding(0, 1)
	sidePane = plain.Border(lipgloss.NormalBorder(), false, false, false, true).MarginLeft(1).PaddingLeft(1)
)

// colour follows NO_COLOR itself. Lip Gloss would drop bold and reverse too, and the cursor with them.
func colour(number string) lipgloss.TerminalColor {
	if os.Getenv("NO_COLOR") != "" {
		return lipgloss.NoColor{}
	}
	return lipgloss.Color(number)
}
