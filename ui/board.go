package ui

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

const (
	tenth = 100 * time.Millisecond
	// boardLogLines is the most that the board shows of a log.
	boardLogLines = 20
)

// board shows a run, and then how it ended.
type board struct {
	*story
	c   *console
	ctx context.Context
	// launch is nil for a run of the history.
	launch *launch
	// cursor is a target, or 0 for the heading, which stands for all.
	cursor event.ID
	// listed is the order of the last frame, and top the first of it that was in view.
	listed []*track
	top    int
	// asked holds the held targets about which the operator has been asked.
	asked  map[event.ID]bool
	ticker ticker

	// log is that of the target logged.
	log     *tail
	logged  *track
	stopLog func()
}

func newBoard(c *console, s *story, l *launch) *board {
	return &board{story: s, c: c, launch: l, listed: s.tracks, asked: map[event.ID]bool{}, stopLog: func() {}}
}

// begin carries out a job and shows its board.
func (c *console) begin(job orchestrate.Job) tea.Cmd {
	l := c.session.begin(job)
	c.board = newBoard(c, l.story, l)
	return tea.Batch(l.await(c.life), c.open(c.board))
}

// takeEvents moves a story on, whichever screen is on top.
func (c *console) takeEvents(l *launch) tea.Cmd {
	l.story.apply(<-l.batches)
	switch {
	case !l.story.over():
		return l.await(c.life)
	case c.list == nil:
		return c.close()
	case !l.story.watching():
		clear(c.list.marks)
		c.list.returned = true
	}
	return nil
}

func (c *console) showRefusal(l *launch) tea.Cmd {
	switch b := c.board; {
	case c.list == nil:
		return c.close()
	case b != nil && b.launch == l:
		c.board = nil
		return c.replace(b, &planScreen{c: c, refusal: l.err})
	}
	return nil
}

func (b *board) Init() tea.Cmd {
	b.ctx, b.ticker = b.c.visit, ticker{ctx: b.c.visit}
	if b.log == nil {
		return b.settle(nil)
	}
	return tea.Batch(b.readLog(), b.settle(nil))
}

func (b *board) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	if key, pressed := msg.(keyMsg); pressed {
		cmd, _ = b.c.perform(b.actions(), key)
	} else if b.log != nil {
		cmd = b.log.update(msg)
	}
	return b, tea.Batch(cmd, b.settle(msg))
}

func (b *board) settle(msg tea.Msg) tea.Cmd {
	return tea.Batch(b.ticker.keep(msg, b.moving()), b.followLog())
}

// followLog turns to the log of the target under the cursor. From the heading it stays with one that is in a stage.
func (b *board) followLog() tea.Cmd {
	t := b.selected()
	if t == nil && (b.logged == nil || b.attention(b.logged, time.Now()) >= unseen) {
		if at := slices.IndexFunc(b.tracks, (*track).inStage); at >= 0 {
			t = b.tracks[at]
		}
	}
	if t == nil || t == b.logged || b.launch == nil {
		return nil
	}
	b.logged, b.log = t, newTail(b.c, t.logRef(), boardLogLines)
	return b.readLog()
}

func (b *board) readLog() tea.Cmd {
	b.stopLog()
	var ctx context.Context
	ctx, b.stopLog = context.WithCancel(b.ctx)
	return b.log.follow(ctx, cursorRest)
}

// selected is the target under the cursor, or the only one, or nil.
func (b *board) selected() *track {
	if len(b.tracks) == 1 {
		return b.tracks[0]
	}
	return b.track(b.cursor)
}

// steering reports whether the board is that of a plan under way that sends signals.
func (b *board) steering() bool { return !b.over() && !b.watching() }

func (b *board) move(by int) {
	at := slices.Index(b.listed, b.track(b.cursor)) + by
	b.cursor = 0
	if at >= 0 && len(b.listed) > 0 {
		b.cursor = b.listed[min(at, len(b.listed)-1)].ID
	}
}

// leave also ends a watch.
func (b *board) leave() tea.Cmd {
	if b.launch != nil {
		b.launch.send(event.Abort, 0)
		b.c.board = nil
	}
	return b.c.leave(b)
}
