package ui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/ui/text"
)

const (
	// cursorRest is how long the cursor stays on a row before the host is asked about it.
	cursorRest = 120 * time.Millisecond
	// paneLogLines is more than any pane shows.
	paneLogLines = 100
)

// pane is the list's account of the row under the cursor.
type pane struct {
	c *console
	// overview and log are nil while the pane is about no row.
	overview *overview
	log      *tail
	exited   bool
	stop     func()
}

// show turns the pane to a row, which may be nil.
func (p *pane) show(ctx context.Context, e *entry) tea.Cmd {
	if e != nil && p.overview != nil && p.overview.row.Ref == e.Ref {
		p.overview.row, p.exited = *e.Row, e.exited
		return nil
	}
	if p.stop != nil {
		p.stop()
	}
	*p = pane{c: p.c}
	if e == nil {
		return nil
	}
	ctx, p.stop = context.WithCancel(ctx)
	p.overview, p.log, p.exited = &overview{c: p.c, row: *e.Row}, newTail(p.c, logRef(e.Row), paneLogLines), e.exited
	return tea.Batch(p.overview.load(ctx, cursorRest), p.log.follow(ctx, cursorRest))
}

func (p *pane) update(msg tea.Msg) tea.Cmd {
	if p.overview == nil {
		return nil
	}
	return tea.Batch(p.overview.update(msg), p.log.update(msg))
}

// view gives the facts up to two thirds of the height, or all of it if there is no log. Where that is short they are
// cut to a line each.
func (p *pane) view(width, height int) []string {
	if p.overview == nil {
		return nil
	}
	facts := p.overview.standing()
	if !p.exited {
		facts = append(facts, p.overview.stopping()...)
	}
	room := height - 1
	if len(p.log.lines) > 0 {
		room = max(height*2/3, height-len(p.log.lines)-2)
	}
	lines := facts.lines("", width)
	if len(lines) > room {
		const unwrapped = 1 << 16
		lines = slices.DeleteFunc(facts, func(fact text.Fact) bool { return fact.Skipped }).lines("", unwrapped)
	}
	lines = append([]string{p.title()}, lines[:min(len(lines), room)]...)
	return clip(append(lines, p.log.view("", width, height-len(lines))...), width)
}

func (p *pane) title() string {
	row := p.overview.row
	name := strong.Render(text.Name(row.Host, row.Name))
	switch {
	case row.Unknown != "":
		return join(name, warn.Render("unknown"))
	case row.PID == 0:
		return join(name, "not running")
	case p.exited:
		return join(name, "exited")
	}
	return join(name, faint.Render(fmt.Sprintf("PID %d", row.PID)), faint.Render(brief(row.User)), p.overview.health())
}
