// Package engine takes targets through their stages. It owns every deadline. Each target's state belongs to one
// goroutine, which waits only for its timer and its mailbox, so nothing outside can make a signal late.
package engine

import (
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

// Engine runs the targets of one plan on one host.
type Engine struct {
	// mu makes a command to all targets reach each of them before anything that it causes does.
	mu      sync.Mutex
	targets []*target
	running sync.WaitGroup
}

// Start begins to follow the targets, whose IDs count from 1. Nothing is sent before a command says so.
func Start(verb event.Verb, specs []Spec, attended bool, emit func(event.Event)) *Engine {
	e := &Engine{targets: make([]*target, len(specs))}
	// Looking at a target from outside is dear, so a crowd is looked at less often.
	sampleEvery := sampleInterval * time.Duration(1+len(specs)/100)
	for i, spec := range specs {
		e.targets[i] = newTarget(verb, spec, attended, sampleEvery, emit)
	}
	for _, t := range e.targets {
		e.running.Go(t.run)
	}
	return e
}

// Send takes a command. It never blocks.
func (e *Engine) Send(command event.Command) {
	e.mu.Lock()
	defer e.mu.Unlock()
	targets := e.targets
	if command.ID != 0 {
		if command.ID < 0 || int(command.ID) > len(targets) {
			return
		}
		targets = targets[command.ID-1 : command.ID]
	}
	for _, t := range targets {
		t.post(func() { t.obey(command) })
	}
}

// Wait returns when every target has all its results.
func (e *Engine) Wait() { e.running.Wait() }
