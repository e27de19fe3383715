// Package terminal takes over a terminal and gives it back, without ever making its caller wait for it.
//
// Bubble Tea's own renderer writes under a lock that its event loop needs, so a terminal that stopped reading would
// also stop the abort key. Here one goroutine writes, and a frame that it had no time for is replaced by the next.
package terminal

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"
)

// StallAfter is how long a write may block before nobody is taken to be looking.
const StallAfter = 10 * time.Second

// Wrapping is off so that a character which the terminal takes for wider than we do spoils only its own line.
const (
	enter = ansi.SetModeAltScreenSaveCursor + ansi.HideCursor + ansi.SetModeBracketedPaste + ansi.ResetModeAutoWrap
	leave = ansi.ResetStyle + ansi.SetModeAutoWrap + ansi.ResetModeBracketedPaste + ansi.ShowCursor + ansi.ResetModeAltScreenSaveCursor
)

// Terminal is a terminal in raw mode, showing its alternate screen.
type Terminal struct {
	// Gone is closed when a read or a write fails, as after a hang-up.
	Gone chan struct{}
	// Stalled receives when a write has been blocked for StallAfter.
	Stalled chan struct{}

	in, out *os.File
	saved   *term.State
	guard   *exec.Cmd
	hangUp  func()
	wake    chan struct{}
	written chan struct{}

	mu           sync.Mutex
	text         string
	frame, shown []string
	left, closed bool
}

// InBackground reports whether this is a background job of the terminal, which would be suspended if it took it over.
func InBackground(tty *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

// Open takes over out, and in if that is a terminal too.
func Open(in, out *os.File) (*Terminal, error) {
	t := &Terminal{
		Gone: make(chan struct{}), Stalled: make(chan struct{}, 1),
		in: in, out: out, wake: make(chan struct{}, 1), written: make(chan struct{}), text: enter,
	}
	t.hangUp = sync.OnceFunc(func() { close(t.Gone) })
	if term.IsTerminal(in.Fd()) {
		var err error
		if t.saved, err = term.MakeRaw(in.Fd()); err != nil {
			return nil, err
		}
	}
	go t.write()
	t.guard = t.startGuard()
	return t, nil
}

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

func (t *Terminal) change(apply func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	apply()
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Draw shows a frame, whose lines fit the terminal.
func (t *Terminal) Draw(frame []string) { t.change(func() { t.frame = frame }) }

// Forget makes the next frame be drawn in full, as it must be after a resize.
func (t *Terminal) Forget() { t.change(func() { t.frame, t.shown = nil, nil }) }

// Leave puts the terminal back as it was. Nothing is drawn after it.
func (t *Terminal) Leave() {
	if t.saved != nil {
		_ = term.Restore(t.in.Fd(), t.saved)
	}
	t.change(func() { t.text, t.left = t.text+leave, true })
	t.endGuard()
}

// Print adds lines to the scrollback, after Leave.
func (t *Terminal) Print(lines ...string) {
	t.change(func() {
		if len(lines) > 0 {
			t.text += strings.Join(lines, "\n") + "\n"
		}
	})
}

// Close waits until all is written, or patience has run out.
func (t *Terminal) Close(patience time.Duration) {
	t.change(func() { t.closed = true })
	select {
	case <-t.written:
	case <-time.After(patience):
	}
}

func (t *Terminal) write() {
	defer close(t.written)
	for range t.wake {
		output, last := t.take()
		if output != "" {
			stall := time.AfterFunc(StallAfter, func() {
				select {
				case t.Stalled <- struct{}{}:
				default:
				}
			})
			if _, err := t.out.WriteString(output); err != nil {
				t.hangUp()
			}
			stall.Stop()
		}
		if last {
			return
		}
	}
}

// take returns the waiting text and the lines of the frame that have changed.
func (t *Terminal) take() (output string, last bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b strings.Builder
	b.WriteString(t.text)
	t.text = ""
	for row, line := range t.frame {
		if !t.left && (row >= len(t.shown) || line != t.shown[row]) {
			b.WriteString(ansi.CursorPosition(1, row+1) + ansi.EraseLineRight + line)
		}
	}
	t.shown = t.frame
	return b.String(), t.closed
}
