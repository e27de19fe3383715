package ui

import (
	"maps"
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/text"
)

const maxFilter = 200

// holdBack keeps a key until the first listing is complete.
func (l *list) holdBack(key stroke) bool {
	if l.complete || key.name == "q" && l.early == nil {
		return false
	}
	key.burst = true
	l.early = append(l.early, key)
	return true
}

// typed takes the text of a key while the filter is being typed.
func (l *list) typed(key stroke) bool {
	if !l.typing || key.text == "" {
		return false
	}
	filter := []rune(l.filter + text.Clean(key.text))
	l.setFilter(string(filter[:min(len(filter), maxFilter)]))
	return true
}

// setFilter puts the cursor on the best match. Without a filter it stays on what was found.
func (l *list) setFilter(filter string) {
	if l.filter = filter; l.filtering() {
		l.fromTop()
	} else {
		l.rearrange()
	}
}

func (l *list) move(by int) {
	left := l.cursor()
	l.at = max(min(l.at+by, len(l.shown)-1), 0)
	if left != nil && left.exited {
		l.rearrange()
	}
}

func (l *list) fold(open bool) {
	if !open && !l.unfolded[l.cursor().Ref] {
		for depth := l.cursor().depth; l.at > 0 && depth > 0 && l.cursor().depth >= depth; {
			l.at--
		}
	}
	l.unfolded[l.cursor().Ref] = open && len(l.cursor().children) > 0
	l.rearrange()
}

func (l *list) mark() {
	l.marksExited = false
	if ref := l.cursor().Ref; l.marks[ref] {
		delete(l.marks, ref)
	} else {
		l.marks[ref] = true
	}
}

func (e *entry) markable() bool { return e.Protected == "" && !e.exited }

// markAll marks the rows that are shown, or unmarks them if all are marked.
func (l *list) markAll() {
	l.marksExited = false
	all := map[orchestrate.Ref]bool{}
	for _, e := range l.shown {
		if e.markable() {
			all[e.Ref] = true
		}
	}
	before := len(l.marks)
	if maps.Copy(l.marks, all); len(l.marks) == before {
		maps.DeleteFunc(l.marks, func(ref orchestrate.Ref, _ bool) bool { return all[ref] })
	}
}

func (l *list) act(verb event.Verb) {
	if l.marksExited {
		l.marksExited, l.c.notice = false, "what was marked has exited"
		return
	}
	var refs []orchestrate.Ref
	for _, row := range l.rows {
		if l.marks[row.Ref] {
			refs = append(refs, row.Ref)
		}
	}
	if refs == nil {
		refs = append(refs, l.cursor().Ref)
	}
	l.c.prepare(verb, refs)
}

func (l *list) beginFilter() {
	l.typing = true
	l.setFilter("")
}

func (l *list) clearFilter() {
	l.typing = false
	l.setFilter("")
}

func (l *list) filterKeys() []binding {
	return append([]binding{
		{keys: "enter", label: "keep filter", do: func() { l.typing = false }},
		{keys: "esc", label: "clear", do: l.clearFilter},
		{keys: "backspace ctrl+h", do: func() {
			filter := []rune(l.filter)
			l.setFilter(string(filter[:max(len(filter)-1, 0)]))
		}},
		{keys: "ctrl+u ctrl+w", do: func() { l.setFilter("") }},
	}, l.c.moves(l.move)...)
}

func (l *list) keys() []binding {
	if l.typing {
		return l.filterKeys()
	}
	cursor := l.cursor()
	var absent, untouchable string
	switch {
	case cursor == nil:
		absent = "there is no row under the cursor"
	case cursor.exited:
		absent = text.Clean(cursor.Name + " has exited")
	case cursor.Protected != "":
		untouchable = text.Clean(cursor.Name + " cannot be stopped: " + cursor.Protected)
	}
	untouchable += absent
	action := func(key string, verb event.Verb, spare int, help string) binding {
		b := binding{keys: key, label: string(verb), help: help, spare: spare, do: func() { l.act(verb) }}
		return b.unless(len(l.marks) == 0 && untouchable != "", untouchable)
	}
	restart := action("r", event.VerbRestart, 4, "plan a restart, for services in softstop.yaml")
	if cursor == nil || !cursor.InFile {
		restart.label = ""
	}
	escape := binding{keys: "esc", help: "clear the filter, or else the marks", spare: 4, do: func() { clear(l.marks) }}
	if l.filtering() {
		escape.label, escape.do = "clear filter", l.clearFilter
	} else if len(l.marks) > 0 {
		escape.label = "unmark"
	}
	tab := binding{keys: "tab", label: "show all", help: "show every process, or only services", spare: 2, do: func() {
		l.all = !l.all
		l.rearrange()
	}}
	if l.all {
		tab.label = "services"
	}
	unfold := binding{keys: "right l", help: "unfold a tree", off: absent, spare: 7, do: func() { l.fold(true) }}
	if cursor != nil && len(cursor.children) > 0 && !l.unfolded[cursor.Ref] {
		unfold.label = "unfold"
	}
	return append([]binding{
		{keys: "/", label: "filter", help: "filter every process by name, port, PID, user or command", do: l.beginFilter},
		{keys: "space", label: "mark", help: "mark or unmark the row", off: untouchable, do: l.mark},
		binding{keys: "*", label: "mark all", help: "mark or unmark all that are shown", spare: 3, do: l.markAll}.
			unless(!slices.ContainsFunc(l.shown, (*entry).markable), "there is nothing to mark"),
		action("s", event.VerbStop, 0, "plan a stop of the marked rows, or else of this row"),
		restart,
		action("w", event.VerbWatch, 5, "watch a shutdown that something else begins; sends nothing"),
		{keys: "enter", label: "details", help: "details of the row", off: absent, spare: 1, do: func() { l.c.showRow(*cursor.Row) }},
		tab.unless(!l.hasChoice() || l.filtering(), "nothing is left out"),
		{keys: "o", label: "sort", help: "sort by name, CPU, memory, uptime or PID", spare: 6, do: func() {
			l.order = (l.order + 1) % orderCount
			l.rearrange()
		}},
		unfold,
		{keys: "left h", help: "fold a tree", off: absent, do: func() { l.fold(false) }},
		escape,
	}, l.c.moves(l.move)...)
}
