package ui

import (
	"fmt"
)

// pager scrolls a screen that is only text.
type pager struct{ top, last int }

func (p *pager) scroll(by int) { p.top = min(max(p.top+by, 0), p.last) }

// window returns the lines in view, and says where they are if there are more.
func (p *pager) window(lines []string, height int) (body []string, status string) {
	p.last = max(len(lines)-height, 0)
	p.scroll(0)
	body = lines[p.top:min(p.top+height, len(lines))]
	if p.last > 0 {
		status = faint.paint(fmt.Sprintf("lines %d-%d of %d  ↑↓ scroll", p.top+1, p.top+len(body), len(lines)))
	}
	return body, status
}
