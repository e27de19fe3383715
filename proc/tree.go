package proc

import (
	"errors"
	"slices"
	"sync"

	"softstop.example/softstop/proc/fault"
)

// Tree is a pinned main process and the descendants that have been seen, which it follows after they are reparented.
type Tree struct {
	sys  Backend
	main *member
	// foreign tells the descendants that are no part of the tree, and nor is what runs under them.
	foreign func(*Process) bool
	changed func()

	mu      sync.Mutex
	members []*member // the living, parents first
	life    Life
	// origin is nil until a member has caught a signal.
	origin *origin
	// leader is the number of any process group or session that holds nothing but the tree.
	leader int
}

type member struct {
	*Process
	Handle
	asking
	// parent is nil for the main process and for a helper that was adopted.
	parent        *member
	exited, swept bool
	// unchecked is set from a signal until the process is known not to be suspended.
	unchecked bool
	kills     int
}

// NewTree takes over a pinned process. changed is called, and must not block, when one of the tree exits.
func NewTree(main *Process, handle Handle, foreign func(*Process) bool, changed func()) (*Tree, error) {
	t := &Tree{sys: main.sys, main: &member{Process: main, Handle: handle}, foreign: foreign, changed: changed, leader: main.PID}
	t.members = []*member{t.main}
	return t, handle.OnExit(changed)
}

// Main is the handle of the main process.
func (t *Tree) Main() Handle { return t.main.Handle }

// Life is what is left of a tree.
type Life struct {
	Main   bool
	Others int
	// Exit is how the main process ended, if it has and that could be read.
	Exit *Exit
	// Failures are the descendants that have crashed, or have exited with an error after softstop's own TERM.
	Failures []Failure
	// Needless counts the KILLs that went to a process which was already on its way out, as a large one is for seconds.
	Needless int
	// CutJobs are the jobs that had outlived their parents, and that softstop's TERM has ended.
	CutJobs []string
	// Strays have begun during the stop and may come from the tree, which cannot be proven.
	Strays []*Process
}

// Failure is a descendant that has ended badly.
type Failure struct {
	Process string
	Exit
}

// maxFailures bounds what is kept of a server whose workers crash in a loop.
const maxFailures = 64

// Gone reports whether nothing is left.
func (l Life) Gone() bool { return !l.Main && l.Others == 0 }

// Refresh lists the descendants again. An error means that one of them could not be pinned, and is not followed.
func (t *Tree) Refresh() (Life, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := t.refresh()
	t.life.Main, t.life.Others = !t.main.exited, len(t.members)
	if t.life.Main {
		t.life.Others--
	}
	return t.life, err
}

func (t *Tree) refresh() (added int, failure error) {
	var childrenOf func(int) []int
	before := len(t.members)
	t.members = slices.DeleteFunc(t.members, func(m *member) bool {
		m.exited = m.Exited()
		if !m.exited {
			m.wake()
			return false
		}
		t.bury(m)
		return true
	})
	if len(t.members) < before && t.main.exited && t.origin != nil {
		t.gatherStrays()
	}
	known := make(map[int]bool, len(t.members))
	for _, m := range t.members {
		known[m.PID] = true
	}
	// A tree that forks as fast as it is listed would keep this loop going, so one call goes only so deep.
	for i, limit := 0, len(t.members)+4096; i < min(len(t.members), limit); i++ {
		parent := t.members[i]
		if childrenOf == nil {
			childrenOf = t.sys.Children()
		}
		for _, pid := range childrenOf(parent.PID) {
			if known[pid] || parent.Kind().Hosts() {
				continue
			}
			child, err := t.pinChild(parent, pid)
			if child != nil {
				t.members, known[pid] = append(t.members, child), true
				added++
				if parent.Kind() == Script && parent.Handles(TERM) {
					parent.mayKill() // now, so that no file is read when its signal is due
				}
			} else if err != nil && !errors.Is(err, ErrGone) {
				failure = err
			}
		}
	}
	return added, failure
}

func (t *Tree) bury(m *member) {
	defer m.Close()
	exit, known := m.Exit()
	if m.swept && m.wasCut(exit, known) {
		t.life.CutJobs = append(t.life.CutJobs, m.String())
	}
	if !known {
		return
	}
	if exit.Signal != KILL {
		t.life.Needless += m.kills
	}
	// Any other exit code is for the parent to judge, and a wrapper's only repeats its command's.
	failedWhenAsked := m.swept && exit.Code != 0 && !m.Kind().Wraps()
	failed := exit.Signal.Fault() || failedWhenAsked
	switch {
	case m == t.main:
		t.life.Exit = &exit
	case failed && len(t.life.Failures) < maxFailures:
		t.life.Failures = append(t.life.Failures, Failure{m.String(), exit})
	}
}

// pin falls back on the start time, since a tree can outgrow any limit on descriptors after its first signal.
func (t *Tree) pin(pid int) (Handle, error) {
	handle, err := t.sys.Pin(pid)
	if errors.Is(err, ErrDescriptors) {
		return stamp(t.sys, pid)
	}
	return handle, err
}

// pinChild pins first and reads after. If neither process has exited by the end, the reading was of these two.
func (t *Tree) pinChild(parent *member, pid int) (*member, error) {
	handle, err := t.pin(pid)
	if err != nil {
		return nil, err
	}
	child := Read(t.sys, pid)
	if child.hidden() {
		handle.Close()
		// It could be a data store, or have one under it.
		return nil, fault.New("%s has a child, PID %d, that is hidden from this user", parent.Process, pid).Try("run softstop with sudo")
	}
	belongs := child.Stat().PPID == parent.PID && !t.foreign(child)
	if !belongs || handle.Exited() || parent.Exited() {
		handle.Close()
		return nil, nil
	}
	return t.follow(child, handle, parent)
}

func (t *Tree) follow(p *Process, handle Handle, parent *member) (*member, error) {
	if err := handle.OnExit(t.changed); err != nil {
		handle.Close()
		return nil, err
	}
	return &member{Process: p, Handle: handle, parent: parent}, nil
}

// Adopt makes a member of a process that does not descend from the main one, such as a helper of the same start, and
// of its descendants. Adopt parents before their children. One that has exited, or is foreign, is left out.
func (t *Tree) Adopt(p *Process) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.has(p.PID) {
		return nil
	}
	if err := t.adopt(p, nil); err != nil {
		return err
	}
	_, err := t.refresh()
	return err
}

func (t *Tree) has(pid int) bool {
	return slices.ContainsFunc(t.members, func(m *member) bool { return m.PID == pid })
}

func (t *Tree) adopt(p *Process, parent *member) error {
	p.Stat() // before the pin, to compare with after it
	handle, err := t.pin(p.PID)
	if errors.Is(err, ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	now := p.Again()
	if !now.Continues(p) || t.foreign(now) || handle.Exited() {
		handle.Close()
		return nil
	}
	m, err := t.follow(now, handle, parent)
	if err != nil {
		return err
	}
	t.members = append(t.members, m)
	return nil
}

// Members lists the living as of the last listing, parents first.
func (t *Tree) Members() []*Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := make([]*Process, len(t.members))
	for i, m := range t.members {
		list[i] = m.Process
	}
	return list
}

// Signal sends sig to the main process alone. Suspended descendants are continued, or it would wait for them for ever.
func (t *Tree) Signal(sig Signal) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.deliver(t.main, sig)
	for _, m := range t.members {
		if err == nil && m != t.main && m.Stat().Suspended {
			_ = m.Signal(CONT)
		}
	}
	return err
}

// Expect stands in for Signal when something else is about to send sig to the main process.
func (t *Tree) Expect(sig Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.beforeSignal(t.main, sig)
	t.main.unchecked = true
}

// deliver wakes a suspended process, which would otherwise hold the signal for ever. One that was not suspended when
// it was pinned is looked at by the next listing, if it is still there.
func (t *Tree) deliver(m *member, sig Signal) error {
	t.beforeSignal(m, sig)
	err := m.Signal(sig)
	m.unchecked = err == nil
	if m.Stat().Suspended {
		m.wake()
	}
	return err
}

func (m *member) wake() {
	if m.unchecked && m.Again().Stat().Suspended {
		_ = m.Signal(CONT)
	}
	m.unchecked = false
}

// disown reads the descendants again, since an exec may have changed them. It lets go of those that have become
// foreign, and of what runs under those.
func (t *Tree) disown() {
	left := map[*member]bool{}
	t.members = slices.DeleteFunc(t.members, func(m *member) bool {
		if m == t.main {
			return false
		}
		now := m.Again()
		if now.Name() != "" && now.Status().UID >= 0 && now.Running() && !m.Exited() {
			m.Process = now
		}
		if left[m.parent] || t.foreign(now) {
			left[m] = true
			m.Close()
		}
		return left[m]
	})
}

// Close lets go of every process.
func (t *Tree) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.members {
		m.Close()
	}
	t.members = nil
}
