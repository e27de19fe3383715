package ui

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
)

// describeEvery is how many rounds pass before a row is asked again how it stops.
const describeEvery = 5

// meter keeps the figures of the list's rows. It asks for each at most once in a round.
type meter struct {
	c        *console
	round    int
	readings map[orchestrate.Ref]reading
	asking   bool
}

// reading is a row's figures, with the rounds in which they were last asked for.
type reading struct {
	orchestrate.Figures
	known               bool
	measured, described int
}

// figuresMsg is the answer of Host.Measure.
type figuresMsg struct {
	round int
	// asked says of each row whether it was also asked how it stops.
	asked   map[orchestrate.Ref]bool
	figures []orchestrate.Figures
}

// ask gets the figures that are out of date. Only the rows in view are asked how they stop, which is dear.
func (m *meter) ask(ctx context.Context, inView, others []*entry) tea.Cmd {
	if m.asking {
		return nil
	}
	msg := figuresMsg{round: m.round, asked: map[orchestrate.Ref]bool{}}
	var describe, count []orchestrate.Ref
	want := func(e *entry, visible bool) {
		r := m.readings[e.Ref]
		_, already := msg.asked[e.Ref]
		switch {
		case e.exited || already:
		case visible && (r.described == 0 || m.round-r.described >= describeEvery):
			describe, msg.asked[e.Ref] = append(describe, e.Ref), true
		case r.measured != m.round:
			count, msg.asked[e.Ref] = append(count, e.Ref), false
		}
	}
	for _, e := range inView {
		want(e, true)
	}
	for _, e := range others {
		want(e, false)
	}
	if len(msg.asked) == 0 {
		return nil
	}
	m.asking = true
	return call(ctx, func() tea.Msg {
		msg.figures = append(m.measure(ctx, describe, &m.c.Request.Settings), m.measure(ctx, count, nil)...)
		return msg
	})
}

func (m *meter) measure(ctx context.Context, refs []orchestrate.Ref, settings *orchestrate.Settings) []orchestrate.Figures {
	if len(refs) == 0 {
		return nil
	}
	// A host that fails here fails to list too, and that is shown.
	figures, _ := m.c.Host.Measure(ctx, refs, settings)
	return figures
}

func (m *meter) take(msg figuresMsg) {
	m.asking = false
	for _, got := range msg.figures {
		r := m.readings[got.Ref]
		if msg.asked[got.Ref] {
			r.Figures = got
		} else {
			r.CPU, r.Memory = got.CPU, got.Memory
		}
		r.known = true
		m.readings[got.Ref] = r
	}
	for ref, described := range msg.asked {
		r := m.readings[ref]
		r.measured = msg.round
		if described {
			r.described = msg.round
		}
		m.readings[ref] = r
	}
}

func (m *meter) keepOnly(rows []orchestrate.Row) {
	kept := make(map[orchestrate.Ref]reading, len(m.readings))
	for i := range rows {
		if r, ok := m.readings[rows[i].Ref]; ok {
			kept[rows[i].Ref] = r
		}
	}
	m.readings = kept
}
