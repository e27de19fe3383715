package action

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxDetail   = 200
	detailEvery = 100 * time.Millisecond
)

// lastLine is a writer that keeps the start of the latest line that is not blank. A progress bar's \r ends a line too.
type lastLine struct {
	mu    sync.Mutex
	line  []byte
	ended bool
	// earlier are the few lines before it.
	earlier []string
}

func (l *lastLine) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range text {
		switch {
		case c == '\n', c == '\r':
			l.ended = true
		case l.ended && (c == ' ' || c == '\t'):
		case l.ended:
			l.earlier = append(l.earlier[max(0, len(l.earlier)-2):], string(l.line))
			l.line, l.ended = append(l.line[:0], c), false
		case len(l.line) < maxDetail:
			l.line = append(l.line, c)
		}
	}
	return len(text), nil
}

func (l *lastLine) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.ToValidUTF8(string(bytes.TrimSpace(l.line)), "")
}

// few joins the last few lines, since a failing test often ends with a summary that leaves out the cause.
func (l *lastLine) few() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := slices.DeleteFunc(append(slices.Clone(l.earlier), string(l.line)), func(line string) bool { return line == "" })
	return strings.ToValidUTF8(strings.Join(lines, "; "), "")
}

// follow passes the latest line of a pipe to detail until stop is called. It reads on after that, so that what the
// command has left in the background is not blocked.
func follow(pipe *os.File, latest *lastLine, detail func(string)) (stop func()) {
	ended, stopping, stopped := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		_, _ = io.Copy(latest, pipe)
		pipe.Close()
		close(ended)
	}()
	go func() {
		defer close(stopped)
		tick, shown := time.Tick(detailEvery), ""
		for last := false; !last; {
			select {
			case <-tick:
			case <-ended:
				last = true
			case <-stopping:
				last = true
			}
			if line := latest.String(); line != shown && detail != nil {
				shown = line
				detail(line)
			}
		}
	}()
	return func() {
		select {
		case <-ended:
		case <-time.After(detailEvery):
		}
		close(stopping)
		<-stopped
	}
}
