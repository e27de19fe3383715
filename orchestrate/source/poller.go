package source

import (
	"sync"
	"time"
)

// poller calls look at intervals, on a goroutine that nothing waits for: a read of /proc can hang on a process that is
// stuck in the kernel.
type poller struct {
	mu    sync.Mutex
	timer *time.Timer
	// round tells a look that ends late that the polling has been stopped or begun again.
	round int
}

// start replaces any earlier polling.
func (p *poller) start(first, every time.Duration, look func()) {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	round := p.round
	p.timer = time.AfterFunc(first, func() {
		look()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.round == round {
			p.timer.Reset(every)
		}
	})
}

func (p *poller) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.round++
	if p.timer != nil {
		p.timer.Stop()
	}
}
