// Package pinned is the real system behind the engine: a pinned tree of processes, its app's reports, its JVM and
// its sockets.
package pinned

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/jvm"
)

// Target implements engine.System. The planner fills in the exported fields before the engine sees it.
type Target struct {
	Name string
	Main *proc.Process
	// Rules have every timeout set.
	Rules config.Rules
	// DrainFrom and TerminateFrom say which level gave the stage its action. Profile is the lowest.
	DrainFrom, TerminateFrom Source
	// Dir is where the file's commands run.
	Dir       string
	NoAttach  bool
	DrainOnly bool
	Control   *supervisor.Control
	Wrapper   *Wrapper
	// Parent is a process that may start the target again: a shell loop, or the master of a worker.
	Parent *proc.Process
	// Planned reports whether a process belongs to a target of the same plan.
	Planned func(pid int) bool

	tree    *proc.Tree
	network *source.Network
	pinned  time.Time
	exited  atomic.Pointer[func()]
	// wrapping is set when the rest of the wrapper has become this target's to end, and counted once it has gone.
	wrapping, counted bool
	// stopped records that the supervisor's stop has succeeded.
	stopped atomic.Bool

	listeners []proc.Socket
	// exclusive are the ports on which nothing else listened.
	exclusive []proc.Port
	watch     watch

	mu   sync.Mutex
	app  *report.Client
	vm   *jvm.VM
	usr2 *usr2Verdict

	dumping sync.RWMutex
}

// Source is where a stage's action comes from.
type Source struct {
	// Explicit means a flag or a service of the file.
	Explicit bool
	// Text is "" for the default.
	Text string
}

// Pin pins a process of the table and its descendants, the foreign ones aside.
func Pin(table *proc.Table, main *proc.Process, foreign func(*proc.Process) bool, network *source.Network) (*Target, error) {
	t := &Target{Name: main.Name(), Main: main, network: network, pinned: time.Now(), Planned: func(int) bool { return false }}
	var err error
	t.tree, err = pinTree(table, main, foreign, t.notify)
	return t, err
}

func pinTree(table *proc.Table, main *proc.Process, foreign func(*proc.Process) bool, exited func()) (*proc.Tree, error) {
	handle, err := table.Pin(main)
	if err != nil {
		return nil, err
	}
	tree, err := proc.NewTree(main, handle, foreign, exited)
	if err == nil {
		_, err = tree.Refresh()
	}
	if err != nil {
		tree.Close()
		return nil, err
	}
	return tree, nil
}

func (t *Target) notify() {
	if exited := t.exited.Load(); exited != nil {
		(*exited)()
	}
}

// Members lists the target's processes, parents first.
func (t *Target) Members() []*proc.Process { return t.tree.Members() }

// Permitted returns an error unless the main process may be signalled.
func (t *Target) Permitted() error { return t.tree.Main().Signal(0) }

// Follow implements engine.System.
func (t *Target) Follow(exited func()) {
	t.exited.Store(&exited)
	if t.tree.Main().Exited() {
		exited()
	}
}

// Life implements engine.System. The last target under a selected wrapper counts what is left of that.
func (t *Target) Life() (proc.Life, error) {
	life, err := t.tree.Refresh()
	if t.Wrapper != nil && life.Gone() && !t.counted {
		t.counted, t.wrapping = true, t.Wrapper.leave(t.notify)
	}
	if t.wrapping {
		life.Others += t.Wrapper.left()
	}
	return life, err
}

// Signal implements engine.System.
func (t *Target) Signal(sig proc.Signal) error { return t.tree.Signal(sig) }

// Sweep implements engine.System.
func (t *Target) Sweep() (names []string) {
	reached := t.tree.Sweep()
	if t.wrapping {
		reached = append(reached, t.Wrapper.sweep()...)
	}
	for _, p := range reached {
		names = append(names, p.String())
	}
	return names
}

// Kill implements engine.System.
func (t *Target) Kill() (int, error) {
	if t.wrapping {
		return t.Wrapper.kill()
	}
	// A kill may come with no stage before it. If the hold fails, the respawn is reported.
	_ = t.Control.TakeHold(context.Background(), nil)
	return t.tree.Kill()
}

// App implements engine.System.
func (t *Target) App() engine.App {
	if app := t.Reports(); app != nil {
		return app
	}
	return nil
}

// Release implements engine.System.
func (t *Target) Release(gone bool) {
	if !gone {
		t.Control.LetGo()
	}
	t.tidyVM()
	t.Close()
	proc.Release(t.Main)
}

// Close lets go of the target's own processes and of its app.
func (t *Target) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.app != nil {
		t.app.Close()
	}
	t.tree.Close()
}
