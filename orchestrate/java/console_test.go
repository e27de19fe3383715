package java_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/java"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/jvm"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

var (
	everyJDK = []int{8, 11, 17, 21, 25}
	mainJDKs = []int{8, 17, 25}
)

func onJDKs(t *testing.T, jdks []int, test func(t *testing.T, jdk int)) {
	t.Parallel()
	proctest.Anywhere(t)
	for _, jdk := range jdks {
		t.Run(fmt.Sprint("jdk", jdk), func(t *testing.T) {
			t.Parallel()
			test(t, jdk)
		})
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.4000s", part, text)
		}
	}
}

// app is a running JVM.
type app struct {
	*proctest.Process
	t   testing.TB
	cmd *exec.Cmd
}

func launch(t testing.TB, cmd *exec.Cmd) app {
	t.Helper()
	proctest.Anywhere(t)
	return app{proctest.Start(t, cmd), t, cmd}
}

func start(t testing.TB, cmd *exec.Cmd) app {
	t.Helper()
	a := launch(t, cmd)
	a.Await(t, "ready\n")
	return a
}

func (a app) open(gates ...string) { javatest.Open(a.t, a.cmd, gates...) }
func (a app) term()                { a.Signal(a.t, syscall.SIGTERM) }
func (a app) socket() string       { return report.SocketPath(os.Geteuid(), a.PID) }

// exits waits for the exit, and returns the lines of output, less the JVM's own warnings, joined by "|".
func (a app) exits(code int) string {
	a.t.Helper()
	proctest.Equal(a.t, "the exit code", a.Wait(a.t).ExitStatus(), code)
	lines := strings.Split(strings.TrimSpace(a.Output()), "\n")
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "WARNING: ") }), "|")
}

func (a app) load(ctx context.Context) (io.ReadWriteCloser, error) {
	vm, err := jvm.Open(a.PID, func() error { return a.cmd.Process.Signal(syscall.SIGQUIT) })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, proctest.Patience)
	defer cancel()
	return java.Load(ctx, vm)
}

func (a app) attach() *console {
	a.t.Helper()
	stream, err := a.load(a.t.Context())
	proctest.Must(a.t, err)
	return watch(a.t, stream)
}

func dial(t testing.TB, path string) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", path)
	proctest.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// connect reaches an app with the library as softstop does: by its socket where its Java has one.
func (a app) connect(jdk int) *console {
	a.t.Helper()
	if jdk < 17 {
		return a.attach()
	}
	return watch(a.t, dial(a.t, a.socket()))
}

// state is what the messages so far add up to.
type state struct {
	messages []report.Message
	hello    report.Message
	phases   []report.Phase
	pools    map[string]report.Pool
	hooks    map[string]report.Hook
	ended    bool
}

func (s state) phase() report.Phase {
	if len(s.phases) == 0 {
		return ""
	}
	return s.phases[len(s.phases)-1]
}

func (s state) ofType(kind report.Type) []report.Message {
	return slices.DeleteFunc(slices.Clone(s.messages), func(m report.Message) bool { return m.Type != kind })
}

// losses names what would make the outcome incomplete.
func (s state) losses() string {
	var lost []string
	for name, p := range s.pools {
		if p.Dropped > 0 || p.State == report.Stuck || p.Active+p.Queued > 0 {
			lost = append(lost, fmt.Sprintf("%s dropped %d", name, p.Dropped))
		}
	}
	for name, h := range s.hooks {
		if h.State != report.Done {
			lost = append(lost, fmt.Sprint(name, " ", h.State))
		}
	}
	if s.phase() != report.PhaseDone {
		lost = append(lost, fmt.Sprint("phase ", s.phase()))
	}
	slices.Sort(lost)
	return strings.Join(lost, ", ")
}

func names[V report.Pool | report.Hook](items map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(items)), ", ")
}

// console follows a report stream.
type console struct {
	t      testing.TB
	stream io.ReadWriteCloser
	mu     sync.Mutex
	state  state
	err    error
}

// watch returns once the opening state is complete.
func watch(t testing.TB, stream io.ReadWriteCloser) *console {
	t.Helper()
	c := &console{t: t, stream: stream, state: state{pools: map[string]report.Pool{}, hooks: map[string]report.Hook{}}}
	go c.read()
	t.Cleanup(func() {
		stream.Close()
		if t.Failed() {
			s := c.now()
			t.Logf("last reported: %v\n%+v\n%+v", s.phases, s.pools, s.hooks)
		}
	})
	s := c.until("the first phase comes", func(s state) bool { return s.phase() != "" })
	proctest.Equal(t, "the first message", s.messages[0].Type, report.TypeHello)
	return c
}

func (c *console) read() {
	lines := bufio.NewScanner(c.stream)
	lines.Buffer(nil, report.MaxLine)
	var err error
	for err == nil && lines.Scan() {
		var m report.Message
		err = json.Unmarshal(lines.Bytes(), &m)
		c.mu.Lock()
		c.state.messages = append(c.state.messages, m)
		switch m.Type {
		case report.TypeHello:
			c.state.hello = m
		case report.TypePhase:
			c.state.phases = append(c.state.phases, m.Phase)
		case report.TypePool:
			c.state.pools[m.Name] = m.Pool()
		case report.TypeHook:
			c.state.hooks[m.Name] = m.Hook()
		}
		c.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.ended, c.err = true, err
}

func (c *console) now() state {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.state
	s.pools, s.hooks = maps.Clone(s.pools), maps.Clone(s.hooks)
	return s
}

func (c *console) until(what string, holds func(state) bool) (s state) {
	c.t.Helper()
	proctest.Eventually(c.t, what, func() bool {
		s = c.now()
		if !holds(s) && s.ended {
			c.t.Fatalf("the stream ended before %s", what)
		}
		return holds(s)
	})
	return s
}

func (c *console) untilPool(want report.Pool) state {
	c.t.Helper()
	return c.until(fmt.Sprintf("a pool is %+v", want), func(s state) bool { return s.pools[want.Name] == want })
}

// untilHook waits until a hook runs in a frame that starts with this text.
func (c *console) untilHook(name, frame string) state {
	c.t.Helper()
	return c.until(name+" runs in "+frame, func(s state) bool {
		return s.hooks[name].State == report.Running && strings.HasPrefix(s.hooks[name].Detail, frame)
	})
}

func (c *console) end() state {
	c.t.Helper()
	s := c.until("the stream ends", func(s state) bool { return s.ended })
	proctest.Must(c.t, c.err)
	return s
}

func (c *console) send(m report.Message) {
	c.t.Helper()
	proctest.Must(c.t, json.NewEncoder(c.stream).Encode(m))
}

func (c *console) stage(stage report.Stage, ms int64) {
	c.t.Helper()
	c.send(report.Message{Type: report.TypeStage, Stage: stage, MS: ms})
}

// stacks also shows that the app has read all that was sent before.
func (c *console) stacks() string {
	c.t.Helper()
	before := len(c.now().ofType(report.TypeStacks))
	c.send(report.Message{Type: report.TypeStacks})
	s := c.until("the stacks come", func(s state) bool { return len(s.ofType(report.TypeStacks)) > before })
	return s.ofType(report.TypeStacks)[before].Text
}
