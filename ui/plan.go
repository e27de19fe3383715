package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/estimate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/text"
)

// planScreen shows a plan and asks. It has no job while the plan is being prepared, or once it has been refused.
type planScreen struct {
	c       *console
	request orchestrate.Request
	job     orchestrate.Job
	refusal error

	plan     event.Plan
	expected estimate.Estimate
	// estimated is set once expected has come.
	estimated bool
	rows      []text.PlanRow
	warnings  []string
	unfolded  map[event.ID]bool
	// at is the row under the cursor, and top the first line in view.
	at, top int
	grid    grid
}

// preparedMsg is a job that Host.Prepare has made.
type preparedMsg struct{ job orchestrate.Job }

// refusalMsg says why Host.Prepare has made none.
type refusalMsg struct{ err error }

// estimateMsg is the time that the plan is expected to take.
type estimateMsg estimate.Estimate

// newPlan shows a job that has been prepared.
func newPlan(c *console, job orchestrate.Job) *planScreen {
	p := &planScreen{c: c}
	p.setJob(job)
	return p
}

// newPlanFor prepares one for some rows.
func newPlanFor(c *console, verb event.Verb, refs []orchestrate.Ref) *planScreen {
	return &planScreen{c: c, request: orchestrate.Request{
		Verb: verb, Selection: orchestrate.Selection{Refs: refs}, Settings: c.Request.Settings, All: true, Attended: true,
	}}
}

func (p *planScreen) Init() tea.Cmd {
	ctx, plan := p.c.visit, p.plan
	switch {
	case p.refusal != nil || p.estimated:
		return nil
	case p.job != nil:
		return call(ctx, func() tea.Msg { return estimateMsg(estimate.Ask(ctx, p.c.Host, plan)) })
	}
	return call(ctx, func() tea.Msg {
		job, err := p.c.Host.Prepare(ctx, p.request)
		if err != nil {
			return refusalMsg{err}
		}
		return preparedMsg{job}
	})
}

func (p *planScreen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case keyMsg:
		cmd, _ = p.c.perform(p.actions(), msg)
	case refusalMsg:
		p.refusal = msg.err
	case preparedMsg:
		p.setJob(msg.job)
		// A watch sends nothing, so it needs no consent.
		if p.plan.Verb == event.VerbWatch {
			return p, p.accept()
		}
		cmd = p.Init()
	case estimateMsg:
		p.expected, p.estimated = estimate.Estimate(msg), true
		p.rows = text.PlanRows(p.plan, p.expected)
	case tea.WindowSizeMsg:
		p.reveal()
	}
	return p, cmd
}

func (p *planScreen) setJob(job orchestrate.Job) {
	p.job, p.plan = job, job.Plan()
	p.rows, p.warnings = text.PlanRows(p.plan, p.expected), text.Warnings(p.plan)
	p.grid, p.unfolded = grid{columns: planColumns()}, map[event.ID]bool{}
	if len(p.rows) <= text.FewTargets && p.c.width < wideScreen {
		p.toggleAll()
	}
}

func (p *planScreen) accept() tea.Cmd {
	p.c.screens = p.c.screens[:len(p.c.screens)-1]
	return p.c.begin(p.job)
}

func (p *planScreen) back() tea.Cmd {
	// The job of the command line is closed with the console.
	if p.job != nil && p.c.list != nil {
		go p.job.Close()
	}
	return p.c.leave(p)
}

func (p *planScreen) actions() []action {
	accept := confirm(string(p.plan.Verb)+" now", p.accept).
		unless(p.refusal != nil, "there is no plan to accept").
		unless(p.job == nil, "that y came before the plan, and did not count").
		unless(p.c.DryRun, "this is a dry run, so no plan can be accepted")
	accept.about = "accept the plan"
	back := bind("esc n", "back", "back out; nothing is signalled", p.back)
	if p.c.list == nil {
		back = back.labelled("cancel")
	}
	const none = "there is no target"
	return slices.Concat([]action{
		accept,
		back,
		p.pace(),
		bind("enter", "details", "show or hide the stages of the target", just(p.toggle)).unless(p.rows == nil, none).spare(1),
		bind("d", "all details", "show or hide those of every target", just(p.toggleAll)).unless(p.rows == nil, none).spare(2),
	}, p.c.moves(p.move), p.c.everywhere())
}

// pace is the key that makes a restart roll, or makes the plan again with no limit.
func (p *planScreen) pace() action {
	request, label := p.request, "all at once"
	request.Settings.Parallel, request.Settings.Delay = 0, nil
	if p.plan.Parallel == 0 {
		request.Settings.Parallel, label = 1, "one at a time"
	}
	again := func() tea.Cmd {
		go p.job.Close()
		return p.c.replace(p, &planScreen{c: p.c, request: request})
	}
	return bind("o", label, "plan it one target at a time, which makes a restart roll; or all at once", again).
		unless(p.c.list == nil, "give --parallel on the command line").
		unless(len(p.rows) < 2, "that takes several targets")
}

func (p *planScreen) toggle() {
	id := p.rows[p.at].Target.ID
	p.unfolded[id] = !p.unfolded[id]
	p.reveal()
}

func (p *planScreen) toggleAll() {
	unfold := slices.ContainsFunc(p.rows, func(row text.PlanRow) bool { return !p.unfolded[row.Target.ID] })
	for _, row := range p.rows {
		p.unfolded[row.Target.ID] = unfold
	}
}

// move scrolls by lines where there is no row to go to, so that long warnings and details can be read to their end.
func (p *planScreen) move(by int) {
	begins, total := p.extent()
	if p.rows == nil {
		return
	}
	belowView := begins[p.at] >= p.top+p.c.bodyHeight()
	to := max(min(p.at+by, len(p.rows)-1), 0)
	if to == p.at || belowView && by == 1 {
		p.top = max(min(p.top+by, total-p.c.bodyHeight()), 0)
		return
	}
	p.at = to
	p.reveal()
	if to == 0 && by < -1 {
		p.top = 0
	}
}

// reveal scrolls the cursor's row into view, with as much of its details as fits.
func (p *planScreen) reveal() {
	begins, total := p.extent()
	if p.rows == nil {
		return
	}
	end := append(begins, total)[p.at+1]
	p.top = max(min(max(p.top, end-p.c.bodyHeight()), begins[p.at], total-p.c.bodyHeight()), 0)
}
