package engine

import (
	"sync"
	"time"
)

const (
	// crowd is the number of targets from which the aftermath of their kills could make the last KILL late.
	crowd = 50
	// lullLength is the pause between two kills that shows that none is still due.
	lullLength = 10 * time.Millisecond
)

// lull lets the targets of a crowd put off what follows their KILL, such as saving evidence, until the others have had
// theirs. A nil lull waits for nothing.
type lull struct {
	mu    sync.Mutex
	timer *time.Timer
	come  chan struct{}
}

// await notes a kill, and returns when there has been no other for a moment, or at limit.
func (l *lull) await(limit time.Duration) {
	if l == nil {
		return
	}
	l.mu.Lock()
	if l.timer != nil && l.timer.Stop() {
		l.timer.Reset(lullLength)
	} else {
		come := make(chan struct{})
		l.come, l.timer = come, time.AfterFunc(lullLength, func() { close(come) })
	}
	come := l.come
	l.mu.Unlock()
	select {
	case <-come:
	case <-time.After(limit):
	}
}
