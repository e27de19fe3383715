package ui

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"
)

// helpScreen lists every key of the screen under it.
type helpScreen struct {
	c     *console
	about screen
	pager pager
}

func newHelp(c *console, about screen) *helpScreen { return &helpScreen{c: c, about: about} }

func (h *helpScreen) Init() tea.Cmd {
	h.layOut()
	return nil
}

func (h *helpScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if key, pressed := msg.(keyMsg); pressed {
		cmd, _ := h.c.perform(h.actions(), key)
		return h, cmd
	}
	h.layOut()
	return h, nil
}

func (h *helpScreen) layOut() {
	var lines []string
	for _, a := range h.about.actions() {
		if a.about != "" {
			keys := strings.Join(append([]string{a.Help().Key}, a.Keys()[1:]...), ", ")
			lines = append(lines, hang("   "+accent.Render(fit(keys, 16)), a.about, plain, h.c.width)...)
		}
	}
	h.pager.set(h.c, lines)
}

func (h *helpScreen) actions() []action {
	back := bind("esc ? q enter", "back", "", func() tea.Cmd { return h.c.leave(h) })
	return append(h.c.moves(h.pager.scroll), back)
}

func (h *helpScreen) View() string {
	return h.c.page(" "+strong.Render("Keys"), h.pager.body(), h.pager.position())
}
