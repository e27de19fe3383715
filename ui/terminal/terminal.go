// Package terminal takes over a terminal and gives it back, without ever making its caller wait for it.
//
// Bubble Tea's renderer writes under a lock that its event loop needs, so a terminal that stopped reading would also
// stop the abort key. It gets a Screen that never blocks.
package terminal

import (
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"
)

// Terminal is a terminal in raw mode.
type Terminal struct {
	*output
	// Gone is closed when a read or a write fails, as after a hang-up.
	Gone chan struct{}

	in, out *os.File
	saved   *term.State
	guard   *exec.Cmd
	hangUp  func()
}

// InBackground reports whether this is a background job of the terminal, which would be suspended if it took it over.
func InBackground(tty *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

// Open takes over out, and in if that is a terminal too.
func Open(in, out *os.File) (*Terminal, error) {
	t := &Terminal{Gone: make(chan struct{}), in: in, out: out}
	t.hangUp = sync.OnceFunc(func() { close(t.Gone) })
	if term.IsTerminal(in.Fd()) {
		var err error
		if t.saved, err = term.MakeRaw(in.Fd()); err != nil {
			return nil, err
		}
	}
	t.output = newOutput(out, t.hangUp)
	// With wrapping off, a character that the terminal takes for wider than we do spoils only its own line.
	_, _ = io.WriteString(t, ansi.ResetModeAutoWrap)
	t.guard = t.startGuard()
	return t, nil
}

// Screen is the output for Bubble Tea.
func (t *Terminal) Screen() term.File { return screen{t.output} }

// Size returns the columns and rows, or 80 by 24 for a terminal that does not know them.
func (t *Terminal) Size() (width, height int) {
	width, height, err := term.GetSize(t.out.Fd())
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// Keys returns what is typed, or nil if the input is no terminal.
func (t *Terminal) Keys() io.Reader {
	if t.saved == nil {
		return nil
	}
	return keyboard{t.in, t.hangUp}
}

// keyboard is still a file, so that a read from it can be cancelled.
type keyboard struct {
	*os.File
	hangUp func()
}

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.File.Read(p)
	if err != nil {
		k.hangUp()
	}
	return n, err
}

// DropTypedAhead discards the input that is waiting.
func (t *Terminal) DropTypedAhead() {
	waiting := []unix.PollFd{{Fd: int32(t.in.Fd()), Events: unix.POLLIN}}
	for t.saved != nil {
		if n, _ := unix.Poll(waiting, 0); n <= 0 || waiting[0].Revents != unix.POLLIN {
			return
		}
		if _, err := t.in.Read(make([]byte, 4096)); err != nil {
			return
		}
	}
}

// Leave puts the terminal back as it was, once Bubble Tea has left it.
func (t *Terminal) Leave() {
	if t.saved != nil {
		_ = term.Restore(t.in.Fd(), t.saved)
	}
	_, _ = io.WriteString(t, ansi.SetModeAutoWrap)
	t.endGuard()
}

// Print adds lines to the scrollback, after Leave.
func (t *Terminal) Print(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(t, line+"\n")
	}
}
