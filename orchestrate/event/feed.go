package event

import "sync"

// mergeAbove is how far a consumer may fall behind before it misses the steps between two states.
const mergeAbove = 4096

// Feed carries events to one consumer. Put never blocks, so a slow or dead consumer delays nothing. Its memory is
// bounded because an event that only updates an earlier one replaces it once the consumer is far behind.
type Feed struct {
	mu      sync.Mutex
	pending []Event
	latest  map[Subject]int
	closed  bool
	ready   chan struct{}
}

// NewFeed returns an empty feed.
func NewFeed() *Feed { return &Feed{ready: make(chan struct{}, 1)} }

// Put adds an event.
func (f *Feed) Put(e Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.wake()
	if s, _ := e.Subject(); s.Kind != "" && len(f.pending) >= mergeAbove {
		if at, ok := f.latest[s]; ok {
			f.pending[at] = e
			return
		}
		if f.latest == nil {
			f.latest = map[Subject]int{}
		}
		f.latest[s] = len(f.pending)
	}
	f.pending = append(f.pending, e)
}

// Close says that no more events will come.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.wake()
}

func (f *Feed) wake() {
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

// Next waits for events and returns all that have come, in order. It returns nil at the end.
func (f *Feed) Next() []Event {
	for {
		f.mu.Lock()
		batch, closed := f.pending, f.closed
		f.pending, f.latest = nil, nil
		f.mu.Unlock()
		if batch != nil || closed {
			return batch
		}
		<-f.ready
	}
}
