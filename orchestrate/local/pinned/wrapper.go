package pinned

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/script"
)

// wrapperGrace is how long a wrapper has to exit by itself after its servers.
const wrapperGrace = 500 * time.Millisecond

// Wrapper is a selected wrapper with whatever runs under it besides the servers. It is left alone until they have
// all gone, and then belongs to the last of them.
type Wrapper struct {
	Main *proc.Process
	// Forwards marks a script that stops its one server in a trap. The server's TERM goes by way of it, or whatever
	// else the trap does would be left undone.
	Forwards bool

	tree    *proc.Tree
	servers atomic.Int64
	exits   relay
	// loops means that it would use any time that it gets to start a server again.
	loops  bool
	pinned time.Time

	graceEnds time.Time
	life      proc.Life
	// wentOn is set once it has been seen to run a command that it did not run at first.
	wentOn, termed bool
}

// PinWrapper pins a wrapper over some servers, which foreign must leave out.
func PinWrapper(table *proc.Table, main *proc.Process, servers []*proc.Process, foreign func(*proc.Process) bool) (w *Wrapper, err error) {
	w = &Wrapper{Main: main, loops: script.Of(main).Loops(), pinned: time.Now()}
	w.Forwards = len(servers) == 1 && servers[0].Stat().PPID == main.PID && trapsToForward(main)
	w.servers.Store(int64(len(servers)))
	w.tree, err = pinTree(table, main, foreign, w.exits.exited)
	if err == nil {
		w.tree.NoteWriters(servers)
	}
	return w, err
}

// trapsToForward recognises a script of the form: server & pid=$!; trap 'kill $pid' TERM; wait.
func trapsToForward(script *proc.Process) bool {
	if script.Kind() != proc.Script || !script.Handles(proc.TERM) {
		return false
	}
	text, _ := script.ShellSource()
	has := func(word string) bool { return strings.Contains(text, word) }
	forces := has("kill -9") || has("KILL")
	return has("TERM") && has("kill ") && has("$!") && has("wait") && !forces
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
	isNext := func(p *proc.Process) bool {
		return p.Stat().Started.After(w.pinned) && p.Parent() != nil && p.Parent().Kind().Wraps()
	}
	w.wentOn = w.wentOn || slices.ContainsFunc(w.tree.Members(), isNext)
	if w.life.Main {
		return w.life.Others + 1
	}
	return w.life.Others
}

// term sends the wrapper its one TERM, and reports whether it has.
func (w *Wrapper) term() bool {
	if w.termed {
		return false
	}
	w.termed = true
	return w.tree.Signal(proc.TERM) == nil
}

func (w *Wrapper) sweep(last bool) (reached, spared []*proc.Process) {
	switch {
	case !w.life.Main, w.termed:
		return w.tree.Sweep(last)
	case !last && time.Now().Before(w.graceEnds):
	case !last && w.isFinishing():
		spared = []*proc.Process{w.Main}
	case w.term():
		reached = []*proc.Process{w.Main}
	}
	return reached, spared
}

// isFinishing reports whether the wrapper has gone on to its next command, or a reader of its server's output is left.
func (w *Wrapper) isFinishing() bool { return !w.loops && (w.wentOn || w.tree.Reading()) }

func (w *Wrapper) kill() (int, error) {
	if time.Now().Before(w.graceEnds) {
		return 0, nil
	}
	return w.tree.Kill()
}

// Close lets go of the wrapper.
func (w *Wrapper) Close() { w.tree.Close() }
