// Package engine takes targets through the stages of their policies. It owns every deadline. Each target's state
// belongs to one goroutine, which waits only for its timer and its mailbox, so nothing outside can make a signal late.
package engine

import (
	"sync"

	"softstop.example/softstop/orchestrate/event"
)

// Engine runs the targets of one plan on one host.
type Engine struct {
	// mu makes a command to all targets reach each of them before anything that it causes does.
	mu      sync.Mutex
	runners []*runner
	running sync.WaitGroup
}

// Start begins to follow the targets, whose IDs count from 1. Nothing is sent before a command says so.
func Start(verb event.Verb, specs []Spec, attended bool, emit func(event.Event)) *Engine {
	e := &Engine{runners: make([]*runner, len(specs))}
	var kills *lull
	if len(specs) >= crowd {
		kills = &lull{}
	}
	for i, spec := range specs {
		e.runners[i] = newRunner(verb, spec, attended, emit)
		e.runners[i].kills = kills
	}
	for _, r := range e.runners {
		e.running.Go(r.run)
	}
	return e
}

// Send takes a command. It never blocks.
func (e *Engine) Send(command event.Command) {
	e.mu.Lock()
	defer e.mu.Unlock()
	runners := e.runners
	if command.ID != 0 {
		if command.ID < 0 || int(command.ID) > len(runners) {
			return
		}
		runners = runners[command.ID-1 : command.ID]
	}
	for _, r := range runners {
		r.post(func() { r.obey(command) })
	}
}

// Wait returns when every target has all its results.
func (e *Engine) Wait() { e.running.Wait() }
