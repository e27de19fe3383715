package ui

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// binding is a key, with its place in the footer and the help.
type binding struct {
	// keys are separated by spaces. The footer names the first.
	keys string
	// label is for the footer, and help for the help. A binding without one is not shown there.
	label, help string
	// off is why the key does nothing now.
	off string
	// alone refuses a key that arrived in a burst, and so was typed before its question could be read.
	alone bool
	// spare lets a narrow footer drop it. The highest goes first.
	spare int
	do    func()
}

func (b binding) unless(off bool, why string) binding {
	if off && b.off == "" {
		b.off = why
	}
	return b
}

// stroke is one key, or a paste.
type stroke struct {
	name string
	// text is what it would type.
	text  string
	burst bool
}

// strokes undoes the merging of keys that arrive together.
func strokes(msg tea.KeyMsg) (all []stroke) {
	if msg.Paste {
		return []stroke{{name: "paste", text: string(msg.Runes)}}
	}
	// The console has no Alt keys, and Esc with a key close behind it reads as one.
	if msg.Alt {
		all = append(all, stroke{name: "esc"})
	}
	switch msg.Type {
	case tea.KeySpace:
		return append(all, stroke{name: "space", text: " "})
	case tea.KeyRunes:
		for _, r := range msg.Runes {
			all = append(all, stroke{name: string(r), text: string(r), burst: len(msg.Runes) > 1 || msg.Alt})
		}
		return all
	case tea.KeyCtrlJ: // Enter, typed before the terminal was in raw mode
		return append(all, stroke{name: "enter"})
	}
	return append(all, stroke{name: msg.Type.String()})
}

func (c *console) press(key stroke) {
	onList := c.top() == c.list
	switch {
	case c.closing:
		return
	case key.name == "ctrl+c":
		c.interrupt()
		return
	case onList && c.list.holdBack(key):
		return
	}
	c.notice = ""
	if onList && c.list.typed(key) {
		return
	}
	for _, b := range c.bindings() {
		switch {
		case !slices.Contains(strings.Fields(b.keys), key.name):
			continue
		case b.off != "":
			c.notice = b.off
		case !b.alone || !key.burst:
			if len(c.questions) > 0 {
				c.questions = c.questions[1:]
			}
			b.do()
		}
		return
	}
}

// bindings are the keys of this moment.
func (c *console) bindings() []binding {
	if len(c.questions) > 0 {
		return c.questions[0].answers
	}
	top := c.top()
	if _, helping := top.(*help); helping || top == c.list && c.list.typing {
		return top.keys()
	}
	return append(top.keys(), c.everywhere()...)
}

func (c *console) everywhere() []binding {
	return []binding{
		{keys: "?", label: "help", help: "this help", do: func() { c.push(&help{c: c, about: c.top()}) }},
		{keys: "q", label: "quit", help: "quit; asks first while a plan is under way", spare: 1, do: c.quit},
		{keys: "ctrl+c", help: "abort and quit; nothing more is sent"},
	}
}

// footer names the keys that work now, as many as fit.
func footer(bindings []binding, width int) string {
	bindings = slices.DeleteFunc(slices.Clone(bindings), func(b binding) bool { return b.label == "" || b.off != "" })
	for {
		parts, sparest := make([]string, len(bindings)), 0
		for i, b := range bindings {
			key, _, _ := strings.Cut(b.keys, " ")
			parts[i] = strong.paint(key) + " " + faint.paint(b.label)
			if b.spare >= bindings[sparest].spare {
				sparest = i
			}
		}
		for _, gap := range []string{"   ", "  "} {
			if line := " " + strings.Join(parts, gap); ansi.StringWidth(line) <= width || len(parts) <= 1 {
				return line
			}
		}
		bindings = slices.Delete(bindings, sparest, sparest+1)
	}
}

// question takes all keys until one of its answers is given, or it no longer stands.
type question struct {
	text    string
	answers []binding
	stands  func() bool
	shown   bool
}

func (c *console) ask(q question) { c.questions = append(c.questions, q) }

func confirm(label string, do func()) binding {
	return binding{keys: "y", label: label, alone: true, do: do}
}

// decline answers no to this question and to those behind it.
func (c *console) decline(label string) binding {
	return binding{keys: "esc n", label: label, do: func() { c.questions = nil }}
}

// moves are the keys that move a cursor or scroll, by a number of lines.
func (c *console) moves(move func(by int)) []binding {
	const far = 1 << 30
	page := max(c.height-5, 1)
	by := func(keys, help string, lines int) binding {
		return binding{keys: keys, help: help, do: func() { move(lines) }}
	}
	return []binding{
		by("up k", "up", -1), by("down j", "down", 1),
		by("pgup ctrl+b", "a page up", -page), by("pgdown ctrl+f", "a page down", page),
		by("home g", "to the top", -far), by("end G", "to the bottom", far),
	}
}
