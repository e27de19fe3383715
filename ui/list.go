package ui

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/text"
)

const (
	refreshEvery = time.Second
	// describeEvery is in refreshes.
	describeEvery = 5
	maxFilter     = 200
)

// list is the process list.
type list struct {
	c        *console
	hostname string

	version  uint64
	rows     []orchestrate.Row
	services int
	// hosts counts those that the rows name.
	hosts   int
	problem error
	listing bool
	// complete is set once a listing with ports has come. Keys wait in early until then, because what they would
	// select is still changing.
	complete bool
	early    []stroke

	round     int
	figures   map[orchestrate.Ref]figures
	measuring bool

	all      bool
	order    order
	filter   string
	typing   bool
	unfolded map[orchestrate.Ref]bool
	marks    map[orchestrate.Ref]bool
	// marksExited keeps an action meant for the marks from falling on the cursor.
	marksExited bool

	shown           []*entry
	at, top, height int
	widths          map[string]int
}

// figures remembers in which round a row's figures were last asked for.
type figures struct {
	orchestrate.Figures
	known               bool
	measured, described int
}

func newList(c *console) *list {
	l := &list{
		c: c, round: 1, figures: map[orchestrate.Ref]figures{},
		unfolded: map[orchestrate.Ref]bool{}, marks: map[orchestrate.Ref]bool{}, widths: map[string]int{},
	}
	l.hostname, _ = os.Hostname()
	l.refresh()
	var tick step
	tick = func() {
		if c.top() == l {
			l.refresh()
		}
		c.after(refreshEvery, tick)
	}
	c.after(refreshEvery, tick)
	return l
}

func (l *list) refresh() {
	if l.listing {
		return
	}
	l.listing = true
	since := l.version
	l.c.async(func() step {
		listing, err := l.c.Host.List(l.c.ctx, l.c.Request.Selection, since)
		return func() { l.take(listing, err) }
	})
}

func (l *list) take(listing orchestrate.Listing, err error) {
	l.listing, l.problem = false, err
	if err == nil && (listing.Version != l.version || listing.Rows != nil) {
		l.setRows(listing)
	}
	if listing.Partial {
		l.refresh()
		return
	}
	l.round++
	early := l.early
	l.complete, l.early = true, nil
	for _, key := range early {
		l.c.press(key)
	}
}

func (l *list) setRows(listing orchestrate.Listing) {
	l.version, l.rows, l.services = listing.Version, listing.Rows, 0
	marks, figures, hosts := map[orchestrate.Ref]bool{}, make(map[orchestrate.Ref]figures, len(l.figures)), map[string]bool{}
	for i := range l.rows {
		row := &l.rows[i]
		if row.IsService() {
			l.services++
		}
		if row.Host != "" {
			hosts[row.Host] = true
		}
		if l.marks[row.Ref] {
			marks[row.Ref] = true
		}
		if f, ok := l.figures[row.Ref]; ok {
			figures[row.Ref] = f
		}
	}
	l.marksExited = l.marksExited || len(l.marks) > 0 && len(marks) == 0
	l.marks, l.figures, l.hosts = marks, figures, len(hosts)
	if l.complete {
		l.rearrange()
	} else {
		l.fromTop()
	}
}

// rearrange keeps the cursor on its process, and so keeps that in the list whatever has become of it.
func (l *list) rearrange() {
	cursor := l.cursor()
	l.shown = l.arrange()
	if cursor == nil {
		l.at = 0
		return
	}
	if at := slices.IndexFunc(l.shown, func(e *entry) bool { return e.Ref == cursor.Ref }); at >= 0 {
		l.at = at
		return
	}
	row := *cursor.Row
	at := slices.IndexFunc(l.rows, func(r orchestrate.Row) bool { return r.Ref == row.Ref })
	if at >= 0 {
		row = l.rows[at]
	}
	l.at = min(l.at, len(l.shown))
	l.shown = slices.Insert(l.shown, l.at, &entry{Row: &row, depth: cursor.depth, exited: at < 0})
}

func (l *list) fromTop() { l.shown, l.at = l.arrange(), 0 }

func (l *list) cursor() *entry {
	if l.at < len(l.shown) {
		return l.shown[l.at]
	}
	return nil
}

func (l *list) filtering() bool { return strings.TrimSpace(l.filter) != "" }

// hasChoice reports whether there is a list of services apart from the list of everything.
func (l *list) hasChoice() bool { return l.services > 0 && l.c.Request.Selection.Empty() }

func (l *list) onlyServices() bool { return l.hasChoice() && !l.all && !l.filtering() }

func (l *list) inView() []*entry {
	return l.shown[min(l.top, len(l.shown)):min(l.top+l.height, len(l.shown))]
}

// measure asks for the figures that are in view and out of date, and for all of them if the order depends on them.
func (l *list) measure() {
	if l.measuring || !l.complete {
		return
	}
	var describe, count []orchestrate.Ref
	// A second reading of the CPU within a round would cover too short a time.
	fresh := map[orchestrate.Ref]bool{}
	want := func(e *entry, inView bool) {
		f := l.figures[e.Ref]
		switch {
		case e.exited:
			return
		case inView && (f.described == 0 || l.round-f.described >= describeEvery):
			describe, f.described = append(describe, e.Ref), l.round
			fresh[e.Ref] = f.measured == l.round
		case f.measured != l.round:
			count = append(count, e.Ref)
		}
		f.measured = l.round
		l.figures[e.Ref] = f
	}
	for _, e := range l.inView() {
		want(e, true)
	}
	if l.sortsByFigures() {
		for _, e := range l.shown {
			want(e, false)
		}
	}
	if len(describe)+len(count) == 0 {
		return
	}
	l.measuring = true
	l.c.async(func() step {
		var all []orchestrate.Figures
		for i, refs := range [][]orchestrate.Ref{describe, count} {
			if len(refs) > 0 {
				// A host that fails here fails to list too, and that is shown.
				some, _ := l.c.Host.Measure(l.c.ctx, refs, i == 0)
				all = append(all, some...)
			}
		}
		return func() { l.measured(all, fresh) }
	})
}

func (l *list) measured(all []orchestrate.Figures, fresh map[orchestrate.Ref]bool) {
	l.measuring = false
	for _, got := range all {
		f := l.figures[got.Ref]
		if !fresh[got.Ref] {
			f.CPU, f.Memory, f.known = got.CPU, got.Memory, true
		}
		if got.StopsBy != "" {
			f.StopsBy = got.StopsBy
		}
		l.figures[got.Ref] = f
	}
	if l.sortsByFigures() {
		l.rearrange()
	}
}

func (l *list) sortsByFigures() bool { return l.order == byCPU || l.order == byMemory }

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

// markAll marks the rows that are shown, or unmarks them if all are marked.
func (l *list) markAll() {
	l.marksExited = false
	all := map[orchestrate.Ref]bool{}
	for _, e := range l.shown {
		if e.Protected == "" && !e.exited {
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
	escape := binding{keys: "esc", help: "clear the filter, or else the marks", spare: 3, do: func() { clear(l.marks) }}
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
		{keys: "/", label: "filter", help: "filter every process by name, port, PID, user or command", do: func() { l.typing, l.filter = true, ""; l.rearrange() }},
		{keys: "space", label: "mark", help: "mark or unmark the row", off: untouchable, do: l.mark},
		action("s", event.VerbStop, 0, "plan a stop of the marked rows, or else of this row"),
		action("r", event.VerbRestart, 4, "plan a restart, for services in softstop.yaml"),
		action("w", event.VerbWatch, 5, "watch a shutdown that something else begins; sends nothing"),
		{keys: "enter", label: "details", help: "details of the row", off: absent, spare: 1, do: func() { l.c.showRow(*cursor.Row) }},
		tab.unless(!l.hasChoice() || l.filtering(), "nothing is left out"),
		{keys: "*", label: "mark all", help: "mark or unmark all that are shown", spare: 8, do: l.markAll},
		{keys: "o", label: "sort", help: "sort by name, CPU, memory, uptime or PID", spare: 6, do: func() {
			l.order = (l.order + 1) % orderCount
			l.rearrange()
		}},
		unfold,
		{keys: "left h", help: "fold a tree", off: absent, do: func() { l.fold(false) }},
		escape,
	}, l.c.moves(l.move)...)
}
