package pinned

import (
	"sync/atomic"
	"time"

	"softstop.example/softstop/proc"
)

// wrapperGrace is how long a wrapper has to exit by itself after its servers.
const wrapperGrace = 500 * time.Millisecond

// Wrapper is a selected wrapper with whatever runs under it besides the servers. It is left alone until they have
// all gone, and then belongs to the last of them.
type Wrapper struct {
	Main    *proc.Process
	tree    *proc.Tree
	servers atomic.Int64
	exits   relay
	// loops means that it would use any time that it gets to start a server again.
	loops bool

	graceEnds time.Time
	life      proc.Life
	termed    bool
}

// PinWrapper pins a wrapper over a number of servers, which foreign must leave out.
func PinWrapper(table *proc.Table, main *proc.Process, servers int, foreign func(*proc.Process) bool) (w *Wrapper, err error) {
	w = &Wrapper{Main: main, loops: Loops(main)}
	w.servers.Store(int64(servers))
	w.tree, err = pinTree(table, main, foreign, w.exits.exited)
	return w, err
}

// leave counts a server out, and reports whether it was the last.
func (w *Wrapper) leave(exited func()) bool {
	if w.servers.Add(-1) > 0 {
		return false
	}
	w.exits.to.Store(&exited)
	if !w.loops {
		w.graceEnds = time.Now().Add(wrapperGrace)
	}
	return true
}

func (w *Wrapper) left() int {
	w.life, _ = w.tree.Refresh()
	if w.life.Main {
		return w.life.Others + 1
	}
	return w.life.Others
}

func (w *Wrapper) sweep() []*proc.Process {
	switch {
	case time.Now().Before(w.graceEnds):
	case !w.life.Main:
		return w.tree.Sweep()
	case !w.termed:
		w.termed = true
		if w.tree.Signal(proc.TERM) == nil {
			return []*proc.Process{w.Main}
		}
	}
	return nil
}

func (w *Wrapper) kill() (int, error) {
	if time.Now().Before(w.graceEnds) {
		return 0, nil
	}
	return w.tree.Kill()
}

// Close lets go of the wrapper.
func (w *Wrapper) Close() { w.tree.Close() }
