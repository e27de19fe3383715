package ui

import (
	"slices"
	"strings"
)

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
