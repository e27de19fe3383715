package proc

import (
	"slices"
	"strings"
	"time"
)

const (
	// jobPatience is how long an orphan that uses no CPU is given to finish by itself.
	jobPatience = 3 * time.Second
	// An orphan that began within helperStart of its parent, and is older than helperAge, is no job that will end.
	helperStart, helperAge = 10 * time.Second, time.Minute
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
	// cpu is the time that it and its descendants had used when that last changed, at active.
	cpu    float64
	active time.Time
}

// Sweep sends TERM to what has outlived the main process: once each, and from the top, so that each gets to stop its
// own children. It spares those that may yet finish by themselves, unless it is the last sweep before a kill.
func (t *Tree) Sweep(last bool) (reached, spared []*Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.ContainsFunc(t.members, func(m *member) bool { return m != t.main && !m.swept }) {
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
		case !unattended && (!last || !m.holdsUpTrap()):
		case !last && t.mayFinish(m):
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

// mayFinish reports whether an orphan is better left alone for now.
func (t *Tree) mayFinish(m *member) bool {
	top, throughShells := m.lastAsked()
	cleansUp := top != nil && top.caught && !m.Stat().Started.Before(top.asked.Add(-10*time.Millisecond))
	switch {
	case m.Ignores(TERM), m.Program() == "sleep":
		return false
	case t.isReader(m), m.mayHaveBeenAsked():
		return true
	case throughShells && !cleansUp && t.stopsWell(m), m.isHelper():
		return false
	}
	return t.isActive(m)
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

func (m *member) isHelper() bool {
	started := m.Stat().Started
	return m.parent != nil && started.Sub(m.parent.Stat().Started) < helperStart && time.Since(started) > helperAge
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
	return time.Since(m.active) < jobPatience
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
		return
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
