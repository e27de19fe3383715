package ui

import (
	"maps"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/text"
)

// postpone keeps a key until the first listing is complete. Only a q that comes first need not wait.
func (l *listScreen) postpone(key keyMsg) bool {
	if l.complete || key.String() == "q" && l.early == nil {
		return false
	}
	key.burst = true
	l.early = append(l.early, key)
	return true
}

func (l *listScreen) actions() []action {
	if l.filter.typing() {
		return l.filter.actions(l.c.moves(l.moveCursor))
	}
	absent := l.whyNoRow()
	markable := slices.ContainsFunc(l.shown, (*entry).markable)
	return slices.Concat(
		[]action{
			bind("/", "filter", "filter every process by name, port, PID, user or command", l.filter.begin),
			bind("space", "mark", "mark or unmark the row", just(l.mark)).unless(l.whyUntouchable() != "", l.whyUntouchable()),
			bind("*", "mark all", "mark or unmark all that are shown", just(l.markAll)).unless(!markable, "there is nothing to mark").spare(4),
		},
		l.verbs(),
		[]action{
			bind("l", "log", "open the row's log", l.openLog).unless(l.cursor() == nil, absent).spare(2),
			bind("h", "history", "past stops and restarts", l.openHistory).spare(2),
			bind("enter", "details", "details of the row", l.openDetails).unless(absent != "", absent).spare(3),
		},
		l.arrangements(),
		l.c.moves(l.moveCursor),
		l.c.everywhere(),
	)
}

// verbs are the keys that make a plan. They act on the marked rows, or else on the row under the cursor.
func (l *listScreen) verbs() []action {
	why := l.whyUntouchable()
	verb := func(key string, verb event.Verb, about string) action {
		return bind(key, string(verb), about, func() tea.Cmd { return l.prepare(verb) }).unless(len(l.marks) == 0 && why != "", why)
	}
	const aboutS = "plan a stop of the marked rows, or else of this row; a start if none runs"
	restart := verb("r", event.VerbRestart, "plan a restart").spare(1)
	watch := verb("w", event.VerbWatch, "watch a shutdown that something else begins; sends nothing").spare(6)
	if slices.ContainsFunc(l.chosen(), func(ref orchestrate.Ref) bool { return ref.PID != 0 }) {
		return []action{verb("s", event.VerbStop, aboutS), restart, watch}
	}
	return []action{verb("s", event.VerbStart, aboutS), restart.labelled(""), watch.unless(true, "it is not running")}
}

// arrangements are the keys that change which rows are shown, and how.
func (l *listScreen) arrangements() []action {
	escape := bind("esc", "", "clear the filter, or else the marks", just(func() { clear(l.marks) })).spare(5)
	if l.filtering() {
		escape = escape.labelled("clear filter")
		escape.do = just(l.filter.clear)
	} else if len(l.marks) > 0 {
		escape = escape.labelled("unmark")
	}
	tab := bind("tab", "show all", "show every process, or only services", just(l.toggleAll)).spare(5)
	if l.all {
		tab = tab.labelled("services")
	}
	absent := l.whyNoRow()
	unfold := bind("right", "", "unfold a tree", just(l.unfold)).unless(absent != "", absent).spare(8)
	if cursor := l.cursor(); cursor != nil && l.isFolded(cursor) {
		unfold = unfold.labelled("unfold")
	}
	return []action{
		tab.unless(!l.hasChoice() || l.filtering(), "nothing is left out"),
		bind("o", "sort", "sort by name, CPU, memory, uptime or PID", just(l.nextOrder)).spare(7),
		unfold,
		bind("left", "", "fold a tree", just(l.fold)).unless(absent != "", absent),
		escape,
	}
}

func (l *listScreen) whyNoRow() string {
	cursor := l.cursor()
	switch {
	case cursor == nil:
		return "there is no row under the cursor"
	case cursor.exited:
		return text.Clean(cursor.Name + " has exited")
	}
	return ""
}

func (l *listScreen) whyUntouchable() string {
	switch cursor := l.cursor(); {
	case cursor == nil || cursor.exited:
		return l.whyNoRow()
	case cursor.Protected != "":
		return text.Clean(cursor.Name + " cannot be stopped: " + cursor.Protected)
	case cursor.Unknown != "":
		return text.Clean(cursor.Name + " may be running: " + cursor.Unknown)
	}
	return ""
}

// chosen returns the marked rows, or else the row under the cursor.
func (l *listScreen) chosen() (refs []orchestrate.Ref) {
	if cursor := l.cursor(); len(l.marks) == 0 && cursor != nil {
		return []orchestrate.Ref{cursor.Ref}
	}
	for i := range l.rows {
		if l.marks[l.rows[i].Ref] {
			refs = append(refs, l.rows[i].Ref)
		}
	}
	return refs
}

func (l *listScreen) prepare(verb event.Verb) tea.Cmd {
	if l.marksExited {
		l.marksExited, l.c.notice = false, "what was marked has exited"
		return nil
	}
	return l.c.open(newPlanFor(l.c, verb, l.chosen()))
}

func (l *listScreen) openLog() tea.Cmd {
	row := l.cursor().Row
	return l.c.open(newLog(l.c, text.Name(row.Host, row.Name), logRef(row)))
}

func (l *listScreen) openHistory() tea.Cmd {
	var service string
	if cursor := l.cursor(); cursor != nil {
		service = event.Name(cursor.Host, cursor.Name)
	}
	return l.c.open(newHistory(l.c, service))
}

func (l *listScreen) openDetails() tea.Cmd { return l.c.open(newRowDetails(l.c, *l.cursor().Row)) }

func (l *listScreen) moveCursor(by int) {
	left := l.cursor()
	l.move(by, len(l.shown))
	if left != nil && left.exited {
		l.rearrange()
	}
}

func (l *listScreen) toggleAll() {
	l.all = !l.all
	l.rearrange()
}

func (l *listScreen) nextOrder() {
	l.order = (l.order + 1) % orderCount
	l.rearrange()
}

func (l *listScreen) isFolded(e *entry) bool { return len(e.children) > 0 && !l.unfolded[e.Ref] }

func (l *listScreen) unfold() {
	l.unfolded[l.cursor().Ref] = len(l.cursor().children) > 0
	l.rearrange()
}

// fold closes the tree under the cursor, or else the one that the cursor is in.
func (l *listScreen) fold() {
	if depth := l.cursor().depth; depth > 0 && !l.unfolded[l.cursor().Ref] {
		for l.at > 0 && l.cursor().depth >= depth {
			l.at--
		}
	}
	delete(l.unfolded, l.cursor().Ref)
	l.rearrange()
}

func (l *listScreen) mark() {
	l.marksExited = false
	if ref := l.cursor().Ref; l.marks[ref] {
		delete(l.marks, ref)
	} else {
		l.marks[ref] = true
	}
}

func (e *entry) markable() bool { return e.Protected == "" && e.Unknown == "" && !e.exited }

// markAll marks the rows that are shown, or unmarks them if all are marked.
func (l *listScreen) markAll() {
	l.marksExited = false
	all := map[orchestrate.Ref]bool{}
	for _, e := range l.shown {
		if e.markable() {
			all[e.Ref] = true
		}
	}
	before := len(l.marks)
	maps.Copy(l.marks, all)
	if len(l.marks) == before {
		maps.DeleteFunc(l.marks, func(ref orchestrate.Ref, _ bool) bool { return all[ref] })
	}
}
