package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/text"
)

// details shows all that is known of a row of the list, or of a target of the board.
type details struct {
	pager
	c    *console
	ref  orchestrate.Ref
	name string
	// board and target are nil for a row.
	board  *board
	target *target

	facts   orchestrate.Details
	problem error
	stacks  document
	// evidence is the text of the file at evidencePath.
	evidence     document
	evidencePath string
	inspecting   bool
	// jump scrolls to the stacks in the next frame.
	jump bool
}

// document is a long text, which is wrapped once for each width.
type document struct {
	text    string
	width   int
	wrapped []string
}

func (d *document) lines(width int) []string {
	if d.width != width {
		d.width, d.wrapped = width, nil
		for line := range strings.Lines(d.text) {
			line = text.Clean(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
			rest := strings.TrimLeft(line, " ")
			d.wrapped = append(d.wrapped, hang(spaces(3+min(len(line)-len(rest), width/4)), rest, plain, width)...)
		}
	}
	return d.wrapped
}

func (c *console) showRow(row orchestrate.Row) {
	d := &details{c: c, ref: row.Ref, name: text.Name(row.Host, row.Name), facts: orchestrate.Details{Row: row}}
	c.push(d)
	d.refresh()
}

func (c *console) showTarget(b *board, t *target) {
	d := &details{c: c, ref: orchestrate.Ref{Host: t.Host, PID: t.PID, Stamp: t.Stamp}, name: text.Name(t.Host, t.Name), board: b, target: t}
	c.push(d)
	d.refresh()
}

// gone reports whether the PID may by now be another process's.
func (d *details) gone() bool { return d.target != nil && (d.target.stopped() || d.target.PID == 0) }

func (d *details) refresh() {
	if !d.c.isOpen(d) {
		return
	}
	if d.gone() {
		d.problem = nil
		d.loadEvidence()
		d.c.after(refreshEvery, d.refresh)
		return
	}
	ref := d.ref
	d.c.async(func() step {
		facts, err := d.c.Host.Details(d.c.ctx, ref, d.c.Request.Settings, false)
		return func() {
			if d.problem = err; err == nil {
				d.facts = facts
			}
			d.c.after(refreshEvery, d.refresh)
		}
	})
}

func (d *details) loadEvidence() {
	at := slices.IndexFunc(d.target.results, func(r event.Result) bool { return r.Evidence != "" })
	if at < 0 || d.evidencePath != "" {
		return
	}
	path := d.target.results[at].Evidence
	d.evidencePath = path
	d.c.async(func() step {
		saved, err := d.c.Host.Evidence(d.c.ctx, d.target.Host, path)
		if err != nil {
			saved = err.Error()
		}
		return func() { d.evidence = document{text: saved} }
	})
}

func (d *details) inspect() {
	d.inspecting = true
	ref := d.ref
	d.c.async(func() step {
		facts, err := d.c.Host.Details(d.c.ctx, ref, d.c.Request.Settings, true)
		return func() {
			switch d.inspecting = false; {
			case err != nil:
				d.c.notice = text.Clean(err.Error())
			case facts.Stacks == "":
				d.c.notice = d.name + " has no stacks to give"
			default:
				d.facts, d.stacks, d.jump = facts, document{text: facts.Stacks}, true
			}
		}
	})
}

func (d *details) keys() []binding {
	var controls []binding
	if d.board != nil {
		controls = d.board.controls(d.target.ID)
	}
	inspect := binding{keys: "i", label: "inspect", help: "get the stacks; attaches to a JVM", spare: 1, do: d.inspect}
	return slices.Concat(controls, []binding{
		inspect.unless(d.gone() || d.ref.PID == 0, "there is no process to inspect").
			unless(d.c.DryRun, "a dry run touches nothing").
			unless(d.inspecting, "the stacks are on their way"),
		{keys: "esc enter", label: "back", help: "back", do: func() { d.c.leave(d) }},
	}, d.c.moves(d.scroll))
}

func (d *details) view(width, height int) (string, []string, string) {
	var lines []string
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(append(lines, "", " "+strong.paint(title)), body...)
		}
	}
	if d.target != nil {
		l := d.board.layOut(width)
		under := d.board.lines(d.target, l)
		lines = append([]string{"   " + d.board.state(d.target, l)}, trim(under, len(under))...)
	} else {
		section("Pools and hooks", d.reports(width))
	}
	section("Process", d.process(width))
	section("How it stops", d.stages(width))
	section("Tree", d.tree())
	section("Events", d.events(width))
	section("Evidence", d.evidence.lines(width))
	if d.jump {
		d.top, d.jump = len(lines)+1, false
	}
	section("Stacks", d.stacks.lines(width))
	body, status := d.window(lines, height)
	if d.inspecting {
		status = join("inspecting…", status)
	} else if d.problem != nil {
		status = join(warn.paint(text.Clean(d.problem.Error())), status)
	}
	heading := " " + strong.paint(d.name)
	if d.ref.PID != 0 {
		heading += fmt.Sprintf("  PID %d", d.ref.PID)
	}
	return heading, body, status
}

func (d *details) process(width int) (lines []string) {
	fact := func(name, value string) {
		if value != "" {
			lines = append(lines, hang("   "+accent.paint(fit(name, text.TargetColumn)), text.Clean(value), plain, width)...)
		}
	}
	row := d.facts.Row
	fact("command", row.Command)
	fact("user", row.User)
	if !row.Started.IsZero() && !d.gone() {
		fact("up", text.Age(time.Since(row.Started)))
	}
	fact("ports", strings.Join(row.Ports, " "))
	if d.target == nil {
		fact("now", text.Progress(d.facts.Progress))
	}
	fact("supervisor", d.facts.Supervisor)
	fact("protected", row.Protected)
	return lines
}

func (d *details) reports(width int) []string {
	app := d.facts.Row.App
	if app == nil {
		return nil
	}
	var t target
	l := new(story).layOut(width)
	for _, p := range app.Pools {
		t.setPool(p, l.now)
	}
	for _, h := range app.Hooks {
		t.setHook(h, l.now)
	}
	work := t.work(l)
	return append([]string{"   the app is " + brief(string(app.Phase))}, trim(work, len(work))...)
}

func (d *details) stages(width int) (lines []string) {
	if d.target == nil && d.facts.Refusal != "" {
		return hang("   ", text.Clean(d.facts.Refusal), warn, width)
	}
	plan := event.Plan{Verb: event.VerbStop, Targets: d.facts.Targets}
	targets := plan.Targets
	if d.target != nil {
		plan, targets = d.board.plan, []event.Target{d.target.Target}
	}
	for _, t := range targets {
		if t.PID != d.ref.PID || len(targets) > 1 {
			lines = append(lines, fmt.Sprintf("   %s (%d)", text.Name(t.Host, t.Name), t.PID))
		}
		for _, line := range text.Target(plan, t) {
			lines = append(lines, stageLines("   ", line, width)...)
		}
	}
	return lines
}

func (d *details) tree() (lines []string) {
	if len(d.facts.Tree) < 2 || d.gone() {
		return nil
	}
	for _, member := range d.facts.Tree {
		lines = append(lines, fmt.Sprintf("   %-*d%s%s", text.TargetColumn, member.PID, spaces(2*min(member.Depth, 20)), brief(member.Command)))
	}
	return lines
}

func (d *details) events(width int) (lines []string) {
	if d.target == nil {
		return nil
	}
	for _, e := range d.target.log {
		lead := "   " + faint.paint(fitRight(tenths(e.Time.Sub(d.board.began)), text.TargetColumn-2)) + "  "
		lines = append(lines, hang(lead, brief(text.Event(e)), plain, width)...)
	}
	return lines
}
