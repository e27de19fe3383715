package ui

import (
	"cmp"
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

const (
	tailEvery = 500 * time.Millisecond
	// tailRetry is how soon a log that could not be read is tried again.
	tailRetry = 5 * time.Second
)

// tail follows the end of a log.
type tail struct {
	c    *console
	ctx  context.Context
	ref  orchestrate.Ref
	keep int

	source string
	// lines are clean, and count is how many there have been in all.
	lines   []string
	count   int
	next    string
	problem error
	// behind counts the answers in a row that have not reached the end.
	behind int
}

// logMsg is an answer of Host.Log that has news.
type logMsg struct {
	log orchestrate.Log
	err error
}

func newTail(c *console, ref orchestrate.Ref, keep int) *tail {
	return &tail{c: c, ref: ref, keep: keep}
}

// logRef names the service too, whose log outlasts its process.
func logRef(row *orchestrate.Row) orchestrate.Ref {
	ref := row.Ref
	if row.InFile {
		ref.Service = row.Name
	}
	return ref
}

// follow begins again from the end of the log, until the context ends.
func (t *tail) follow(ctx context.Context, delay time.Duration) tea.Cmd {
	t.ctx, t.next = ctx, ""
	return t.read(delay)
}

func (t *tail) read(delay time.Duration) tea.Cmd {
	ctx, query := t.ctx, orchestrate.LogQuery{Lines: t.keep, After: t.next}
	interval, known := tailEvery, t.problem
	if known != nil {
		interval = tailRetry
	}
	return poll(ctx, delay, interval, func() tea.Msg {
		log, err := t.c.Host.Log(ctx, t.ref, query)
		if err != nil && known != nil {
			return nil
		}
		if err == nil && len(log.Lines) == 0 && query.After != "" {
			query.After = log.Next
			return nil
		}
		for i, line := range log.Lines {
			log.Lines[i] = text.LogLine(line)
		}
		return logMsg{log, err}
	})
}

func (t *tail) update(msg tea.Msg) tea.Cmd {
	news, isLog := msg.(logMsg)
	if !isLog {
		return nil
	}
	t.problem = news.err
	if news.err != nil {
		t.next = ""
		return t.read(tailRetry)
	}
	if t.next == "" {
		t.lines = nil
	}
	t.source, t.next, t.count = brief(news.log.Source), news.log.Next, t.count+len(news.log.Lines)
	t.lines = last(append(t.lines, news.log.Lines...), t.keep)
	if !news.log.More {
		t.behind = 0
		return t.read(tailEvery)
	}
	// A log that outruns the console is skipped to its end, which is all that is kept anyway.
	t.behind++
	if t.behind%10 == 0 {
		t.next = ""
	}
	return t.read(tenth)
}

// view is a rule that names the log, and its last lines or why there are none. owner may be "".
func (t *tail) view(owner string, width, height int) []string {
	title := rule(join(owner, cutLeft(cmp.Or(t.source, "log"), width-len(owner)-8)), width)
	switch {
	case height < 2:
		return nil
	case len(t.lines) > 0:
		return append([]string{title}, last(t.lines, height-1)...)
	case t.problem != nil:
		return []string{title, faint.Render(brief(fault.Of(t.problem).Text))}
	case t.source != "":
		return []string{title, faint.Render("the log is empty")}
	}
	return nil
}

func last[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }
