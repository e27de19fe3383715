package ui

import (
	"fmt"
	"slices"
	"strings"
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

// help lists every key of the screen under it.
type help struct {
	pager
	c     *console
	about screen
}

func (h *help) keys() []binding {
	return append(h.c.moves(h.scroll), binding{keys: "esc ? q enter", label: "back", do: func() { h.c.leave(h) }})
}

func (h *help) view(width, height int) (string, []string, string) {
	var lines []string
	for _, b := range slices.Concat(h.about.keys(), h.c.everywhere()) {
		if b.help != "" {
			lines = append(lines, hang("   "+accent.paint(fit(strings.ReplaceAll(b.keys, " ", ", "), 16)), b.help, plain, width)...)
		}
	}
	body, status := h.window(lines, height)
	return " " + strong.paint("Keys"), body, status
}
