package ui

import (
	"os"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate"
)

const (
	refreshEvery = time.Second
	// describeEvery is in refreshes.
	describeEvery = 5
)

// list is the process list.
type list struct {
	c        *console
	hostname string

	version  uint64
	rows     []orchestrate.Row
	services int
	// hosts counts those that the rows are on, or is 0 for this machine alone.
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
	// returned is set from the end of a plan to the next listing, in which a service has another process or none.
	returned bool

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
	l.returned = false
	early := l.early
	l.complete, l.early = true, nil
	for _, key := range early {
		l.c.press(key)
	}
}

func (l *list) setRows(listing orchestrate.Listing) {
	l.version, l.services = listing.Version, 0
	l.rows = slices.DeleteFunc(listing.Rows, func(row orchestrate.Row) bool { return row.Host == "" && row.PID != 0 && row.PID == l.c.guard })
	marks, figures, hosts := map[orchestrate.Ref]bool{}, make(map[orchestrate.Ref]figures, len(l.figures)), map[string]bool{}
	for i := range l.rows {
		row := &l.rows[i]
		if row.IsService() {
			l.services++
		}
		hosts[row.Host] = true
		if l.marks[row.Ref] {
			marks[row.Ref] = true
		}
		if f, ok := l.figures[row.Ref]; ok {
			figures[row.Ref] = f
		}
	}
	l.marksExited = l.marksExited || len(l.marks) > 0 && len(marks) == 0
	if len(hosts) == 1 {
		delete(hosts, "")
	}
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
	at := slices.IndexFunc(l.shown, func(e *entry) bool { return e.Ref == cursor.Ref })
	if at < 0 && l.returned && cursor.InFile {
		at = slices.IndexFunc(l.shown, func(e *entry) bool { return e.InFile && e.Host == cursor.Host && e.Name == cursor.Name })
	}
	if at >= 0 {
		l.at = at
		return
	}
	row := *cursor.Row
	at = slices.IndexFunc(l.rows, func(r orchestrate.Row) bool { return r.Ref == row.Ref })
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
				some, _ := l.c.Host.Measure(l.c.ctx, refs, []*orchestrate.Settings{&l.c.Request.Settings, nil}[i])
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
