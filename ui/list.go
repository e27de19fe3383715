package ui

import (
	"context"
	"os"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
)

const refreshEvery = time.Second

// listScreen is the list of services and processes.
type listScreen struct {
	c        *console
	ctx      context.Context
	hostname string

	version uint64
	rows    []orchestrate.Row
	loads   []orchestrate.Load
	// processes counts the rows that run, and hosts the hosts that they are on, or 0 for this machine alone.
	processes, hosts int
	// hasServices stays set when the last has stopped, so that other processes do not take their place unasked.
	hasServices bool
	problem     error
	// complete is set once every process has been listed. Keys wait in early until then, because what they would
	// select is still changing.
	complete bool
	early    []keyMsg
	meter    meter

	all      bool
	order    order
	filter   *search
	unfolded map[orchestrate.Ref]bool
	marks    map[orchestrate.Ref]bool
	// marksExited keeps an action meant for the marks from falling on the cursor.
	marksExited bool
	// returned is set from the end of a plan to the next listing, in which a service has another process or none.
	returned bool

	shown []*entry
	window
	grid grid
	pane pane
}

// listingMsg is the answer of Host.List.
type listingMsg struct {
	orchestrate.Listing
	err       error
	unchanged bool
}

func newList(c *console) *listScreen {
	l := &listScreen{c: c, grid: grid{columns: listColumns()}, unfolded: map[orchestrate.Ref]bool{}, marks: map[orchestrate.Ref]bool{}}
	l.hostname, _ = os.Hostname()
	l.filter = newSearch(l.refilter)
	l.meter = meter{c: c, round: 1, readings: map[orchestrate.Ref]reading{}}
	return l
}

func (l *listScreen) Init() tea.Cmd {
	l.ctx, l.meter.asking, l.pane = l.c.visit, false, pane{c: l.c}
	return tea.Batch(l.list(0), l.settle())
}

func (l *listScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case keyMsg:
		cmd = l.filter.press(l.c, l.actions(), msg)
	case listingMsg:
		cmd = l.take(msg)
	case figuresMsg:
		l.meter.take(msg)
		if l.sortsByFigures() {
			l.rearrange()
		}
	default:
		cmd = l.pane.update(msg)
	}
	return l, tea.Batch(cmd, l.settle())
}

// settle scrolls to the cursor, and asks for what the rows in view and the pane still lack.
func (l *listScreen) settle() tea.Cmd {
	l.follow(len(l.shown), l.c.bodyHeight()-1)
	if !l.complete {
		return nil
	}
	var others []*entry
	if l.sortsByFigures() {
		others = l.shown
	}
	return tea.Batch(l.meter.ask(l.ctx, inView(l.shown, l.window), others), l.pane.show(l.ctx, l.inPane()))
}

func (l *listScreen) list(delay time.Duration) tea.Cmd {
	since, failing := l.version, l.problem != nil
	settled := l.complete && !failing
	ctx := l.ctx
	return after(ctx, delay, func() tea.Msg {
		listing, err := l.c.Host.List(ctx, l.c.Request.Selection, since)
		return listingMsg{listing, err, settled && err == nil && listing.Version == since && listing.Rows == nil}
	})
}

func (l *listScreen) take(msg listingMsg) tea.Cmd {
	l.problem = msg.err
	if msg.err == nil {
		l.loads = msg.Loads
	}
	if msg.err == nil && (msg.Version != l.version || msg.Rows != nil) {
		l.setRows(msg.Listing)
	}
	if msg.Partial {
		return l.list(0)
	}
	l.meter.round++
	next, early := l.list(refreshEvery), l.early
	l.complete, l.returned, l.early = true, false, nil
	return tea.Batch(next, l.c.pressAll(early))
}

func (l *listScreen) setRows(listing orchestrate.Listing) {
	isGuard := func(row orchestrate.Row) bool { return row.Host == "" && row.PID != 0 && row.PID == l.c.guardPID }
	l.version, l.rows = listing.Version, slices.DeleteFunc(listing.Rows, isGuard)
	l.processes = 0
	marks, hosts := map[orchestrate.Ref]bool{}, map[string]bool{}
	for i := range l.rows {
		row := &l.rows[i]
		if row.IsService() {
			l.hasServices = true
		}
		if row.PID != 0 {
			l.processes++
		}
		if l.marks[row.Ref] {
			marks[row.Ref] = true
		}
		hosts[row.Host] = true
	}
	if len(l.marks) > 0 && len(marks) == 0 {
		l.marksExited = true
	}
	if len(hosts) == 1 {
		delete(hosts, "")
	}
	l.marks, l.hosts = marks, len(hosts)
	l.meter.keepOnly(l.rows)
	if l.complete {
		l.rearrange()
	} else {
		l.fromTop()
	}
}

// rearrange keeps the cursor on its process, and so keeps that in the list whatever has become of it.
func (l *listScreen) rearrange() {
	cursor := l.cursor()
	l.shown = l.arrange()
	if cursor == nil {
		l.at = 0
		return
	}
	at := slices.IndexFunc(l.shown, func(e *entry) bool { return e.Ref == cursor.Ref })
	if at < 0 && l.returned {
		at = l.successor(cursor)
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

// successor finds the row that a plan has put in the place of another, or returns -1.
func (l *listScreen) successor(old *entry) int {
	started := l.c.session.restartedAs(old.Ref)
	return slices.IndexFunc(l.shown, func(e *entry) bool {
		sameService := old.InFile && e.InFile && e.Name == old.Name
		return e.Host == old.Host && (sameService || started != 0 && e.PID == started)
	})
}

// refilter puts the cursor on the best match. Without a filter it stays on what was found.
func (l *listScreen) refilter() {
	if l.filtering() {
		l.fromTop()
	} else {
		l.rearrange()
	}
}

func (l *listScreen) fromTop() { l.shown, l.at = l.arrange(), 0 }

func (l *listScreen) cursor() *entry {
	if l.at < len(l.shown) {
		return l.shown[l.at]
	}
	return nil
}

func (l *listScreen) filtering() bool { return l.filter.text() != "" }

// hasChoice reports whether there is a list of services apart from the list of everything.
func (l *listScreen) hasChoice() bool { return l.hasServices && l.c.Request.Selection.Empty() }

func (l *listScreen) onlyServices() bool { return l.hasChoice() && !l.all && !l.filtering() }

func (l *listScreen) sortsByFigures() bool { return l.order == byCPU || l.order == byMemory }
