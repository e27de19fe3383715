package proc

import (
	"slices"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

const (
	// longestRange is the most PIDs that are tried one by one. For more, listing the processes is cheaper.
	longestRange = 4096
	// mostSuspects bounds the reading, or a thousand targets of one session would each read the others' children.
	mostSuspects = 16
)

// origin is what tells the children of a tree's signal handlers from other processes. Such a child may be orphaned
// before any listing has seen it.
type origin struct {
	// handler is the first member that has caught a signal.
	handler *member
	// lastPID is the last that had been given out before the signal.
	lastPID      int
	session, uid int
	folder       string
}

// noteOrigin is called before a signal that a member catches.
func (t *Tree) noteOrigin(m *member) {
	if t.origin != nil || t.main.Kind().Hosts() {
		return
	}
	folder, _ := procfs.Link(m.PID, "cwd")
	t.origin = &origin{m, procfs.LastPID(), m.Session(), m.UID(), folder}
}

// OwnSession says that all in the main process's session is the tree's, though another process began that session.
func (t *Tree) OwnSession() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leader = t.main.Session()
}

// gatherStrays looks among the orphans that are younger than the signal. One in the tree's own process group or
// session is its descendant, and is followed. One that only resembles it is named, and never signalled.
func (t *Tree) gatherStrays() {
	t.life.Strays = nil
	suspects := 0
	for _, pid := range slices.Backward(t.pidsSince(t.origin.lastPID)) {
		p := Read(t.sys, pid)
		if p.Session() < 0 || t.has(pid) {
			continue
		}
		group, _ := unix.Getpgid(pid)
		led := group == t.leader || p.Session() == t.leader
		if !led {
			if suspects == mostSuspects || !t.origin.mayHold(p.Session()) {
				continue
			}
			suspects++
		}
		if !t.isNewOrphan(p) || !led && !t.origin.resembles(p) {
			continue
		}
		// A later process with the leader's PID may have made another group of that number.
		if led && !t.origin.precedes(Read(t.sys, t.leader)) {
			_ = t.adopt(p, t.origin.handler)
		} else {
			t.life.Strays = append(t.life.Strays, p)
		}
	}
}

// pidsSince lists numbers that include the PIDs of all that has begun since one was given out.
func (t *Tree) pidsSince(last int) (pids []int) {
	now := procfs.LastPID()
	if now < last || now-last > longestRange {
		pids, _ = t.sys.PIDs()
		return pids
	}
	for pid := last + 1; pid <= now; pid++ {
		pids = append(pids, pid)
	}
	return pids
}

// mayHold reports whether a session is the handler's own, or one that has been made since.
func (o *origin) mayHold(session int) bool { return session == o.session || session > o.lastPID }

// resembles allows for a child that has made a session of its own. Every daemon has / for its folder.
func (o *origin) resembles(p *Process) bool {
	if p.Session() == o.session {
		return p.UID() == o.uid
	}
	folder, _ := procfs.Link(p.PID, "cwd")
	return folder == o.folder && folder != "/" && p.UID() == o.uid
}

// precedes reports whether a process runs, and has begun since the signal.
func (o *origin) precedes(p *Process) bool {
	return p.Running() && !p.Stat().Started.Before(o.handler.asked.Add(-startTick))
}

func (t *Tree) isNewOrphan(p *Process) bool {
	if !t.origin.precedes(p) {
		return false
	}
	parent := p.Parent()
	reaped := parent != nil && (parent.PID == 1 || parent.IsShim() || parent.Name() == "systemd")
	return reaped && !p.isThread()
}
