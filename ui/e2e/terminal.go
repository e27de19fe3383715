package e2e

import (
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"softstop.example/softstop/proc/proctest"
)

// Terminal is a real pseudo-terminal that never answers a query, and the program that runs in it.
type Terminal struct {
	*proctest.Process
	t testing.TB
	// TTY is the side of the program.
	TTY     *os.File
	master  *os.File
	modes   *term.State
	stalled atomic.Bool

	mu     sync.Mutex
	screen *vt.Emulator
	raw    []byte
}

// NewTerminal opens one of 100 by 30.
func NewTerminal(t testing.TB) *Terminal {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		proctest.Missing(t, "a pseudo-terminal")
	}
	s := &Terminal{t: t, TTY: tty, screen: vt.NewEmulator(100, 30)}
	// Only a descriptor that does not block is really closed while it is being read, and closing is the hang-up.
	syscall.ForkLock.RLock()
	fd, err := syscall.Dup(int(master.Fd()))
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	master.Close()
	s.must(err)
	s.must(syscall.SetNonblock(fd, true))
	s.master = os.NewFile(uintptr(fd), "master")
	s.Resize(100, 30)
	s.modes, err = term.GetState(tty.Fd())
	s.must(err)
	go func() { _, _ = io.Copy(io.Discard, s.screen) }()
	go s.read()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", s.Text())
		}
		s.master.Close()
		tty.Close()
	})
	return s
}

func (s *Terminal) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Terminal) read() {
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

// Run starts a command that has the terminal to itself.
func (s *Terminal) Run(cmd *exec.Cmd, env ...string) *Terminal {
	cmd.Env = append(append(cmd.Environ(), "TERM=xterm-256color", "NO_COLOR=", "CI="), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.TTY, s.TTY, s.TTY
	cmd.SysProcAttr = &syscall.SysProcAttr{Setctty: true}
	s.Process = proctest.Start(s.t, cmd)
	return s
}

// Resize changes the size, as a window does.
func (s *Terminal) Resize(width, height int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.screen.Resize(width, height)
	s.must(pty.Setsize(s.TTY, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

// Stall stops reading, and fills the terminal's buffer so that the next write blocks.
func (s *Terminal) Stall() {
	s.stalled.Store(true)
	fd, err := syscall.Open(s.TTY.Name(), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	s.must(err)
	defer syscall.Close(fd)
	for refused := 0; refused < 20; {
		if _, err := syscall.Write(fd, make([]byte, 64)); err != nil {
			refused++
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// HangUp closes the terminal under its program.
func (s *Terminal) HangUp() { s.master.Close() }

// Press types keys.
func (s *Terminal) Press(keys string) *Terminal {
	s.t.Helper()
	_, err := s.master.WriteString(keys)
	s.must(err)
	return s
}

// After types keys, and waits for the screen to match each pattern.
func (s *Terminal) After(keys string, patterns ...string) *Terminal {
	s.t.Helper()
	s.Press(keys).Sees(patterns...)
	return s
}

// Text is what the screen shows.
func (s *Terminal) Text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.String()
}

// Bytes is all that has been written to the terminal.
func (s *Terminal) Bytes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.raw)
}

// Sees waits until the screen matches each pattern, in which a space stands for several. It returns the last one's
// groups.
func (s *Terminal) Sees(patterns ...string) (groups []string) {
	s.t.Helper()
	for _, pattern := range patterns {
		re := regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +"))
		proctest.Eventually(s.t, "the screen shows "+pattern, func() bool {
			groups = re.FindStringSubmatch(s.Text())
			return groups != nil
		})
	}
	return groups
}

// Exits waits for the program to end and requires an exit code.
func (s *Terminal) Exits(want int) *Terminal {
	s.t.Helper()
	if got := s.Wait(s.t); got.ExitStatus() != want {
		s.t.Fatalf("exit code %d (status %#x), want %d", got.ExitStatus(), got, want)
	}
	return s
}

// ModesAreRestored requires the line settings that the terminal began with.
func (s *Terminal) ModesAreRestored() {
	s.t.Helper()
	modes, err := term.GetState(s.TTY.Fd())
	s.must(err)
	if !reflect.DeepEqual(modes, s.modes) {
		s.t.Fatalf("the terminal's modes are %+v, and were %+v", modes, s.modes)
	}
}

// IsRestored also requires the screen, cursor, wrapping and pasting that it began with.
func (s *Terminal) IsRestored() {
	s.t.Helper()
	s.ModesAreRestored()
	proctest.Eventually(s.t, "the terminal is as it was", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		raw := string(s.raw)
		last := func(mode string) bool { return strings.LastIndex(raw, mode+"h") > strings.LastIndex(raw, mode+"l") }
		return !s.screen.IsAltScreen() && !s.screen.CursorHidden() && last("\x1b[?7") && !last("\x1b[?2004")
	})
}
