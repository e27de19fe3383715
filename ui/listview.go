package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// The columns of the list.
const (
	nameColumn = iota
	hostColumn
	pidColumn
	userColumn
	portsColumn
	busyColumn
	cpuColumn
	memoryColumn
	uptimeColumn
	stopsByColumn
	commandColumn
	listColumnCount
)

// leastPaneHeight is how many lines a narrow screen must have free for the pane to go under the list.
const leastPaneHeight = 7

func listColumns() []column {
	return []column{
		nameColumn:    {title: "NAME", least: 18, most: 32},
		hostColumn:    {least: 10, most: 24},
		pidColumn:     {title: "PID", most: 8, numeric: true},
		userColumn:    {title: "USER", least: 8, most: 12, spareness: 3},
		portsColumn:   {title: "PORTS", least: 9, most: 20, style: accent},
		busyColumn:    {title: "BUSY", most: 7, numeric: true},
		cpuColumn:     {title: "CPU", least: 4, most: 5, numeric: true},
		memoryColumn:  {title: "MEM", least: 4, most: 5, numeric: true, spareness: 1},
		uptimeColumn:  {title: "UP", least: 3, most: 5, numeric: true, spareness: 2},
		stopsByColumn: {title: "STOPS BY", least: 20, most: 44},
		commandColumn: {title: "COMMAND", least: 30, most: 30, spareness: 4, style: faint, width: 30},
	}
}

func (l *listScreen) View() string {
	width, paneWidth := divide(l.c.width)
	if l.inPane() == nil {
		width = l.c.width
	}
	body := l.table(width)
	switch {
	case len(l.shown) == 0:
		body = append([]string{""}, l.whyEmpty()...)
	case l.inPane() == nil:
	case paneWidth > 0:
		body = beside(body, l.pane.view(paneWidth, l.c.bodyHeight()), l.c.width, l.c.bodyHeight())
	default:
		body = append(body, " "+faint.Render(strings.Repeat("─", max(width-2, 0))))
		for _, line := range l.pane.view(width-2, l.c.bodyHeight()-len(body)) {
			body = append(body, " "+line)
		}
	}
	return l.c.page(l.heading(), body, l.status())
}

// inPane returns the row that the pane is about, or nil if there is no room for one.
func (l *listScreen) inPane() *entry {
	const titleAndRule = 2
	free := l.c.bodyHeight() - len(l.shown) - titleAndRule
	if l.c.width < wideScreen && free < leastPaneHeight {
		return nil
	}
	return l.cursor()
}

func (l *listScreen) table(width int) []string {
	for i, title := range map[int]string{pidColumn: "PID", cpuColumn: "CPU", memoryColumn: "MEM", uptimeColumn: "UP"} {
		if sortedColumn[l.order] == i {
			title = "▾" + title
		}
		l.grid.setTitle(i, title)
	}
	if l.hosts > 0 {
		l.grid.setTitle(hostColumn, "HOST")
	}
	var rows []tableRow
	for i, e := range inView(l.shown, l.window) {
		pointer, mark := " ", " "
		row := tableRow{cells: l.cells(e)}
		if e.Protected != "" || e.PID == 0 {
			row.style = &faint
		}
		if l.marks[e.Ref] {
			mark, row.style = "●", &strong
		}
		if l.top+i == l.at {
			pointer, row.style = "›", &chosen
		}
		if row.style != &chosen {
			mark = warn.Render(mark)
		}
		row.gutter = pointer + mark
		if health := l.meter.readings[e.Ref].Health; !health.OK() && row.style == nil {
			row.cells[stopsByColumn] = bad.Render(row.cells[stopsByColumn])
		}
		rows = append(rows, row)
	}
	return l.grid.render(rows, width)
}

var sortedColumn = [orderCount]int{byName: nameColumn, byCPU: cpuColumn, byMemory: memoryColumn, byUptime: uptimeColumn, byPID: pidColumn}

func (l *listScreen) cells(e *entry) []string {
	cells := make([]string, listColumnCount)
	cells[nameColumn], cells[userColumn], cells[stopsByColumn], cells[commandColumn] = l.name(e), e.User, l.stopsBy(e), e.Command
	if l.hosts > 0 {
		cells[hostColumn] = cmp.Or(e.Host, "(here)")
	}
	if e.PID != 0 && !e.exited {
		r := l.meter.readings[e.Ref]
		cells[pidColumn], cells[portsColumn] = strconv.Itoa(e.PID), strings.Join(e.Ports, " ")
		cells[uptimeColumn] = text.Age(time.Since(e.Started))
		if r.known {
			cells[busyColumn], cells[cpuColumn], cells[memoryColumn] = countOrUnknown(r.Busy), fmt.Sprintf("%.0f%%", r.CPU), text.Bytes(r.Memory)
		}
	}
	for i, cell := range cells {
		cells[i] = brief(cell)
	}
	return cells
}

func countOrUnknown(n *int) string {
	if n == nil {
		return "?"
	}
	return strconv.Itoa(*n)
}

func (l *listScreen) name(e *entry) string {
	name := e.Name
	if e.depth > 0 {
		name = spaces(2*min(e.depth, 4)-2) + "└ " + name
	}
	if l.isFolded(e) {
		name += " +" + strconv.Itoa(len(e.children))
	}
	return name
}

// stopsBy gives way to whatever is more urgent to know of a row.
func (l *listScreen) stopsBy(e *entry) string {
	r := l.meter.readings[e.Ref]
	switch {
	case e.exited && e.PID == 0:
		return "has started"
	case e.exited:
		return "exited"
	case e.Unknown != "":
		return "unknown"
	case e.PID == 0:
		return "not running"
	case e.Protected != "":
		return "protected"
	case !r.Health.OK(), r.Health.State == orchestrate.Stopping:
		return string(r.Health.State)
	}
	return r.StopsBy
}

func (l *listScreen) whyEmpty() []string {
	switch {
	case l.problem != nil:
		return faultLines(l.problem, l.c.width)
	case !l.complete:
		return []string{"   reading the processes…"}
	case l.filtering():
		return []string{"   nothing matches the filter"}
	}
	return []string{"   nothing of the selection is running"}
}

func (l *listScreen) heading() string {
	place := text.Clean(l.hostname)
	if l.hosts > 0 {
		place = words.Count(l.hosts, "host")
	}
	var mode string
	if l.c.DryRun {
		mode = "dry run"
	}
	return " " + join(strong.Render("softstop"), accent.Render(cut(place, 20)), l.count(), warn.Render(l.marked()), warn.Render(mode), l.load())
}

func (l *listScreen) count() string {
	processes := words.Count(l.processes, "process")
	switch {
	case l.onlyServices():
		services := 0
		for _, e := range l.shown {
			if e.depth == 0 && !e.exited && e.IsService() {
				services++
			}
		}
		return words.Count(services, "service")
	case !l.complete:
		return ""
	case l.filtering():
		return fmt.Sprintf("%d of %s", len(l.shown), processes)
	}
	return processes
}

func (l *listScreen) marked() string {
	if len(l.marks) == 0 {
		return ""
	}
	hidden := len(l.marks)
	for _, e := range l.shown {
		if l.marks[e.Ref] {
			hidden--
		}
	}
	if hidden > 0 {
		return fmt.Sprintf("%d marked (%d hidden)", len(l.marks), hidden)
	}
	return fmt.Sprintf("%d marked", len(l.marks))
}

// load is that of the cursor's host.
func (l *listScreen) load() string {
	var host, named string
	if cursor := l.cursor(); cursor != nil && cursor.Host != "" {
		host, named = cursor.Host, text.Clean(cursor.Host)
	}
	at := slices.IndexFunc(l.loads, func(load orchestrate.Load) bool { return load.Host == host })
	if at < 0 {
		return ""
	}
	return faint.Render(join(named, fmt.Sprintf("load %.1f  mem %.0f%%", l.loads[at].Average, l.loads[at].Memory)))
}

func (l *listScreen) status() string {
	if l.filter.typing() {
		return l.filter.view()
	}
	var position, about string
	if len(l.shown) > l.height {
		position = fmt.Sprintf("%d/%d", l.at+1, len(l.shown))
	}
	if l.problem != nil && len(l.shown) > 0 {
		about = bad.Render(text.Clean("the list is out of date: " + l.problem.Error()))
	} else if cursor := l.cursor(); cursor != nil {
		about = faint.Render(brief(cursor.Command))
	}
	return join(l.filter.view(), position, about)
}
