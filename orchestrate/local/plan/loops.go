package plan

import (
	"slices"
	"sync"

	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/script"
)

// ancestor is what the targets under one process share.
type ancestor struct {
	pinned.Parent
	script func() script.Script
}

func (p *planner) ancestor(up *proc.Process) *ancestor {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ancestors[up] == nil {
		read := sync.OnceValue(func() script.Script { return script.Of(up) })
		p.ancestors[up] = &ancestor{Parent: pinned.Parent{Main: up}, script: read}
	}
	return p.ancestors[up]
}

// parentOver returns what may start a process again: its master if it has one, or else a shell loop that is not being
// stopped too.
func (p *planner) parentOver(main, master *proc.Process) *pinned.Parent {
	if master != nil {
		return &p.ancestor(master).Parent
	}
	// command is what the shell has been told to run, which is never a subshell of its own.
	command, below := main, main
	for _, up := range p.Ancestors(main) {
		interactive := up.Kind() == proc.Shell
		if !interactive && !up.Kind().Wraps() {
			break
		}
		if p.Protected(up) != "" || p.members[up.PID] {
			break
		}
		if !slices.Equal(up.Args(), below.Args()) {
			command = below
		}
		if shell := p.ancestor(up); shell.script().Repeats(command.Program(), command.Name()) {
			return &shell.Parent
		}
		if interactive {
			break
		}
		below = up
	}
	return nil
}
