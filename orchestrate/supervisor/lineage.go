package supervisor

import (
	"slices"
	"time"

	"softstop.example/softstop/proc"
)

// lineage is a target and what it runs under.
type lineage struct {
	*answers
	main *proc.Process
	// spared means that the target may not be killed.
	spared bool
	// line is main and its ancestors.
	line []*proc.Process
}

// reach says how a target relates to the process that its supervisor follows.
type reach int

const (
	direct reach = iota
	// wrapped is the only thing that runs under shells or known wrappers.
	wrapped
	// launched is the only thing that runs under some other program, which may or may not exit with it.
	launched
	// contained is one part of a service among others.
	contained
)

// launchTime bounds how long a launcher takes to start its server. What a program starts later is a job of its own.
const launchTime = 2 * time.Minute

// serviceAt begins the description of a service whose supervisor follows line[at].
func (l *lineage) serviceAt(at int, name string) service {
	return service{name: name, at: at, reach: l.reachOf(at), watch: longWatch}
}

// reachOf relates the target to line[at].
func (l *lineage) reachOf(at int) reach {
	found := direct
	for i := 1; i <= at; i++ {
		parent, child := l.line[i], l.line[i-1]
		switch {
		case l.hasSibling(parent, child):
			return contained
		case parent.IsShim():
		case parent.Kind().Wraps():
			found = max(found, wrapped)
		case mayLaunch(parent, child):
			found = launched
		default:
			return contained
		}
	}
	return found
}

func (l *lineage) hasSibling(parent, child *proc.Process) bool {
	return slices.ContainsFunc(l.childrenOf(parent), func(other *proc.Process) bool {
		// A shim also adopts orphans, which are younger than its command.
		adopted := parent.IsShim() && !other.Stat().Started.Before(child.Stat().Started)
		return other != child && other.Kind() != proc.Logger && !adopted
	})
}

func mayLaunch(parent, child *proc.Process) bool {
	return parent.Kind() == proc.Ordinary && child.Stat().Started.Sub(parent.Stat().Started) < launchTime
}

// indexOf finds a PID in the line, or returns -1.
func (l *lineage) indexOf(pid int) int {
	return slices.IndexFunc(l.line, func(p *proc.Process) bool { return p.PID == pid })
}

// top is the place of the last wrapper, shim or launcher above the target, or 0 if it has none.
func (l *lineage) top() (at int) {
	for at+1 < len(l.line) && l.isLookedThrough(l.line[at+1], l.line[at]) {
		at++
	}
	return at
}

func (l *lineage) isLookedThrough(parent, child *proc.Process) bool {
	switch {
	case parent.PID == 1:
		return false
	case parent.Kind().Wraps(), parent.IsShim():
		return true
	}
	isWorker := parent.Name() == child.Name() && l.hasSibling(parent, child)
	return mayLaunch(parent, child) && !isWorker
}

// successor looks for a new child of line[at] that runs what the old one ran.
func (l *lineage) successor(at int, name string) func() string {
	parent, program := l.line[at], l.line[at-1].Name()
	before := l.childrenOf(parent)
	return func() string {
		for _, child := range proc.NewTable(l.Backend).ChildrenOf(parent) {
			isOld := slices.ContainsFunc(before, func(p *proc.Process) bool { return p.PID == child.PID })
			if !isOld && child.Name() == program {
				return cameBack(name, child.PID)
			}
		}
		return ""
	}
}
