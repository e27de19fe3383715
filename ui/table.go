package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/lipgloss/table"
)

const columnGap = 2

// column is a column of a table. It grows with its cells up to most, and gives way down to least where room is short.
type column struct {
	title       string
	least, most int
	// spareness lets a narrow table drop it. The highest goes first.
	spareness int
	// numeric aligns it to the right, and keeps it from shrinking.
	numeric bool
	style   lipgloss.Style
	// width is what its cells have needed so far. It only grows, so that scrolling does not shake the table.
	width int
}

// tableRow is the clean cells of a row, after two characters for the cursor and a mark.
type tableRow struct {
	gutter string
	cells  []string
	// style overrides those of the columns.
	style *lipgloss.Style
}

// grid is a table that is drawn again only when it has changed. On an idle host that saves most of a frame's cost.
type grid struct {
	columns []column

	rows  []tableRow
	width int
	lines []string
}

// render returns a line for each row, after one for the titles if the columns have any.
func (g *grid) render(rows []tableRow, width int) []string {
	same := func(a, b tableRow) bool {
		return a.gutter == b.gutter && a.style == b.style && slices.Equal(a.cells, b.cells)
	}
	if width != g.width || !slices.EqualFunc(rows, g.rows, same) {
		g.rows, g.width, g.lines = rows, width, renderTable(g.columns, rows, width)
	}
	return slices.Clone(g.lines)
}

func (g *grid) setTitle(column int, title string) {
	if g.columns[column].title != title {
		g.columns[column].title, g.width = title, 0
	}
}

func renderTable(columns []column, rows []tableRow, width int) []string {
	const gutterWidth = 3
	for i := range columns {
		c := &columns[i]
		c.width = max(c.width, lipgloss.Width(c.title))
		for _, row := range rows {
			c.width = max(c.width, min(lipgloss.Width(row.cells[i]), c.most))
		}
	}
	shown, widths := fitColumns(columns, width-gutterWidth)
	pick := func(gutter string, cell func(int) string) []string {
		cells := []string{gutter}
		for _, i := range shown {
			cells = append(cells, cell(i))
		}
		return cells
	}
	t := table.New().Wrap(false).BorderTop(false).BorderBottom(false).BorderLeft(false).BorderRight(false).BorderColumn(false)
	if columns[0].title != "" {
		t.BorderHeader(false).Headers(pick("", func(i int) string { return columns[i].title })...)
	}
	for _, row := range rows {
		t.Row(pick(row.gutter, func(i int) string { return row.cells[i] })...)
	}
	t.StyleFunc(func(row, col int) lipgloss.Style {
		style := plain
		switch {
		case row == table.HeaderRow:
			style = faint
		case rows[row].style != nil:
			style = *rows[row].style
		case col > 0:
			style = columns[shown[col-1]].style
		}
		if col == 0 {
			return style.Width(gutterWidth)
		}
		if columns[shown[col-1]].numeric {
			style = style.Align(lipgloss.Right)
		}
		if col == len(shown) {
			return style.Width(widths[col-1])
		}
		return style.Width(widths[col-1] + columnGap).PaddingRight(columnGap)
	})
	return strings.Split(t.String(), "\n")
}

// fitColumns chooses the columns that fit, and their widths. The last gets whatever room is left.
func fitColumns(columns []column, room int) (shown, widths []int) {
	least := func(c column) int {
		if c.numeric {
			return max(c.width, c.least)
		}
		return min(c.width, c.least)
	}
	needs := func(width func(column) int) int {
		total := -columnGap
		for _, i := range shown {
			total += width(columns[i]) + columnGap
		}
		return total
	}
	for i, c := range columns {
		if c.width > 0 {
			shown = append(shown, i)
		}
	}
	for needs(least) > room {
		sparest := slices.MaxFunc(shown, func(a, b int) int { return columns[a].spareness - columns[b].spareness })
		if columns[sparest].spareness == 0 {
			break
		}
		shown = slices.DeleteFunc(shown, func(i int) bool { return i == sparest })
	}
	left := room - needs(least)
	for _, i := range shown {
		more := min(max(columns[i].width-least(columns[i]), 0), max(left, 0))
		widths, left = append(widths, least(columns[i])+more), left-more
	}
	// What is still too wide comes off the widest.
	for ; left < 0 && slices.Max(widths) > 1; left++ {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	widths[len(widths)-1] += max(left, 0)
	return shown, widths
}
