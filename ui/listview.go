package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// column is a column of the list. It grows with its cells from least to most, and shrinks back when room is short.
type column struct {
	title       string
	least, most int
	right       bool
	tone        tone
	cell        func(*entry) string
}

func (l *list) columns() []column {
	running := func(cell func(*entry) string) func(*entry) string {
		return func(e *entry) string {
			if e.PID == 0 || e.exited {
				return ""
			}
			return cell(e)
		}
	}
	figure := func(format func(figures) string) func(*entry) string {
		return running(func(e *entry) string {
			if f := l.figures[e.Ref]; f.known {
				return format(f)
			}
			return ""
		})
	}
	title := func(name string, by order) string {
		if l.order == by && by != byName {
			return "▾" + name
		}
		return name
	}
	columns := []column{
		{"NAME", 14, 32, false, plain, l.name},
		{"HOST", 6, 24, false, plain, func(e *entry) string { return cmp.Or(e.Host, "(here)") }},
		{title("PID", byPID), 0, 8, true, plain, running(func(e *entry) string { return strconv.Itoa(e.PID) })},
		{"USER", 5, 12, false, plain, func(e *entry) string { return e.User }},
		{"PORTS", 7, 20, false, accent, running(func(e *entry) string { return strings.Join(e.Ports, " ") })},
		{title("CPU", byCPU), 4, 5, true, plain, figure(func(f figures) string { return fmt.Sprintf("%.0f%%", f.CPU) })},
		{title("MEM", byMemory), 4, 5, true, plain, figure(func(f figures) string { return text.Bytes(f.Memory) })},
		{title("UP", byUptime), 3, 5, true, plain, running(func(e *entry) string { return text.Age(time.Since(e.Started)) })},
		{"STOPS BY", 16, 36, false, plain, l.stopsBy},
	}
	if l.hosts == 0 {
		return slices.Delete(columns, 1, 2)
	}
	return columns
}

func (l *list) name(e *entry) string {
	name := e.Name
	if e.depth > 0 {
		name = spaces(2*min(e.depth, 4)-2) + "└ " + name
	}
	if len(e.children) > 0 && !l.unfolded[e.Ref] {
		name += " +" + strconv.Itoa(len(e.children))
	}
	return name
}

func (l *list) stopsBy(e *entry) string {
	switch {
	case e.exited && e.PID == 0:
		return "has started"
	case e.exited:
		return "exited"
	case e.PID == 0:
		return "not running"
	case e.Protected != "":
		return "protected"
	}
	return l.figures[e.Ref].StopsBy
}

// brief cleans as much of a text as a screen can show in a line.
func brief(s string) string { return text.Clean(s[:min(len(s), 1000)]) }

const (
	gutter     = 3
	columnGap  = 2
	minCommand = 16
)

// layOut returns the cells in view and the columns' widths, and what is left for the command.
func (l *list) layOut(columns []column, width int) (cells [][]string, widths []int, left int) {
	for _, e := range l.inView() {
		row := make([]string, len(columns))
		for i, column := range columns {
			row[i] = brief(column.cell(e))
			// Widths only grow, so that scrolling does not shake the table.
			l.widths[column.title] = max(l.widths[column.title], min(ansi.StringWidth(row[i]), column.most))
		}
		cells = append(cells, row)
	}
	left = width - gutter + columnGap
	for _, column := range columns {
		w := max(l.widths[column.title], ansi.StringWidth(column.title))
		if column.right {
			w = max(w, column.least)
		}
		widths, left = append(widths, w), left-w-columnGap
	}
	for ; left < 0; left++ {
		loosest, slack := -1, 0
		for i, column := range columns {
			if !column.right && widths[i]-column.least > slack {
				loosest, slack = i, widths[i]-column.least
			}
		}
		if loosest < 0 {
			break
		}
		widths[loosest]--
	}
	return cells, widths, left - columnGap
}

func (l *list) view(width, height int) (string, []string, string) {
	l.height = max(height-1, 1)
	l.top = max(min(l.top, l.at, len(l.shown)-l.height), l.at-l.height+1, 0)
	columns := l.columns()
	cells, widths, left := l.layOut(columns, width)
	line := func(cells []string, command string, painted bool) string {
		parts := make([]string, len(cells), len(cells)+1)
		for i, cell := range cells {
			if columns[i].right {
				parts[i] = fitRight(cell, widths[i])
			} else {
				parts[i] = fit(cell, widths[i])
			}
			if painted {
				parts[i] = columns[i].tone.paint(parts[i])
			}
		}
		if command = cut(command, left); left >= minCommand && painted {
			parts = append(parts, faint.paint(command))
		} else if left >= minCommand {
			parts = append(parts, command)
		}
		return join(parts...)
	}
	titles := make([]string, len(columns))
	for i, column := range columns {
		titles[i] = column.title
	}
	body := []string{spaces(gutter) + faint.paint(line(titles, "COMMAND", false))}
	for i, e := range l.inView() {
		mark := "  "
		if l.marks[e.Ref] {
			mark = "● "
		}
		switch command := brief(e.Command); {
		case l.top+i == l.at:
			body = append(body, chosen.paint(fit("›"+mark+line(cells[i], command, false), width)))
		case l.marks[e.Ref]:
			body = append(body, " "+warn.paint(mark+line(cells[i], command, false)))
		case e.Protected != "" || e.PID == 0:
			body = append(body, " "+mark+faint.paint(line(cells[i], command, false)))
		default:
			body = append(body, " "+mark+line(cells[i], command, true))
		}
	}
	if len(l.shown) == 0 {
		body = append(append(body, ""), l.whyEmpty(width)...)
	}
	return l.heading(), body, l.status()
}

func (l *list) whyEmpty(width int) []string {
	switch {
	case l.problem != nil:
		return faultLines(l.problem, width)
	case !l.complete:
		return []string{"   reading the processes…"}
	case l.filtering():
		return []string{"   nothing matches the filter"}
	}
	return []string{"   nothing of the selection is running"}
}

func (l *list) heading() string {
	place := text.Clean(l.hostname)
	if l.hosts > 0 {
		place = words.Count(l.hosts, "host")
	}
	processes := 0
	for i := range l.rows {
		if l.rows[i].PID != 0 {
			processes++
		}
	}
	count := words.Count(processes, "process")
	if !l.complete {
		count = "reading the processes…"
	}
	roots, visible := 0, 0
	if l.onlyServices() || len(l.marks) > 0 {
		for _, e := range l.shown {
			if e.depth == 0 && !e.exited && e.IsService() {
				roots++
			}
			if l.marks[e.Ref] {
				visible++
			}
		}
	}
	if l.onlyServices() {
		count = words.Count(roots, "service") + " among " + count
	} else if l.filtering() {
		count = fmt.Sprintf("%d of %s", len(l.shown), count)
	}
	var marks, mode string
	if len(l.marks) > 0 {
		marks = fmt.Sprintf("%d marked", len(l.marks))
		if hidden := len(l.marks) - visible; hidden > 0 {
			marks += fmt.Sprintf(" (%d hidden)", hidden)
		}
	}
	if l.c.DryRun {
		mode = "dry run"
	}
	return " " + join(strong.paint("softstop"), accent.paint(cut(place, 20)), count, warn.paint(marks), warn.paint(mode))
}

func (l *list) status() string {
	var filter, about string
	if l.typing {
		return accent.paint("/") + l.filter + "▏"
	} else if l.filtering() {
		filter = accent.paint("/" + l.filter)
	}
	if l.problem != nil && len(l.shown) > 0 {
		about = bad.paint(text.Clean("the list is out of date: " + l.problem.Error()))
	} else if cursor := l.cursor(); cursor != nil {
		about = faint.paint(brief(cursor.Command))
	}
	if len(l.shown) > l.height {
		return join(filter, fmt.Sprintf("%d/%d", l.at+1, len(l.shown)), about)
	}
	return join(filter, about)
}
