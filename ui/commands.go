package ui

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/proc"
)

// reply is a message that counts only while its context lasts. So nothing that was asked for one screen, or one row,
// turns up on another.
type reply struct {
	ctx context.Context
	msg tea.Msg
}

// crashMsg says that a command has panicked.
type crashMsg struct{ err error }

// tickMsg says that a time on the screen has moved on.
type tickMsg struct{}

// redrawMsg says that the terminal has caught up.
type redrawMsg struct{}

// unwrap returns nil for a reply that has come too late.
func (r reply) unwrap() tea.Msg {
	if r.ctx.Err() == nil {
		return r.msg
	}
	if prepared, holdsTargets := r.msg.(preparedMsg); holdsTargets {
		go prepared.job.Close()
	}
	return nil
}

// isQuiet reports whether a message leaves the screen as it is. Most of those of an idle list do.
func isQuiet(msg tea.Msg) bool {
	switch msg := msg.(type) {
	case nil:
		return true
	case listingMsg:
		return msg.unchanged
	}
	return false
}

// call does slow work, such as any call of a host, away from Update.
func call(ctx context.Context, work func() tea.Msg) tea.Cmd { return after(ctx, 0, work) }

// after is call with a delay.
func after(ctx context.Context, delay time.Duration, work func() tea.Msg) tea.Cmd {
	return poll(ctx, delay, 0, work)
}

// poll calls look after a delay, and then at intervals until it returns a message.
func poll(ctx context.Context, delay, interval time.Duration, look func() tea.Msg) tea.Cmd {
	return func() tea.Msg {
		var msg tea.Msg
		for ; msg == nil; delay = interval {
			if !proc.Sleep(ctx, delay) {
				return nil
			}
			if err := survive(func() { msg = look() }); err != nil {
				return crashMsg{err}
			}
		}
		return reply{ctx, msg}
	}
}

// survive turns a panic into an error, so that a fault in the console ends neither a stop nor the terminal's modes.
func survive(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the console crashed: %v\n%s", cause, debug.Stack())
		}
	}()
	work()
	return nil
}

// ticker keeps the times of a screen running.
type ticker struct {
	ctx     context.Context
	pending bool
}

// keep asks for the next tickMsg, if any time is running.
func (t *ticker) keep(msg tea.Msg, running bool) tea.Cmd {
	if _, ticked := msg.(tickMsg); ticked {
		t.pending = false
	}
	if t.pending || !running {
		return nil
	}
	t.pending = true
	return after(t.ctx, tenth, func() tea.Msg { return tickMsg{} })
}
