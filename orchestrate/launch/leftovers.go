package launch

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
)

// handOver is how long after a command's exit its service may appear, as the child of a supervisor for one.
const handOver = 500 * time.Millisecond

// owners maps the PIDs that this softstop's starts have launched or found to their waits.
var owners sync.Map

// orphaned deals with a command that has exited while the selectors find nothing. It may have left a daemon that has
// yet to listen or to write its pidfile.
func (w *wait) orphaned() error {
	if w.exitedAt.IsZero() {
		w.exitedAt = time.Now()
	}
	switch {
	case w.supervised:
		return nil
	case !w.launched:
		return errEnded
	case time.Since(w.exitedAt) < handOver:
		return nil
	}
	var hasLeftovers bool
	proc.WithFreshTable(func(table *proc.Table) { hasLeftovers = w.hasLeftovers(table) })
	switch {
	case !hasLeftovers && w.findErr == nil:
		return fmt.Errorf("%w, and left nothing that its selectors (%s) find", errEnded, w.Selector)
	case !hasLeftovers:
		return w.findErr
	case w.unready != nil && !w.readyAt.IsZero() && time.Since(w.readyAt) >= findPatience:
		return fmt.Errorf("it is ready, but %w", w.obstacle())
	}
	return nil
}

// hasLeftovers reports whether the command may have left something behind. Servers wipe their environment and supervisors
// pass none on, so until the service has been seen, whatever was born in the command's time and is not known to be
// another's counts as well.
func (w *wait) hasLeftovers(table *proc.Table) bool {
	found, _ := table.Scan(func(p *proc.Process) bool {
		if w.predatesOrigin(p) || !p.Running() || table.Protected(p) != "" {
			return false
		}
		if mark, marked := identity.Carried(p); marked && w.repeat == nil {
			return mark.Origin == w.origin.PID
		}
		inItsTime := p.Stat().Started.Before(w.exitedAt.Add(handOver))
		return w.foundAt.IsZero() && inItsTime && !w.isAnothers(table, p)
	})
	return len(found) > 0
}

// isAnothers reports whether a process comes from another start of this softstop, or is one of its own commands.
func (w *wait) isAnothers(table *proc.Table, p *proc.Process) bool {
	anothers := func(pid int) bool {
		owner, known := owners.Load(pid)
		otherStart, softstop := known && owner != w, pid == os.Getpid() && pid != 1
		return otherStart || softstop
	}
	line := append(table.Ancestors(p), p)
	return anothers(p.Session()) || slices.ContainsFunc(line, func(up *proc.Process) bool { return anothers(up.PID) })
}
