package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// historyRuns is how many runs are listed. A query that is narrower reaches further back.
const historyRuns = 500

// historyScreen lists past runs, newest first.
type historyScreen struct {
	c *console
	// service is that of the list's cursor, to which the query can be narrowed.
	service string
	query   history.Query
	filter  *search

	loaded  bool
	entries []history.Entry
	problem error
	shown   []history.Entry
	window
	grid grid
}

// entriesMsg is the answer of history.List.
type entriesMsg struct {
	query   history.Query
	entries []history.Entry
	err     error
}

// recordMsg is the answer of history.Read.
type recordMsg struct {
	entry  history.Entry
	events []event.Event
	err    error
}

func newHistory(c *console, service string) *historyScreen {
	h := &historyScreen{c: c, service: service, query: history.Query{Limit: historyRuns}}
	h.grid.columns = []column{
		{title: "WHEN", least: 12, most: 12},
		{title: "WHO", least: 8, most: 24, spareness: 1},
		{title: "WHAT", least: 24, most: 60},
		{title: "RESULT", least: 28, most: 70},
	}
	h.filter = newSearch(h.refilter)
	return h
}

func (h *historyScreen) Init() tea.Cmd { return h.load() }

func (h *historyScreen) load() tea.Cmd {
	query := h.query
	return call(h.c.visit, func() tea.Msg {
		entries, err := history.List(query)
		return entriesMsg{query, entries, err}
	})
}

func (h *historyScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case keyMsg:
		cmd = h.filter.press(h.c, h.actions(), msg)
	case entriesMsg:
		if msg.query == h.query {
			h.loaded, h.entries, h.problem = true, msg.entries, msg.err
			h.refilter()
		}
	case recordMsg:
		cmd = h.replay(msg)
	}
	h.follow(len(h.shown), h.c.bodyHeight()-1)
	return h, cmd
}

// refilter keeps the cursor on its run, if that is still shown.
func (h *historyScreen) refilter() {
	var id string
	if h.at < len(h.shown) {
		id = h.shown[h.at].ID
	}
	h.shown = slices.DeleteFunc(slices.Clone(h.entries), func(e history.Entry) bool {
		all := strings.ToLower(strings.Join(append(historyCells(e), e.Targets...), " "))
		return !strings.Contains(all, h.filter.text())
	})
	h.at = max(slices.IndexFunc(h.shown, func(e history.Entry) bool { return e.ID == id }), 0)
}

func (h *historyScreen) read() tea.Cmd {
	id := h.shown[h.at].ID
	return call(h.c.visit, func() tea.Msg {
		entry, events, err := history.Read(id)
		return recordMsg{entry, events, err}
	})
}

func (h *historyScreen) replay(record recordMsg) tea.Cmd {
	if record.err != nil {
		h.c.notice = text.Clean(record.err.Error())
		return nil
	}
	s := replay(record.entry, record.events)
	if s == nil {
		h.c.notice = "that record was cut short before its plan"
		return nil
	}
	return h.c.open(newBoard(h.c, s, nil))
}

func (h *historyScreen) actions() []action {
	moves := h.c.moves(func(by int) { h.move(by, len(h.shown)) })
	if h.filter.typing() {
		return h.filter.actions(moves)
	}
	service := bind("tab", "only "+cut(text.Clean(h.service), 16), "only the runs of the list's row, or all", h.toggleService)
	if h.query.Service != "" {
		service = service.labelled("all services")
	}
	failed := bind("f", "failures", "only the runs that lost work or did not finish, or all", h.toggleFailed)
	if h.query.Failed {
		failed = failed.labelled("all outcomes")
	}
	return slices.Concat([]action{
		bind("enter", "open", "the run's timeline", h.read).unless(len(h.shown) == 0, "there is no run under the cursor"),
		bind("/", "filter", "filter by any text of a run", h.filter.begin).spare(2),
		service.unless(h.service == "", "the list had no row under its cursor"),
		failed,
		bind("esc", "back", "back to the list", func() tea.Cmd { return h.c.leave(h) }),
	}, moves, h.c.everywhere())
}

func (h *historyScreen) toggleService() tea.Cmd {
	if h.query.Service == "" {
		h.query.Service = h.service
	} else {
		h.query.Service = ""
	}
	return h.load()
}

func (h *historyScreen) toggleFailed() tea.Cmd {
	h.query.Failed = !h.query.Failed
	return h.load()
}

func (h *historyScreen) View() string {
	heading := " " + strong.Render("History")
	if h.query.Service != "" {
		heading += " of " + accent.Render(text.Clean(h.query.Service))
	}
	if h.query.Failed {
		heading = join(heading, warn.Render("failures only"))
	}
	switch {
	case !h.loaded:
		return h.c.page(heading, nil, "")
	case h.problem != nil:
		return h.c.page(heading, append([]string{""}, faultLines(h.problem, h.c.width)...), "")
	case len(h.shown) == 0:
		return h.c.page(heading, []string{"", "   no such run has been recorded"}, h.filter.view())
	}
	var rows []tableRow
	for i, e := range inView(h.shown, h.window) {
		sign, style := done.badge()
		if e.Summary == nil || e.Summary.Exit != event.ExitDone {
			sign, style = failed.badge()
		}
		row := tableRow{gutter: " " + style.Render(sign), cells: historyCells(e)}
		if h.top+i == h.at {
			row.gutter, row.style = "›"+sign, &chosen
		}
		rows = append(rows, row)
	}
	position := fmt.Sprintf("%d/%d", h.at+1, len(h.shown))
	status := join(h.filter.view(), position, faint.Render("softstop history "+h.shown[h.at].ID))
	return h.c.page(join(heading, words.Count(len(h.shown), "run")), h.grid.render(rows, h.c.width), status)
}

func historyCells(e history.Entry) []string {
	return []string{when(e.Time), text.Clean(e.Who()), text.RunSubject(e), text.RunResult(e)}
}

func when(t time.Time) string { return t.Local().Format("Jan _2 15:04") }
