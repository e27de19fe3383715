package proc

import (
	"errors"
	"slices"
	"sync"
	"time"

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
	swept   bool
	life    Life
}

type member struct {
	*Process
	Handle
	parent        *member
	exited, swept bool
	// unchecked is set from a signal until the process is known not to be suspended.
	unchecked bool
	kills     int
}

// NewTree takes over a pinned process. changed is called, and must not block, when one of the tree exits.
func NewTree(main *Process, handle Handle, foreign func(*Process) bool, changed func()) (*Tree, error) {
	t := &Tree{sys: main.sys, main: &member{Process: main, Handle: handle}, foreign: foreign, changed: changed}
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
	if t.life.Main, t.life.Others = !t.main.exited, len(t.members); t.life.Main {
		t.life.Others--
	}
	return t.life, err
}

func (t *Tree) refresh() (added int, failure error) {
	var childrenOf func(int) []int
	known := make(map[int]bool, len(t.members))
	t.members = slices.DeleteFunc(t.members, func(m *member) bool {
		if m.exited = m.Exited(); !m.exited {
			m.wake()
			known[m.PID] = true
			return false
		}
		t.bury(m)
		return true
	})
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
			child, err := t.adopt(parent, pid)
			if child != nil {
				t.members, known[pid] = append(t.members, child), true
				added++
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
	if !known {
		return
	}
	if exit.Signal != KILL {
		t.life.Needless += m.kills
	}
	// Any other exit code is for the parent to judge, and a wrapper's only repeats its command's.
	failed := exit.Signal.Fault() || m.swept && exit.Code != 0 && !m.Kind().Wraps()
	switch {
	case m == t.main:
		t.life.Exit = &exit
	case failed && len(t.life.Failures) < maxFailures:
		t.life.Failures = append(t.life.Failures, Failure{m.String(), exit})
	}
}

// adopt pins first and reads after. If neither process has exited by the end, the reading was of these two.
func (t *Tree) adopt(parent *member, pid int) (*member, error) {
	handle, err := t.sys.Pin(pid)
	if errors.Is(err, ErrDescriptors) { // a tree can outgrow any limit after its first signal
		handle, err = stamp(t.sys, pid)
	}
	if err != nil {
		return nil, err
	}
	child := Read(t.sys, pid)
	if child.hidden() {
		// It could be a data store, or have one under it.
		err = fault.New("%s has a child, PID %d, that is hidden from this user", parent.Process, pid).Try("run softstop with sudo")
	} else if child.Stat().PPID == parent.PID && !t.foreign(child) && !handle.Exited() && !parent.Exited() {
		if err = handle.OnExit(t.changed); err == nil {
			return &member{Process: child, Handle: handle, parent: parent}, nil
		}
	}
	handle.Close()
	return nil, err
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
	err := t.main.deliver(sig)
	for _, m := range t.members {
		if err == nil && m != t.main && m.Stat().Suspended {
			_ = m.Signal(CONT)
		}
	}
	return err
}

// deliver wakes a suspended process, which would otherwise hold the signal for ever. One that was not suspended when
// it was pinned is looked at by the next listing, if it is still there.
func (m *member) deliver(sig Signal) error {
	err := m.Signal(sig)
	if m.unchecked = err == nil; m.Stat().Suspended {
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

// disown lets go of members that have become foreign since they were seen, by an exec, and of what runs under them.
func (t *Tree) disown() {
	left := map[*member]bool{}
	t.members = slices.DeleteFunc(t.members, func(m *member) bool {
		if m != t.main && (left[m.parent] || t.foreign(m.Again())) {
			left[m] = true
			m.Close()
		}
		return left[m]
	})
}

// Sweep sends TERM, once each, to what has outlived the main process, and returns whom it reached. What those start
// after that is their own clean-up, and is left alone until it is orphaned in its turn.
func (t *Tree) Sweep() (reached []*Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	due := func(m *member) bool { return !m.swept && (!t.swept || m.parent.exited) }
	if slices.ContainsFunc(t.members, due) {
		t.disown()
	}
	for _, m := range t.members {
		if due(m) {
			m.swept = true
			if m.deliver(TERM) == nil {
				reached = append(reached, m.Process)
			}
		}
	}
	t.swept = true
	return reached
}

// Kill kills the whole tree and returns how many it reached. A tree that forks outruns a list, so each process is
// suspended first, until a listing finds nothing new.
func (t *Tree) Kill() (killed int, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.disown()
	suspended := map[*member]bool{}
	// The limit is for a forking parent that cannot be suspended. It is not a time, which a busy host would use up.
	for range 32 {
		var asked []*member
		for _, m := range t.members {
			if !suspended[m] && !t.mirrored(m) && m.Signal(STOP) == nil {
				asked = append(asked, m)
			}
			suspended[m] = true
		}
		awaitSuspended(asked)
		if added, _ := t.refresh(); added == 0 {
			break
		}
	}
	// Children go first. The death of a parent can make the kernel continue a suspended process group.
	for _, m := range slices.Backward(t.members) {
		if err := m.Signal(KILL); err == nil {
			killed, m.kills = killed+1, m.kills+1
		} else if !errors.Is(err, ErrGone) {
			failure = err
		}
	}
	return killed, failure
}

// mirrored reports whether the parent of the main process suspends itself when its child is suspended, as su and
// sudo do. Nothing would continue it.
func (t *Tree) mirrored(m *member) bool {
	return m == t.main && m.Parent() != nil && m.Parent().Kind() == Wrapper
}

// awaitSuspended gives up soon, since a process in uninterruptible sleep never gets there.
func awaitSuspended(members []*member) {
	limit := time.Now().Add(50 * time.Millisecond)
	for _, m := range members {
		for pause := 20 * time.Microsecond; time.Now().Before(limit); pause *= 2 {
			if now := m.Again(); now.Stat().Suspended || !now.Running() {
				break
			}
			time.Sleep(pause)
		}
	}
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
