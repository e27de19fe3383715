package ui

import (
	"slices"

	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// extent returns the line at which each row begins, and the number of lines.
func (p *planScreen) extent() (begins []int, total int) {
	total = len(p.preamble())
	for _, row := range p.rows {
		begins = append(begins, total)
		total += 1 + len(p.details(row))
	}
	return begins, total
}

func planColumns() []column {
	return []column{
		{least: 5, most: 5, style: accent},
		{least: 24, most: 40, style: strong},
		{least: 20, most: 24, spareness: 1, style: faint},
		{least: 18, most: 24},
		{least: 24, most: 200},
	}
}

func (p *planScreen) tableWidth() int {
	width, _ := divide(p.c.width)
	return width
}

// preamble is the warnings, with a blank line around them.
func (p *planScreen) preamble() []string {
	lines := []string{""}
	for _, warning := range p.warnings {
		lines = append(lines, warningLines(warning, p.tableWidth())...)
	}
	if p.warnings == nil {
		return lines
	}
	return append(lines, "")
}

func (p *planScreen) details(row text.PlanRow) []string {
	if !p.unfolded[row.Target.ID] {
		return nil
	}
	indent := detailIndent
	if p.rows[0].Round != "" {
		indent += spaces(len("first") + columnGap)
	}
	return factList(text.Facts(p.plan, row.Target)).lines(indent, p.tableWidth()-1)
}

// body lays out only the rows that are in view, of what may be thousands.
func (p *planScreen) body() []string {
	lines := p.preamble()
	begins, _ := p.extent()
	first, _ := slices.BinarySearch(begins, p.top+1)
	first = max(first-1, 0)
	visible := p.rows[first:min(first+p.c.bodyHeight(), len(p.rows))]
	skipped := 0
	if first > 0 {
		lines, skipped = nil, begins[first]
	}
	rows := make([]tableRow, len(visible))
	for i, row := range visible {
		pointer, sign := " ", " "
		if len(row.Target.Warnings) > 0 {
			sign = "!"
		}
		rows[i] = tableRow{gutter: pointer + warn.Render(sign), cells: []string{row.Round, row.Name, row.Process, row.Expected, row.Stages}}
		if first+i == p.at {
			rows[i].gutter, rows[i].style = "›"+sign, &chosen
		}
	}
	if len(rows) > 0 {
		for i, line := range p.grid.render(rows, p.tableWidth()) {
			lines = append(append(lines, line), p.details(visible[i])...)
		}
	}
	return lines[min(p.top-skipped, len(lines)):]
}

func (p *planScreen) View() string {
	if p.refusal != nil {
		return p.c.page(" "+bad.Render("Refused")+"  nothing was signalled", append([]string{""}, faultLines(p.refusal, p.c.width)...), "")
	}
	if p.job == nil {
		return p.c.page(" "+strong.Render("Preparing the plan…"), nil, "")
	}
	body := p.body()
	if _, width := divide(p.c.width); width > 0 && p.rows != nil {
		row := p.rows[p.at]
		title := join(strong.Render(row.Name), faint.Render(row.Process))
		body = beside(body, append([]string{title}, targetFacts(p.plan, row.Target).lines("", width)...), p.c.width, p.c.bodyHeight())
	}
	return p.c.page(p.heading(), body, p.status())
}

func (p *planScreen) heading() string {
	plan := p.plan
	// The worst case is not to stand alone until the estimate comes.
	if !p.estimated {
		plan.WorstMS = 0
	}
	heading := " " + strong.Render(text.PlanHeading(plan, p.expected))
	if p.warnings == nil {
		return heading
	}
	return join(heading, warn.Render(words.Count(len(p.warnings), "warning")))
}

func (p *planScreen) status() string {
	var more string
	if _, total := p.extent(); total > p.top+p.c.bodyHeight() {
		more = warn.Render("↓ more")
	}
	safe := "Nothing is sent yet."
	if p.c.DryRun {
		safe = "Dry run: nothing will be sent."
	}
	return join(more, safe, faint.Render(text.Basis(p.expected)))
}
