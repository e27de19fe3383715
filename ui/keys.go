package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/help"
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
)

// keyMsg is one key, or a paste.
type keyMsg struct {
	tea.KeyMsg
	// burst marks a key that arrived with others, and so was typed before their effect could be seen.
	burst bool
}

// split undoes the merging of keys that arrive together.
func split(msg tea.KeyMsg) (keys []keyMsg) {
	burst := len(msg.Runes) > 1 || msg.Alt
	// The console has no Alt keys, and Esc with a key close behind it reads as one.
	if msg.Alt {
		keys, msg.Alt = append(keys, keyMsg{KeyMsg: tea.KeyMsg{Type: tea.KeyEsc}}), false
	}
	// This is Enter, typed before the terminal was in raw mode.
	if msg.Type == tea.KeyCtrlJ {
		msg.Type = tea.KeyEnter
	}
	if msg.Type != tea.KeyRunes || msg.Paste {
		return append(keys, keyMsg{KeyMsg: msg})
	}
	for _, r := range msg.Runes {
		keys = append(keys, keyMsg{tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}, burst})
	}
	return keys
}

// action is a key binding with what it does. The binding's help is for the footer, which leaves out one with none.
type action struct {
	key.Binding
	// about is for the help screen, which leaves out an action with none.
	about string
	// off is why the key does nothing now.
	off string
	// alone refuses a key that came in a burst.
	alone bool
	// spareness lets a narrow footer drop it. The highest goes first.
	spareness int
	do        func() tea.Cmd
}

// bind takes the names of keys, separated by spaces. The footer gives the first.
func bind(keys, label, about string, do func() tea.Cmd) action {
	names := strings.Fields(keys)
	binding := key.NewBinding(key.WithHelp(names[0], label))
	if names[0] == "space" {
		names[0] = " "
	}
	binding.SetKeys(names...)
	return action{Binding: binding, about: about, do: do}
}

// just makes an action's work of a function that needs no command.
func just(do func()) func() tea.Cmd {
	return func() tea.Cmd {
		do()
		return nil
	}
}

func (a action) unless(off bool, why string) action {
	if off && a.off == "" {
		a.off = why
	}
	return a
}

func (a action) spare(spareness int) action {
	a.spareness = spareness
	return a
}

func (a action) labelled(label string) action {
	a.SetHelp(a.Help().Key, label)
	return a
}

// match returns the action of a key.
func match(actions []action, pressed keyMsg) (action, bool) {
	for _, a := range actions {
		if key.Matches(pressed, a.Binding) {
			return a, !a.alone || !pressed.burst
		}
	}
	return action{}, false
}

// perform does what a key is bound to, or says why it cannot.
func (c *console) perform(actions []action, pressed keyMsg) (cmd tea.Cmd, bound bool) {
	a, bound := match(actions, pressed)
	if !bound || a.off != "" {
		c.notice = a.off
		return nil, bound
	}
	return a.do(), true
}

// moves are the keys that move a cursor or scroll, by a number of lines.
func (c *console) moves(move func(by int)) []action {
	const far = 1 << 30
	page := max(c.bodyHeight()-2, 1)
	by := func(keys, about string, lines int) action {
		return bind(keys, "", about, just(func() { move(lines) }))
	}
	return []action{
		by("up k", "up", -1), by("down j", "down", 1),
		by("pgup ctrl+b", "a page up", -page), by("pgdown ctrl+f", "a page down", page),
		by("home g", "to the top", -far), by("end G", "to the bottom", far),
	}
}

// footer names the keys that work now, as many as fit.
func footer(actions []action, width int) string {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return a.Help().Desc == "" || a.off != "" })
	needs := func(gap int) int {
		total := 1 - gap
		for _, a := range actions {
			total += lipgloss.Width(a.Help().Key+" "+a.Help().Desc) + gap
		}
		return total
	}
	for len(actions) > 1 && needs(2) > width {
		sparest := 0
		for i, a := range actions {
			if a.spareness >= actions[sparest].spareness {
				sparest = i
			}
		}
		actions = slices.Delete(actions, sparest, sparest+1)
	}
	line := help.Model{ShortSeparator: "   ", Styles: help.Styles{ShortKey: strong, ShortDesc: faint}}
	if needs(3) > width {
		line.ShortSeparator = "  "
	}
	bindings := make([]key.Binding, len(actions))
	for i, a := range actions {
		bindings[i] = a.Binding
	}
	return cut(" "+line.ShortHelpView(bindings), width)
}
