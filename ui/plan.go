package ui

import (
	"context"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

// planScreen shows a plan and asks. It has no job while the plan is being prepared, or once it has been refused.
type planScreen struct {
	pager
	c       *console
	job     orchestrate.Job
	plan    event.Plan
	refusal error
	cancel  func()

	// The plan is laid out once for each width.
	heading string
	lines   []string
	width   int
	// warned holds the line at which each target with a warning begins.
	warned []int
}

// prepare opens the plan for some rows. A watch sends nothing, so it needs no consent.
func (c *console) prepare(verb event.Verb, refs []orchestrate.Ref) {
	ctx, cancel := context.WithCancel(c.ctx)
	p := &planScreen{c: c, cancel: cancel}
	c.push(p)
	request := orchestrate.Request{Verb: verb, Selection: orchestrate.Selection{Refs: refs}, Settings: c.Request.Settings, All: true, Attended: true}
	c.async(func() step {
		job, err := c.Host.Prepare(ctx, request)
		return func() {
			switch {
			case err != nil:
				p.refusal = err
			case !c.isOpen(p):
				c.release(job)
			case verb == event.VerbWatch:
				p.job = job
				p.accept()
			default:
				p.job, p.plan = job, job.Plan()
			}
		}
	})
}

func (c *console) release(job orchestrate.Job) {
	c.async(func() step {
		job.Close()
		return func() {}
	})
}

func (p *planScreen) accept() {
	p.c.screens = nil
	if list := p.c.list; list != nil {
		p.c.push(list)
	}
	p.c.begin(p.job)
}

func (p *planScreen) back() {
	p.c.leave(p)
	switch {
	case p.c.closing:
	case p.job != nil:
		p.c.release(p.job)
	case p.cancel != nil:
		p.cancel()
	}
}

func (p *planScreen) keys() []binding {
	accept := confirm(string(p.plan.Verb)+" now", p.accept)
	accept.help = "accept the plan"
	label := "back"
	if p.c.list == nil {
		label = "cancel"
	}
	return append([]binding{
		accept.unless(p.refusal != nil, "there is no plan to accept").
			unless(p.job == nil, "that y came before the plan, and did not count").
			unless(p.c.DryRun, "this is a dry run, so no plan can be accepted"),
		binding{keys: "w", label: "next warning", help: "scroll to the next target with a warning", spare: 2, do: p.nextWarning}.
			unless(p.last == 0 || p.warned == nil, "no warning is out of sight"),
		{keys: "esc n", label: label, help: "back out; nothing is signalled", do: p.back},
	}, p.c.moves(p.scroll)...)
}

func (p *planScreen) nextWarning() {
	at := slices.IndexFunc(p.warned, func(line int) bool { return min(line, p.last) > p.top })
	p.top = p.warned[max(at, 0)]
}

func (p *planScreen) view(width, height int) (string, []string, string) {
	if p.refusal != nil {
		body, status := p.window(append([]string{""}, faultLines(p.refusal, width)...), height)
		return " " + bad.paint("Refused") + "  nothing was signalled", body, status
	}
	if p.job == nil {
		return " " + strong.paint("Preparing the plan…"), nil, ""
	}
	if p.width != width {
		p.layOut(width)
	}
	body, status := p.window(p.lines, height)
	if p.c.DryRun {
		return p.heading, body, join("Dry run: nothing will be signalled.", status)
	}
	return p.heading, body, join("Nothing has been signalled yet.", status)
}

func (p *planScreen) layOut(width int) {
	lines := text.Plan(p.plan)
	p.width, p.heading, p.lines, p.warned = width, " "+strong.paint(lines[0]), nil, nil
	warnings := len(p.plan.Warnings)
	for _, target := range p.plan.Targets {
		warnings += len(target.Warnings)
	}
	if warnings > 0 {
		p.heading += "  " + warn.paint(words.Count(warnings, "warning"))
	}
	next := 0
	for _, line := range lines[1:] {
		if rest, ofTarget := strings.CutPrefix(line, "   "); ofTarget {
			p.lines = append(p.lines, stageLines("    ", rest, width)...)
		} else if rest, warning := strings.CutPrefix(line, "  "); warning {
			p.lines = append(p.lines, hang(" ", rest, warn, width)...)
		} else {
			if next++; len(p.plan.Targets[next-1].Warnings) > 0 {
				p.warned = append(p.warned, len(p.lines))
			}
			p.lines = append(append(p.lines, ""), hang(" ", line, strong, width)...)
		}
	}
}

// stageLines styles and wraps a line of text.Target.
func stageLines(indent, line string, width int) []string {
	at := min(text.TargetColumn, len(line))
	head, rest := line[:at], line[at:]
	switch {
	case strings.HasPrefix(head, "warning"):
		return hang(indent+warn.paint(head), rest, warn, width)
	case strings.HasPrefix(rest, "skipped"):
		return hang(indent+faint.paint(head), rest, faint, width)
	}
	return hang(indent+accent.paint(head), rest, plain, width)
}

func faultLines(err error, width int) []string {
	problem := fault.Of(err)
	lines := hang(" ", text.Clean(problem.Text), plain, width)
	if problem.Hint != "" {
		lines = append(lines, hang(" hint: ", text.Clean(problem.Hint), plain, width)...)
	}
	return lines
}
