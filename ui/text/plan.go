package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/estimate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
)

// FewTargets is how many targets fit on a screen with all their details.
const FewTargets = 3

// Plan writes a plan as lines: a heading, the warnings, and a row for each target in the order of stopping. With
// details, or with few targets, each row has its stages under it.
func Plan(plan event.Plan, expected estimate.Estimate, details bool) []string {
	lines := []string{PlanHeading(plan, expected)}
	for _, warning := range Warnings(plan) {
		lines = append(lines, "  warning: "+warning)
	}
	rows := PlanRows(plan, expected)
	cells := make([][]string, len(rows))
	for i, row := range rows {
		cells[i] = []string{row.Round, row.Name, row.Process, row.Expected, row.Stages}
	}
	indent := "    "
	if len(rows) > 0 && rows[0].Round != "" {
		indent += "       "
	}
	for i, line := range Columns(cells) {
		lines = append(lines, "  "+line)
		if !details && len(rows) > FewTargets {
			continue
		}
		for _, fact := range Facts(plan, rows[i].Target) {
			lines = append(lines, fmt.Sprintf("%s%-*s%s", indent, LabelWidth, fact.Label, fact.Text))
		}
	}
	if basis := Basis(expected); basis != "" {
		lines = append(lines, "  "+basis)
	}
	return lines
}

// Columns aligns cells by their width on a terminal, which text/tabwriter does not know. A column that is empty
// throughout takes no room.
func Columns(rows [][]string) []string {
	widths := map[int]int{}
	for _, cells := range rows {
		for i, cell := range cells {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, cells := range rows {
		var line strings.Builder
		for i, cell := range cells {
			line.WriteString(cell)
			if widths[i] > 0 && i < len(cells)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
			}
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// PlanHeading writes what a plan does and how long it takes: "Plan: stop 13 targets, about 14s (16m40s at worst)".
func PlanHeading(plan event.Plan, expected estimate.Estimate) string {
	heading := fmt.Sprintf("Plan: %s %s", plan.Verb, words.Count(len(plan.Targets), "target"))
	if plan.Parallel > 0 {
		heading += ", " + Pace(plan)
	}
	worst := MS(plan.WorstMS) + " at worst"
	switch {
	case expected.TotalMS > 0:
		heading += ", " + about(expected.TotalMS) + words.Aside(worst)
	case plan.WorstMS > 0:
		heading += ", " + worst
	}
	return Clean(heading)
}

// Pace writes the limit of a plan that has one: "1 at a time, 5s apart".
func Pace(plan event.Plan) string {
	pace := fmt.Sprintf("%d at a time", plan.Parallel)
	if plan.DelayMS > 0 {
		pace += ", " + MS(plan.DelayMS) + " apart"
	}
	return pace
}

// about writes a time that is only expected.
func about(ms int64) string {
	if ms < 1000 {
		return "under 1s"
	}
	return "about " + Duration((time.Duration(ms) * time.Millisecond).Round(time.Second))
}

// Basis says what an expected time rests on, or "" if there is none.
func Basis(expected estimate.Estimate) string {
	if expected.TotalMS == 0 {
		return ""
	}
	guessed, known := 0, 0
	for _, share := range expected.Shares {
		if share.Guessed {
			guessed++
		} else if share.MS > 0 {
			known++
		}
	}
	switch {
	case guessed == 0:
		return "The time is from the history and work in hand."
	case known == 0:
		return "The time is a guess, with no history."
	}
	return "The time is from the history, with " + words.Count(guessed, "guess") + "."
}

// Warnings writes every warning of a plan. One that several targets have is given once.
func Warnings(plan event.Plan) (lines []string) {
	for _, warning := range plan.Warnings {
		lines = append(lines, Clean(warning))
	}
	var warned grouped
	for i, name := range Names(plan) {
		for _, warning := range plan.Targets[i].Warnings {
			warned.add(warning, name)
		}
	}
	for _, warning := range warned.keys {
		if len(plan.Targets) == 1 {
			lines = append(lines, Clean(warning))
		} else {
			lines = append(lines, Few(warned.names[warning])+": "+Clean(warning))
		}
	}
	return lines
}

// PlanRow is the line of a target in a plan.
type PlanRow struct {
	Target event.Target
	// Round is "first", "then" or "last" on the first of the targets that go together.
	Round                           string
	Name, Process, Expected, Stages string
}

// PlanRows writes a row for each target, in the order in which they begin.
func PlanRows(plan event.Plan, expected estimate.Estimate) (rows []PlanRow) {
	names, rounds := Names(plan), orchestrate.Rounds(plan)
	for n, round := range rounds {
		for i, target := range round {
			row := PlanRow{Target: target, Name: names[target.ID-1], Process: process(target), Stages: Stages(target)}
			if i == 0 {
				row.Round = roundName(n, len(rounds))
			}
			if expected.Shares != nil {
				row.Expected = share(expected.Shares[target.ID-1])
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func roundName(n, rounds int) string {
	switch {
	case rounds == 1:
		return ""
	case n == 0:
		return "first"
	case n == rounds-1:
		return "last"
	}
	return "then"
}

func process(target event.Target) string {
	if target.PID == 0 {
		return "not running"
	}
	return Clean(strings.TrimSpace("PID " + strconv.Itoa(target.PID) + " " + target.User))
}

func share(share estimate.Share) string {
	var parts []string
	if share.MS > 0 && !share.Guessed {
		parts = append(parts, MS(share.MS))
	}
	if share.InHand > 0 {
		parts = append(parts, fmt.Sprintf("%d in hand", share.InHand))
	}
	return strings.Join(parts, ", ")
}
