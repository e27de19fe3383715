package ui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/text"
)

const sectionIndent = "   "

// detailsScreen shows all that is known of a row of the list, or of a target of the board.
type detailsScreen struct {
	c        *console
	ctx      context.Context
	overview overview
	// board and track are nil for a row.
	board *board
	track *track

	stacks, evidence          document
	inspecting, askedEvidence bool
	pager                     pager
	ticker                    ticker
}

// stacksMsg is the answer of Host.Details with inspect.
type stacksMsg struct {
	stacks string
	err    error
}

// evidenceMsg is the text of the file that a result has named, or why it cannot be read.
type evidenceMsg string

// document is a long text, which is wrapped once for each width.
type document struct {
	text    string
	width   int
	wrapped []string
}

func (d *document) lines(width int) []string {
	if d.width == width {
		return d.wrapped
	}
	d.width, d.wrapped = width, nil
	for line := range strings.Lines(d.text) {
		line = text.LogLine(line)
		rest := strings.TrimLeft(line, " ")
		indent := min(len(line)-len(rest), width/4)
		d.wrapped = append(d.wrapped, hang(sectionIndent+spaces(indent), rest, plain, width)...)
	}
	return d.wrapped
}

func newRowDetails(c *console, row orchestrate.Row) *detailsScreen {
	return &detailsScreen{c: c, overview: overview{c: c, row: row}}
}

func newTargetDetails(b *board, t *track) *detailsScreen {
	d := newRowDetails(b.c, t.row())
	d.board, d.track = b, t
	return d
}

func (d *detailsScreen) Init() tea.Cmd {
	d.ctx, d.ticker = d.c.visit, ticker{ctx: d.c.visit}
	d.inspecting, d.askedEvidence = false, d.evidence.text != ""
	if d.gone() {
		return d.settle(nil)
	}
	return tea.Batch(d.overview.load(d.ctx, 0), d.settle(nil))
}

func (d *detailsScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case keyMsg:
		cmd, _ = d.c.perform(d.actions(), msg)
		return d, cmd
	case evidenceMsg:
		d.evidence = document{text: string(msg)}
	case stacksMsg:
		d.takeStacks(msg)
	case detailsMsg:
		if msg.details.Row.PID != 0 {
			d.overview.row = msg.details.Row
		}
		cmd = d.overview.update(msg)
	default:
		cmd = d.overview.update(msg)
	}
	return d, tea.Batch(cmd, d.settle(msg))
}

func (d *detailsScreen) settle(msg tea.Msg) tea.Cmd {
	d.layOut()
	if d.track == nil {
		return nil
	}
	return tea.Batch(d.ticker.keep(msg, d.track.moving()), d.loadEvidence())
}

// gone reports whether the PID may by now be another process's.
func (d *detailsScreen) gone() bool {
	return d.track != nil && (d.track.stopped() || d.track.finished || d.track.PID == 0)
}

func (d *detailsScreen) loadEvidence() tea.Cmd {
	at := slices.IndexFunc(d.track.results, func(r event.Result) bool { return r.Evidence != "" })
	if at < 0 || d.askedEvidence {
		return nil
	}
	d.askedEvidence = true
	ctx, host, path := d.ctx, d.track.Host, d.track.results[at].Evidence
	return call(ctx, func() tea.Msg {
		saved, err := d.c.Host.Evidence(ctx, host, path)
		if err != nil {
			return evidenceMsg(err.Error())
		}
		return evidenceMsg(saved)
	})
}

func (d *detailsScreen) inspect() tea.Cmd {
	d.inspecting = true
	ctx, ref := d.ctx, d.overview.row.Ref
	return call(ctx, func() tea.Msg {
		details, err := d.c.Host.Details(ctx, ref, d.c.Request.Settings, true)
		return stacksMsg{details.Stacks, err}
	})
}

// takeStacks scrolls to them.
func (d *detailsScreen) takeStacks(msg stacksMsg) {
	d.inspecting = false
	switch {
	case msg.err != nil:
		d.c.notice = text.Clean(msg.err.Error())
	case msg.stacks == "":
		d.c.notice = d.name() + " has no stacks to give"
	default:
		d.stacks = document{text: msg.stacks}
		d.layOut()
		d.pager.SetYOffset(d.pager.TotalLineCount() - len(d.stacks.wrapped) - 1)
	}
}

func (d *detailsScreen) name() string { return text.Name(d.overview.row.Host, d.overview.row.Name) }

func (d *detailsScreen) actions() []action {
	var controls []action
	ref := logRef(&d.overview.row)
	if d.board != nil {
		controls, ref = d.board.controls(d.track.ID), d.track.logRef()
	}
	return slices.Concat(controls, []action{
		bind("i", "inspect", "get the stacks; attaches to a JVM", d.inspect).spare(1).
			unless(d.gone() || d.overview.row.PID == 0, "there is no process to inspect").
			unless(d.c.DryRun, "a dry run touches nothing").
			unless(d.inspecting, "the stacks are on their way"),
		bind("l", "log", "open the log", func() tea.Cmd { return d.c.open(newLog(d.c, d.name(), ref)) }).spare(2),
		bind("esc enter", "back", "back", func() tea.Cmd { return d.c.leave(d) }),
	}, d.c.moves(d.pager.scroll), d.c.everywhere())
}

func (d *detailsScreen) layOut() {
	width := d.c.width
	var lines []string
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(append(lines, "", " "+strong.Render(title)), body...)
		}
	}
	stopping := d.overview.stopping()
	if d.track == nil {
		section("Pools and hooks", d.reports())
	} else {
		l := d.board.layOut(width)
		under := d.board.lines(d.track, l)
		lines = append([]string{sectionIndent + d.board.state(d.track, l)}, trim(under, len(under))...)
		stopping = targetFacts(d.board.plan, d.track.Target)
	}
	section("Process", append(d.overview.process(), d.overview.standing()...).lines(sectionIndent, width))
	section("How it stops", stopping.lines(sectionIndent, width))
	section("Tree", d.tree())
	section("Events", d.events())
	section("Evidence", d.evidence.lines(width))
	section("Stacks", d.stacks.lines(width))
	d.pager.set(d.c, clip(lines, width))
}

func (d *detailsScreen) View() string {
	heading := " " + strong.Render(d.name())
	if pid := d.overview.row.PID; pid != 0 {
		heading = join(heading, fmt.Sprintf("PID %d", pid))
	}
	var state string
	switch {
	case d.gone():
	case d.inspecting:
		state = "inspecting…"
	case d.overview.problem != nil:
		state = warn.Render(text.Clean(d.overview.problem.Error()))
	default:
		heading = join(heading, d.overview.health())
	}
	return d.c.page(heading, d.pager.body(), join(state, d.pager.position()))
}

func (d *detailsScreen) reports() []string {
	app := d.overview.activity.App
	if app == nil {
		return nil
	}
	var t track
	l := newLayout(time.Now(), d.c.width, nil)
	for _, p := range app.Pools {
		t.setPool(p, l.now)
	}
	for _, h := range app.Hooks {
		t.setHook(event.Hook{Hook: h}, l.now)
	}
	work := t.work(l)
	return append([]string{sectionIndent + "the app is " + brief(string(app.Phase))}, trim(work, len(work))...)
}

func (d *detailsScreen) tree() (lines []string) {
	tree := d.overview.details.Tree
	if len(tree) < 2 || d.gone() {
		return nil
	}
	for _, member := range tree {
		indent := spaces(2 * min(member.Depth, 20))
		lines = append(lines, fmt.Sprintf("%s%-*d%s%s", sectionIndent, text.LabelWidth, member.PID, indent, brief(member.Command)))
	}
	return lines
}

func (d *detailsScreen) events() (lines []string) {
	if d.track == nil {
		return nil
	}
	for _, e := range d.track.events {
		at := faint.Render(fitRight(tenths(e.Time.Sub(d.board.began)), text.LabelWidth-2))
		lines = append(lines, hang(sectionIndent+at+"  ", brief(text.Event(e)), plain, d.c.width)...)
	}
	return lines
}
