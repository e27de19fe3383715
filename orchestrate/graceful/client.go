package graceful

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"runtime"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

const (
	// idleTick is how often counts are read outside a shutdown while a console is connected.
	idleTick = 200 * time.Millisecond
	// flushWait is the most that a console that does not read can delay the exit.
	flushWait = 250 * time.Millisecond
	// maxStacks keeps the answer within a line even if every byte needs an escape.
	maxStacks = report.MaxLine/2 - 1024
	// maxRequest is far more than any message to an app needs.
	maxRequest = 64 << 10
	// maxStageMS keeps a deadline from overflowing into the past.
	maxStageMS = int64(10 * 365 * 24 * time.Hour / time.Millisecond)
)

// snapshot is all that a console is shown.
type snapshot struct {
	phase report.Phase
	pools []poolState
	hooks []report.Hook
}

func (a *App) snapshot() snapshot {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := snapshot{phase: a.phase}
	for _, p := range a.pools {
		s.pools = append(s.pools, p.report())
	}
	for _, h := range a.hooks {
		s.hooks = append(s.hooks, h.report())
	}
	return s
}

// since lists what has changed. The phase is last, so that whoever acts on it has the counts that go with it.
func (s snapshot) since(old snapshot) (changes []report.Message) {
	for i, p := range s.pools {
		if i >= len(old.pools) || p != old.pools[i] {
			m := p.Message()
			m.Detail = p.detail
			changes = append(changes, m)
		}
	}
	for i, h := range s.hooks {
		if i < len(old.hooks) {
			was := old.hooks[i]
			was.MS = h.MS
			if was == h {
				continue
			}
		}
		changes = append(changes, h.Message())
	}
	if s.phase != old.phase {
		changes = append(changes, report.Message{Type: report.TypePhase, Phase: s.phase})
	}
	return changes
}

// client is one connected console. It reads the app's state at its own speed, so the app never waits for it.
type client struct {
	app    *App
	stacks chan struct{}
	extend chan time.Time
}

func newClient(a *App) *client {
	return &client{app: a, stacks: make(chan struct{}, 1), extend: make(chan time.Time, 1)}
}

func serve(a *App, conn net.Conn, closing event) {
	defer conn.Close()
	c := newClient(a)
	ending, end := context.WithCancel(closing)
	defer end()
	go func() {
		defer end()
		c.read(conn)
	}()
	context.AfterFunc(ending, func() { _ = conn.SetWriteDeadline(time.Now().Add(flushWait)) })
	c.write(conn, ending)
}

func (c *client) askUntil(t time.Time) {
	select {
	case <-c.extend:
	default:
	}
	select {
	case c.extend <- t:
	default:
	}
}

// read obeys the console until it leaves. Its deadline leaves with it, since no kill will come.
func (c *client) read(from io.Reader) {
	a := c.app
	defer a.update(func() {
		if a.deadline.from == c {
			a.deadline = deadline{}
		}
	})
	lines := bufio.NewReaderSize(from, maxRequest)
	for overlong := false; ; {
		line, err := lines.ReadSlice('\n')
		var m report.Message
		if !overlong && json.Unmarshal(line, &m) == nil {
			c.obey(m)
		}
		overlong = errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !overlong {
			return
		}
	}
}

func (c *client) obey(m report.Message) {
	switch {
	case m.Type == report.TypeStacks:
		select {
		case c.stacks <- struct{}{}:
		default:
		}
	case m.Type == report.TypeStage && (m.Stage == report.Drain || m.Stage == report.Terminate):
		at := time.Now().Add(time.Duration(min(max(m.MS, 0), maxStageMS)) * time.Millisecond)
		c.app.update(func() {
			// Another console's drain request must not hide a kill that is coming.
			if d := c.app.deadline; m.Stage == report.Terminate || !d.holds(report.Terminate) {
				c.app.deadline = deadline{m.Stage, at, c}
			}
		})
		if m.Stage == report.Drain {
			c.app.Drain()
		}
	}
}

// write sends the whole state and then each change, and the last state once ending ends.
func (c *client) write(to io.Writer, ending context.Context) {
	buffer := bufio.NewWriter(to)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	// The buffer keeps the first error for Flush.
	send := func(m report.Message) { _ = encoder.Encode(m) }
	send(report.Message{
		Type: report.TypeHello, Version: report.Version, Name: c.app.name,
		Can: []string{report.CanDrain, report.CanStacks}, PauseMS: new(c.app.pause.Milliseconds()),
	})
	timer := time.NewTimer(0)
	defer timer.Stop()
	for sent := (snapshot{}); ; {
		last, changed := ending.Err() != nil, c.app.changed.next()
		now := c.app.snapshot()
		for _, m := range now.since(sent) {
			send(m)
		}
		sent = now
		if last && len(c.stacks) > 0 {
			send(stacks())
		}
		if buffer.Flush() != nil || last {
			return
		}
		if now.phase == report.PhaseRunning || now.phase == report.PhaseDrained {
			timer.Reset(idleTick)
		} else {
			timer.Reset(busyTick)
		}
		select {
		case <-changed:
		case <-timer.C:
		case <-ending.Done():
		case <-c.stacks:
			send(stacks())
		case until := <-c.extend:
			send(report.Message{Type: report.TypeExtend, MS: max(time.Until(until).Milliseconds(), 1)})
		}
	}
}

func stacks() report.Message {
	text := make([]byte, maxStacks)
	return report.Message{Type: report.TypeStacks, Text: string(text[:runtime.Stack(text, true)])}
}
