//go:build linux

package main

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// terminal is a program in a pseudo-terminal. It keeps what is drawn and when, and emulates nothing, so that it
// takes no time from the program.
type terminal struct {
	cmd    *exec.Cmd
	master *os.File
	began  time.Time
	closed chan struct{}

	mu     sync.Mutex
	drawn  []byte
	chunks []chunk
}

type chunk struct {
	end int
	at  time.Time
}

func open(command ...string) *terminal {
	t := &terminal{cmd: exec.Command(command[0], command[1:]...), closed: make(chan struct{})}
	t.cmd.Env = append(os.Environ(), "TERM=xterm-256color", "LC_ALL=C.UTF-8", "NO_COLOR=", "CI=", "XDG_CONFIG_HOME="+os.Getenv(dirVariable))
	t.began = time.Now()
	t.master = must(pty.StartWithSize(t.cmd, &pty.Winsize{Cols: 120, Rows: 40}))
	go func() {
		defer close(t.closed)
		for buffer := make([]byte, 1<<16); ; {
			n, err := t.master.Read(buffer)
			if err != nil {
				return
			}
			at := time.Now()
			t.mu.Lock()
			t.drawn = append(t.drawn, buffer[:n]...)
			t.chunks = append(t.chunks, chunk{len(t.drawn), at})
			t.mu.Unlock()
		}
	}()
	return t
}

// output is all that has been drawn.
func (t *terminal) output() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.drawn
}

// when returns the time at which the output reached a length.
func (t *terminal) when(length int) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := len(t.chunks) - 1
	for i > 0 && t.chunks[i-1].end >= length {
		i--
	}
	return t.chunks[i].at
}

// sees waits for a text after an offset in the output, and returns when it was drawn.
func (t *terminal) sees(from int, text string) time.Time {
	for limit := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		drawn := t.output()
		if i := bytes.Index(drawn[from:], []byte(text)); i >= 0 {
			return t.when(from + i + len(text))
		}
		if time.Now().After(limit) {
			fail("%s did not draw %q, but %q", t.cmd.Args[0], text, drawn[max(0, len(drawn)-3000):])
		}
	}
}

// press returns how long a key takes to bring a text to the screen.
func (t *terminal) press(key, text string) time.Duration {
	from, pressed := len(t.output()), time.Now()
	must(t.master.WriteString(key))
	return t.sees(from, text).Sub(pressed)
}

func (t *terminal) wait() {
	_ = t.cmd.Wait()
	<-t.closed
	t.master.Close()
}

func (t *terminal) end() {
	_ = t.cmd.Process.Signal(syscall.SIGKILL)
	t.wait()
}
