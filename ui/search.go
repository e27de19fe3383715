package ui

import (
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/ui/text"
)

// search is the text that follows "/": the filter of the list or the history, or what is looked for in a log.
type search struct {
	input textinput.Model
	// changed is called whenever the text has.
	changed func()
}

func newSearch(changed func()) *search {
	input := textinput.New()
	input.Prompt, input.PromptStyle, input.CharLimit = "/", accent, 200
	input.Cursor.SetMode(cursor.CursorStatic)
	// It would run a program to read the clipboard. The terminal's own paste works.
	input.KeyMap.Paste.SetEnabled(false)
	return &search{input, changed}
}

func (s *search) typing() bool { return s.input.Focused() }

// text is in lower case, and "" if there is none.
func (s *search) text() string { return strings.ToLower(strings.TrimSpace(s.input.Value())) }

func (s *search) begin() tea.Cmd {
	s.clear()
	return s.input.Focus()
}

func (s *search) clear() {
	s.input.Blur()
	s.input.Reset()
	s.changed()
}

// actions are the keys while it is being typed. The arrows still move, but no letter does.
func (s *search) actions(moves []action) []action {
	actions := []action{bind("enter", "keep", "", just(s.input.Blur)), bind("esc", "clear", "", just(s.clear))}
	for _, move := range moves {
		move.SetKeys(move.Keys()[0])
		actions = append(actions, move)
	}
	return actions
}

// press gives a key to the actions of a screen, or else to the text.
func (s *search) press(c *console, actions []action, key keyMsg) tea.Cmd {
	cmd, bound := c.perform(actions, key)
	if bound || !s.typing() {
		return cmd
	}
	before := s.input.Value()
	key.Runes = []rune(text.Clean(string(key.Runes)))
	s.input, cmd = s.input.Update(key.KeyMsg)
	if s.input.Value() != before {
		s.changed()
	}
	return cmd
}

func (s *search) view() string {
	switch {
	case s.typing():
		return s.input.View()
	case s.text() == "":
		return ""
	}
	return accent.Render("/" + s.input.Value())
}
