package ui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/viewport"
)

// pager scrolls the body of a screen.
type pager struct{ viewport.Model }

// set takes lines that fit the console's width.
func (p *pager) set(c *console, lines []string) {
	p.Width, p.Height = c.width, c.bodyHeight()
	p.SetContent(strings.Join(lines, "\n"))
	p.scroll(0)
}

func (p *pager) scroll(by int) { p.SetYOffset(p.YOffset + by) }

func (p *pager) body() []string { return strings.Split(p.View(), "\n") }

// position says which lines are in view, if there are more.
func (p *pager) position() string {
	if p.TotalLineCount() <= p.Height {
		return ""
	}
	last := min(p.YOffset+p.Height, p.TotalLineCount())
	return faint.Render(fmt.Sprintf("lines %d-%d of %d  ↑↓ scroll", p.YOffset+1, last, p.TotalLineCount()))
}
