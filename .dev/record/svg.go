package main

import (
	"fmt"
	"html"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	cellWidth, cellHeight, margin = 9, 20, 14
	paper, ink, dimInk            = "#161b22", "#e6edf3", "#8b949e"
)

var colours = map[ansi.BasicColor]string{ansi.Red: "#ff7b72", ansi.Green: "#56d364", ansi.Yellow: "#e3b341", ansi.Cyan: "#56c8dd"}

// blocks are drawn as rectangles of some opacity, because fonts leave seams between them.
var blocks = map[string]string{"█": "1", "▒": ".6", "░": ".25"}

// film holds each shape once, with the frames in which it shows.
type film struct {
	frames int
	shapes []string
	shown  map[string]map[int]bool
}

func (f *film) add(format string, args ...any) {
	shape := fmt.Sprintf(format, args...)
	if f.shown == nil {
		f.shown = map[string]map[int]bool{}
	}
	if f.shown[shape] == nil {
		f.shown[shape], f.shapes = map[int]bool{}, append(f.shapes, shape)
	}
	f.shown[shape][f.frames-1] = true
}

// shoot cuts the screen into runs of one look.
func (f *film) shoot(screen *vt.SafeEmulator) {
	for y := range rows {
		for x := 0; x < columns; {
			first, run, from := *screen.CellAt(x, y), "", x
			for ; x < columns; x++ {
				cell := screen.CellAt(x, y)
				if !cell.Style.Equal(&first.Style) || blocks[cell.Content] != blocks[first.Content] {
					break
				}
				run += cell.Content
			}
			f.draw(margin+from*cellWidth, margin+y*cellHeight, run, first)
		}
	}
}

func (f *film) draw(x, y int, run string, look uv.Cell) {
	colour, weight, width := ink, "", ansi.StringWidth(run)*cellWidth
	if basic, ok := look.Style.Fg.(ansi.BasicColor); ok {
		colour = colours[basic]
	} else if look.Style.Attrs&uv.AttrFaint != 0 {
		colour = dimInk
	}
	if look.Style.Attrs&uv.AttrBold != 0 {
		weight = ` font-weight="bold"`
	}
	if opacity := blocks[look.Content]; opacity != "" {
		f.add(`<rect x="%d" y="%d" width="%d" height="12" fill="%s" opacity="%s"/>`, x, y+4, width, colour, opacity)
		return
	}
	var band string
	if look.Style.Attrs&uv.AttrReverse != 0 {
		band, colour = fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, x, y, width, cellHeight, colour), paper
	}
	words := strings.TrimLeft(run, " ")
	x += (len(run) - len(words)) * cellWidth
	words = strings.TrimRight(words, " ")
	if words != "" {
		f.add(`%s<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`,
			band, x, y+15, ansi.StringWidth(words)*cellWidth, colour, weight, strings.ReplaceAll(html.EscapeString(words), " ", "\u00a0"))
	}
}

// svg loops the film. A viewer that does not animate shows its middle.
func (f *film) svg() string {
	var b strings.Builder
	width, height := columns*cellWidth+2*margin, rows*cellHeight+2*margin
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15">
<title>softstop demo</title>
<rect width="%[1]d" height="%[2]d" rx="8" fill="%s"/>
`, width, height, paper)
	display := map[bool]string{true: "inline", false: "none"}
	groups := map[string]string{}
	var openings []string
	for _, shape := range f.shapes {
		shown := f.shown[shape]
		var times, values []string
		for frame := range f.frames {
			if frame == 0 || shown[frame] != shown[frame-1] {
				times, values = append(times, fmt.Sprintf("%.3g", float64(frame)/float64(f.frames))), append(values, display[shown[frame]])
			}
		}
		opening := fmt.Sprintf(`<g display="%s"><animate attributeName="display" values="%s" keyTimes="%s" calcMode="discrete" dur="%gs" repeatCount="indefinite"/>`,
			display[shown[f.frames*2/5]], strings.Join(values, ";"), strings.Join(times, ";"), float64(f.frames*int(frameEvery.Milliseconds()))/1000)
		if groups[opening] == "" {
			openings = append(openings, opening)
		}
		groups[opening] += shape
	}
	for _, opening := range openings {
		b.WriteString(opening + groups[opening] + "</g>\n")
	}
	return b.String() + "</svg>\n"
}
