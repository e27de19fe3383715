package terminal

import (
	"os"
	"sync"
	"time"
)

const (
	// StallAfter is how long a write may block before nobody is taken to be looking.
	StallAfter = 10 * time.Second
	// behindAbove is how many bytes may wait for the terminal before new frames are put off.
	behindAbove = 4 << 10
)

// output writes to a terminal from a goroutine of its own, so that Write never waits.
type output struct {
	// Stalled receives when a write has been blocked for StallAfter, and CaughtUp when Behind has ceased to hold.
	Stalled, CaughtUp chan struct{}

	file    *os.File
	failed  func()
	wake    chan struct{}
	written chan struct{}

	mu       sync.Mutex
	pending  []byte
	finished bool
}

func newOutput(file *os.File, failed func()) *output {
	o := &output{
		Stalled: make(chan struct{}, 1), CaughtUp: make(chan struct{}, 1),
		file: file, failed: failed, wake: make(chan struct{}, 1), written: make(chan struct{}),
	}
	go o.drain()
	return o
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending = append(o.pending, p...)
	notify(o.wake)
	return len(p), nil
}

// Behind reports whether so much is waiting that a new frame would only add to the delay.
func (o *output) Behind() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending) > behindAbove
}

// Finish waits until all is written, or patience has run out.
func (o *output) Finish(patience time.Duration) {
	o.mu.Lock()
	o.finished = true
	o.mu.Unlock()
	notify(o.wake)
	select {
	case <-o.written:
	case <-time.After(patience):
	}
}

func (o *output) drain() {
	defer close(o.written)
	for range o.wake {
		o.mu.Lock()
		text, last := o.pending, o.finished
		o.pending = nil
		o.mu.Unlock()
		if len(text) > behindAbove {
			notify(o.CaughtUp)
		}
		stall := time.AfterFunc(StallAfter, func() { notify(o.Stalled) })
		if _, err := o.file.Write(text); err != nil {
			o.failed()
		}
		stall.Stop()
		if last {
			return
		}
	}
}

// screen is an output that Bubble Tea takes for the terminal itself, and so asks for its size.
type screen struct{ *output }

func (s screen) Fd() uintptr                { return s.file.Fd() }
func (s screen) Read(p []byte) (int, error) { return s.file.Read(p) }
func (screen) Close() error                 { return nil }
