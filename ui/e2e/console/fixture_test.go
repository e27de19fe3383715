// Package console tests the built binary in a real pseudo-terminal.
package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/graceful"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui"
	"softstop.example/softstop/ui/e2e"
	"softstop.example/softstop/ui/termguard"
)

// The test binary is also the apps: "reporting NAME FOLDER" and "stubborn", and a console that is "panicking".
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 4 && os.Args[1] == "reporting":
		reporting(os.Args[2], os.Args[3])
	case len(os.Args) > 1 && os.Args[1] == "stubborn":
		stubborn()
	case len(os.Args) == 2 && os.Args[1] == "panicking":
		termguard.Restore()
		// Every call of this host is a nil dereference.
		exit, _ := ui.Run(ui.Options{Host: struct{ orchestrate.Host }{}})
		os.Exit(exit)
	default:
		proctest.Main(m)
	}
}

// reporting has ten tasks and a hook, which end when files of their names appear in a folder.
func reporting(name, gates string) {
	pass := func(gate string) {
		for {
			if _, err := os.Stat(filepath.Join(gates, gate)); err == nil {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	app := graceful.New(name, graceful.Logger(slog.New(slog.DiscardHandler)))
	pool := app.Pool(name+"-pool", 2, graceful.Queue(10))
	for i := range 10 {
		_ = pool.Submit(context.Background(), func(context.Context) { pass([]string{"first", "second"}[i/5]) })
	}
	app.OnStop(name+"-hook", func(context.Context) error { pass("hook"); return nil }, graceful.Timeout(time.Minute))
	fmt.Println("ready")
	_ = app.Wait()
}

// stubborn says when each signal came, and obeys none.
func stubborn() {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM)
	fmt.Println("ready")
	for sig := range signals {
		fmt.Println(map[os.Signal]string{syscall.SIGUSR1: "USR1", syscall.SIGTERM: "TERM"}[sig], time.Now().UnixMilli())
	}
}

// program returns a path of that name that runs the test binary.
func program(t *testing.T, name string) string {
	t.Helper()
	self, err := os.Executable()
	path := filepath.Join(proctest.Dir(t), name)
	if err == nil {
		err = os.Symlink(self, path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

type app struct {
	*proctest.Process
	t     *testing.T
	gates string
}

func startApp(t *testing.T, name string, args ...string) *app {
	t.Helper()
	a := &app{Process: proctest.Start(t, exec.Command(program(t, name), args...)), t: t}
	a.Await(t, "ready")
	return a
}

func startReporting(t *testing.T, name string) *app {
	t.Helper()
	gates := t.TempDir()
	a := startApp(t, name, "reporting", name, gates)
	a.gates = gates
	return a
}

func (a *app) pid() string { return strconv.Itoa(a.PID) }

func (a *app) release(gates ...string) {
	for _, gate := range gates {
		if err := os.WriteFile(filepath.Join(a.gates, gate), nil, 0o600); err != nil {
			a.t.Fatal(err)
		}
	}
}

// got returns when a stubborn app got a signal.
func (a *app) got(signal string) time.Time {
	a.t.Helper()
	a.Await(a.t, signal)
	ms, _ := strconv.ParseInt(regexp.MustCompile(signal + ` (\d+)`).FindStringSubmatch(a.Output())[1], 10, 64)
	return time.UnixMilli(ms)
}

// session is softstop in a terminal that never answers a query.
type session struct {
	*proctest.Process
	t           *testing.T
	master, tty *os.File
	modes       *term.State
	stalled     atomic.Bool
	state       string

	mu     sync.Mutex
	screen *vt.Emulator
	raw    []byte
}

func newTerminal(t *testing.T) *session {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		proctest.Missing(t, "a pseudo-terminal")
	}
	s := &session{t: t, tty: tty, screen: vt.NewEmulator(100, 30), state: t.TempDir()}
	// Only a descriptor that does not block is really closed while it is being read, and closing is the hang-up.
	syscall.ForkLock.RLock()
	fd, err := syscall.Dup(int(master.Fd()))
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	master.Close()
	s.must(err)
	s.must(syscall.SetNonblock(fd, true))
	s.master = os.NewFile(uintptr(fd), "master")
	s.resize(100, 30)
	s.modes, err = term.GetState(tty.Fd())
	s.must(err)
	go func() { _, _ = io.Copy(io.Discard, s.screen) }()
	go s.read()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", s.text())
		}
		s.master.Close()
		tty.Close()
	})
	return s
}

func (s *session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) read() {
	buffer := make([]byte, 1<<16)
	for !s.stalled.Load() {
		n, err := s.master.Read(buffer)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.raw = append(s.raw, buffer[:n]...)
		_, _ = s.screen.Write(buffer[:n])
		s.mu.Unlock()
	}
}

func (s *session) start(env []string, args ...string) *session {
	return s.run(e2e.Command(s.t, args...), env...)
}

func (s *session) run(cmd *exec.Cmd, env ...string) *session {
	cmd.Env = append(append(os.Environ(), "TERM=xterm-256color", "NO_COLOR=", "CI=", "XDG_STATE_HOME="+s.state), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.tty, s.tty, s.tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setctty: true}
	s.Process = proctest.Start(s.t, cmd)
	return s
}

func open(t *testing.T, args ...string) *session {
	t.Helper()
	return newTerminal(t).start(nil, args...)
}

func (s *session) resize(width, height int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.screen.Resize(width, height)
	s.must(pty.Setsize(s.tty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

// stall stops reading, and fills the terminal's buffer so that the next write blocks.
func (s *session) stall() {
	s.stalled.Store(true)
	fd, err := syscall.Open(s.tty.Name(), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	s.must(err)
	defer syscall.Close(fd)
	for refused := 0; refused < 20; {
		if _, err := syscall.Write(fd, make([]byte, 64)); err != nil {
			refused++
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (s *session) press(keys string) *session {
	s.t.Helper()
	_, err := s.master.WriteString(keys)
	s.must(err)
	return s
}

func (s *session) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.String()
}

func (s *session) bytes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.raw)
}

// sees waits until the screen matches each pattern, and returns the last one's groups.
func (s *session) sees(patterns ...string) (groups []string) {
	s.t.Helper()
	for _, pattern := range patterns {
		re := regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +"))
		proctest.Eventually(s.t, "the screen shows "+pattern, func() bool {
			groups = re.FindStringSubmatch(s.text())
			return groups != nil
		})
	}
	return groups
}

func (s *session) exits(want int) *session {
	s.t.Helper()
	if got := s.Wait(s.t); got.ExitStatus() != want {
		s.t.Fatalf("exit code %d (status %#x), want %d", got.ExitStatus(), got, want)
	}
	return s
}

func (s *session) modesAreRestored() {
	s.t.Helper()
	modes, err := term.GetState(s.tty.Fd())
	if s.must(err); !reflect.DeepEqual(modes, s.modes) {
		s.t.Fatalf("the terminal's modes are %+v, and were %+v", modes, s.modes)
	}
}

func (s *session) isRestored() {
	s.t.Helper()
	s.modesAreRestored()
	proctest.Eventually(s.t, "the terminal is as it was", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		raw := string(s.raw)
		last := func(mode string) bool { return strings.LastIndex(raw, mode+"h") > strings.LastIndex(raw, mode+"l") }
		return !s.screen.IsAltScreen() && !s.screen.CursorHidden() && last("\x1b[?7") && !last("\x1b[?2004")
	})
}

func (s *session) recorded(texts ...string) {
	s.t.Helper()
	cmd := e2e.Command(s.t, "history")
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+s.state)
	e2e.Start(s.t, cmd).Exits(0).Says(texts...)
}
