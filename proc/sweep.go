package proc

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// idlePatience is how long an orphan that uses no CPU, and is not known to be a job, is given to finish by itself.
	idlePatience = 3 * time.Second
	// An orphan that began within helperStart of its parent, and is older than helperAge, is no job that will end.
	helperStart, helperAge = 10 * time.Second, time.Minute
	// trapPatience is how long the command that a script began with is given to end by itself, once a trap is due.
	trapPatience = 10 * time.Second
	// startTick is the grain of start times.
	startTick = 10 * time.Millisecond
)

// asking is what is known of a member's part in the stop.
type asking struct {
	// asked is when softstop first signalled it.
	asked time.Time
	// caught is set if it had a handler for a signal that it was sent, and forwards if that may pass the signal on.
	caught, forwards bool
	// mentionsKill is set for a script that may have a kill in a trap. It is read ahead of the signal.
	mentionsKill *bool
	// switches is how often it had been off the CPU when an ancestor that forwards was signalled.
	switches int64
	// examined is set once its pipes have been listed, and reader if it has been seen to read one from the tree.
	examined, reader bool
	// awaited is set if its parent, a program, was waiting for a child to end when that was signalled.
	awaited bool
	// job is set once it has been left to finish as one.
	job bool
	// cpu is the time that it and its descendants had used when that last changed, at active.
	cpu    float64
	active time.Time
}

// Sweep sends TERM to what has outlived the main process, or holds up its trap: once each, and from the top, so that
// each gets to stop its own children. It spares those that may yet finish by themselves, unless it is the last sweep
// before a kill.
func (t *Tree) Sweep(last bool) (reached, spared []*Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	mayBeDue := func(m *member) bool {
		return m != t.main && !m.swept && (last || t.main.exited || m.outlastsTrap())
	}
	if !slices.ContainsFunc(t.members, mayBeDue) {
		return nil, nil
	}
	t.disown()
	// A wrapper is passed over, as it is when it is selected: some kill their command soon after their own TERM.
	passedOver := map[*member]bool{}
	for _, m := range t.members {
		orphaned := t.main.exited && (m.parent == nil || m.parent.exited)
		unattended := orphaned || passedOver[m.parent]
		switch {
		case m == t.main, m.swept:
		case !unattended && !m.outlastsTrap() && (!last || !m.holdsUpTrap()):
		case unattended && !last && t.mayFinish(m):
			spared = append(spared, m.Process)
		case m.Kind() == Wrapper && len(t.under(m)) > 0:
			passedOver[m] = true
		default:
			m.swept = true
			if t.deliver(m, TERM) == nil {
				reached = append(reached, m.Process)
			}
		}
	}
	return reached, spared
}

// holdsUpTrap reports whether a member could be asked to stop, and is the command of a script that has been. A shell
// runs no trap until its command has ended.
func (m *member) holdsUpTrap() bool {
	shell := m.parent
	return shell != nil && shell.Kind() == Script && shell.caught && m.Handles(TERM)
}

// outlastsTrap reports whether a member that holds up a trap is the script's service, and no step that will end. Such
// a one goes on with its work, which would earn it time for as long as nobody asked it to stop.
func (m *member) outlastsTrap() bool {
	if !m.holdsUpTrap() || m.parent.forwards {
		return false
	}
	shell := m.parent
	return m.Stat().Started.Sub(shell.Stat().Started) < helperStart && time.Since(shell.asked) > trapPatience
}

// mayFinish reports whether an orphan is better left alone for now.
func (t *Tree) mayFinish(m *member) bool {
	top, throughShells := m.lastAsked()
	cleansUp := top != nil && top.caught && !m.Stat().Started.Before(top.asked.Add(-startTick))
	switch {
	case m.Ignores(TERM), m.Program() == "sleep":
		return false
	case m.mayHaveBeenAsked():
		return true
	case t.isReader(m):
		// The forks of a pool hold one another's pipes open, and would wait for ever.
		return !m.isFork() || !t.onlyReaders() || t.isActive(m)
	case throughShells && !cleansUp && t.stopsWell(m), t.isHelper(m):
		return false
	}
	// A job that waits for a database or a timer uses no CPU.
	m.job = m.job || cleansUp || t.isJob(m)
	return m.job || t.isActive(m)
}

// isJob reports whether an orphan is a piece of its parent's work, which will end by itself. A fork of the parent's own
// program is more often a worker of a pool, and one that has a handler loses nothing by being asked.
func (t *Tree) isJob(m *member) bool {
	parent := m.parent
	if parent == nil || t.stopsWell(m) || m.isFork() {
		return false
	}
	began := m.Stat().Started
	recent := began.Sub(parent.Stat().Started) > max(helperStart, time.Since(began))
	if !m.awaited && !recent {
		return false
	}
	table := NewTable(t.sys)
	listeners, _ := table.tcp()
	return !table.serves(m.Process, listeners)
}

// wasCut reports whether a member that has had TERM was a job, and has died of it.
func (m *member) wasCut(exit Exit, known bool) bool {
	if !known {
		return m.job && !m.caught
	}
	return m.job && exit.Signal == TERM
}

// lastAsked returns the nearest ancestor that softstop has signalled, or nil. throughShells says that only shells and
// wrappers lead up to it, so that the member is what the stop was meant for, and not some program's job.
func (m *member) lastAsked() (top *member, throughShells bool) {
	throughShells = true
	for top = m.parent; top != nil; top = top.parent {
		throughShells = throughShells && top.Kind().Wraps()
		if !top.asked.IsZero() {
			break
		}
	}
	return top, throughShells
}

// mayHaveBeenAsked reports whether an ancestor may have passed its signal on, since many programs take a second one
// as "now". A process that has not run since then has had none.
func (m *member) mayHaveBeenAsked() bool {
	top, _ := m.lastAsked()
	if top == nil || !top.forwards || !m.Handles(TERM) {
		return false
	}
	now := m.Status()
	return now.State == 'R' || now.Pending != 0 || now.Switches != m.switches
}

// stopsWell reports whether a member has a handler for TERM, or is a shell or wrapper over something that has.
func (t *Tree) stopsWell(m *member) bool {
	handles := func(m *member) bool { return m.Handles(TERM) }
	if handles(m) {
		return true
	}
	return m.Kind().Wraps() && slices.ContainsFunc(t.under(m), handles)
}

func (t *Tree) isHelper(m *member) bool {
	started := m.Stat().Started
	if m.parent == nil && started.Sub(t.main.Stat().Started) < time.Second { // as in "helper & server"
		return true
	}
	parent := cmp.Or(m.parent, t.main)
	return started.Sub(parent.Stat().Started) < helperStart && time.Since(started) > helperAge
}

// isFork reports whether a member is a copy of its parent, and no subshell.
func (m *member) isFork() bool {
	return m.parent != nil && m.Kind() == Ordinary && slices.Equal(m.Args(), m.parent.Args())
}

func (t *Tree) onlyReaders() bool {
	return !slices.ContainsFunc(t.members, func(m *member) bool { return !m.reader })
}

// isActive reports whether a member or its descendants have used the CPU lately, or it has only just been orphaned.
func (t *Tree) isActive(m *member) bool {
	cpu, _ := m.Usage()
	for _, descendant := range t.under(m) {
		used, _ := descendant.Usage()
		cpu += used
	}
	if m.active.IsZero() || cpu != m.cpu {
		m.cpu, m.active = cpu, time.Now()
	}
	return time.Since(m.active) < idlePatience
}

// isReader looks for readers once for each new orphan, which is before its siblings are signalled and can exit.
func (t *Tree) isReader(m *member) bool {
	if !m.examined {
		t.markReaders(nil)
	}
	return m.reader
}

// NoteWriters marks the members that read a pipe from one of these processes, or from the tree.
func (t *Tree) NoteWriters(writers []*Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.markReaders(writers)
}

// Reading reports whether a reader is on its way to the end of a pipe that no program of the tree keeps open.
func (t *Tree) Reading() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var written Pipes
	readers := slices.DeleteFunc(slices.Clone(t.members), func(m *member) bool { return !m.reader })
	for _, m := range t.members {
		if len(readers) > 0 && !m.reader && !m.Kind().Wraps() {
			written.writes = append(written.writes, m.Pipes().writes...)
		}
	}
	return len(readers) > 0 && !slices.ContainsFunc(readers, func(m *member) bool { return written.Feed(m.Pipes()) })
}

// markReaders leaves out a process that reads its own children's output, as a worker does a job's.
func (t *Tree) markReaders(outside []*Process) {
	pipes := make(map[*member]Pipes, len(t.members))
	for _, m := range t.members {
		pipes[m], m.examined = m.Pipes(), true
	}
	var written Pipes
	for _, p := range outside {
		written.writes = append(written.writes, p.Pipes().writes...)
	}
	for _, m := range t.members {
		feeds := func(writer *member) bool { return pipes[writer].Feed(pipes[m]) && !writer.descendsFrom(m) }
		if m != t.main && len(pipes[m].reads) > 0 {
			m.reader = m.reader || written.Feed(pipes[m]) || slices.ContainsFunc(t.members, feeds)
		}
	}
}

// beforeSignal records what can no longer be seen once a member has acted on a signal.
func (t *Tree) beforeSignal(m *member, sig Signal) {
	if m.asked.IsZero() {
		m.asked = time.Now()
	}
	descendants := t.under(m)
	if slices.ContainsFunc(descendants, func(d *member) bool { return !d.examined && d.ReadsPipe() }) {
		t.markReaders(nil)
	}
	if len(descendants) == 0 {
		m.caught = m.caught || m.Handles(sig)
	} else {
		m.noteDescendants(descendants, sig)
	}
	if m.caught {
		t.noteOrigin(m)
	}
}

func (m *member) noteDescendants(descendants []*member, sig Signal) {
	if m.Kind() == Ordinary && m.waitsIn("do_wait") {
		for _, d := range descendants {
			d.awaited = d.awaited || d.parent == m
		}
	}
	if m.forwards || !m.Again().Handles(sig) {
		return
	}
	m.caught, m.forwards = true, m.Kind() != Script || m.mayKill()
	for _, d := range descendants {
		d.switches = d.Again().Status().Switches
	}
}

// mayKill tells a script that may forward a signal from one that only tidies up.
func (m *member) mayKill() bool {
	if m.mentionsKill == nil {
		text, readable := m.ShellSource()
		m.mentionsKill = new(!readable || strings.Contains(text, "kill"))
	}
	return *m.mentionsKill
}

// under lists the living descendants of a member, also those whose own parent has exited.
func (t *Tree) under(top *member) (descendants []*member) {
	for _, m := range t.members {
		if m.descendsFrom(top) {
			descendants = append(descendants, m)
		}
	}
	return descendants
}

func (m *member) descendsFrom(top *member) bool {
	for up := m.parent; up != nil; up = up.parent {
		if up == top {
			return true
		}
	}
	return false
}
