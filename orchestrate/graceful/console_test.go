package graceful

import (
	"bufio"
	"encoding/json"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

// console is softstop's end of a report socket.
type console struct {
	conn   net.Conn
	closed chan struct{}

	mu       sync.Mutex
	messages []report.Message
	times    []time.Time
	stage    report.Stage
	deadline time.Time
	// grant is what is left of --max-extend.
	grant time.Duration
}

func newConsole(conn net.Conn, grant time.Duration) *console {
	c := &console{conn: conn, closed: make(chan struct{}), grant: grant}
	go func() {
		defer close(c.closed)
		lines := bufio.NewScanner(conn)
		lines.Buffer(nil, report.MaxLine)
		for lines.Scan() {
			var m report.Message
			if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
				panic(err)
			}
			c.receive(m)
		}
	}()
	return c
}

func (c *console) receive(m report.Message) {
	c.mu.Lock()
	c.messages, c.times = append(c.messages, m), append(c.times, time.Now())
	stage, left := c.stage, time.Until(c.deadline)
	more := max(0, min(c.grant, time.Duration(m.MS)*time.Millisecond-left))
	if m.Type != report.TypeExtend {
		more = 0
	}
	c.grant -= more
	c.mu.Unlock()
	if more > 0 {
		c.enter(stage, left+more)
	}
}

func (c *console) send(m report.Message) { _ = json.NewEncoder(c.conn).Encode(m) }

func (c *console) enter(stage report.Stage, left time.Duration) {
	c.mu.Lock()
	c.stage, c.deadline = stage, time.Now().Add(left)
	c.mu.Unlock()
	c.send(report.Message{Type: report.TypeStage, Stage: stage, MS: left.Milliseconds()})
}

func (c *console) all() []report.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.messages)
}

// last is the latest message of a type and name.
func (c *console) last(typ report.Type, name string) report.Message {
	for _, m := range slices.Backward(c.all()) {
		if m.Type == typ && m.Name == name {
			return m
		}
	}
	return report.Message{}
}

func (c *console) phase() report.Phase { return c.last(report.TypePhase, "").Phase }

// drainedAt is when the app said drained, or zero.
func (c *console) drainedAt() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.messages, func(m report.Message) bool { return m.Phase == report.PhaseDrained }); i >= 0 {
		return c.times[i]
	}
	return time.Time{}
}

func (c *console) awaitPhase(t *testing.T, phase report.Phase) {
	t.Helper()
	proctest.Eventually(t, "the phase is "+string(phase), func() bool { return c.phase() == phase })
}

func (c *console) wantHook(t *testing.T, name string, state report.State) report.Message {
	t.Helper()
	m := c.last(report.TypeHook, name)
	if m.State != state {
		t.Errorf("hook %s is %+v, want %s", name, m, state)
	}
	return m
}

func (c *console) wantPool(t *testing.T, want report.Pool) {
	t.Helper()
	if got := c.last(report.TypePool, want.Name).Pool(); got != want {
		t.Errorf("got pool %+v, want %+v", got, want)
	}
}
