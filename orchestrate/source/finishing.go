package source

import (
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// A sign of finishing earns half of the stage's time, within these bounds.
const (
	leastEarned = 2 * time.Second
	mostEarned  = 5 * time.Second
)

// reading is one look at a tree after TERM.
type reading struct {
	at time.Time
	// workers counts the processes, or their threads.
	workers int
	proc.Writes
}

// finishing tells a program that is still finishing its work after TERM from one that is stuck.
type finishing struct {
	last reading
	// fewest is the least that two readings in a row have counted, which a loop around sleep never lowers.
	fewest int
	// unlogged is the most that has been written to anything but a log.
	unlogged int64
	// wrote is the latest reading that has shown a write.
	wrote time.Time
	// sign is the latest sign of finishing, and signed its time.
	sign   string
	signed time.Time
}

// readTree allows for a JVM, or an app that reports, whose threads end and whose sockets are written to even when it
// is stuck. Of those only the processes, the open files and a JVM's hooks are evidence.
func readTree(main *proc.Process, members []*proc.Process, reports bool) reading {
	r := reading{at: time.Now(), workers: len(members)}
	switch {
	case main.IsJava():
		hooks := main.WrittenByHooks()
		r.Writes = proc.WritesOf(members)
		r.Bytes, r.EventFD = hooks, false
	case reports:
		r.Writes = proc.WritesOf(members)
		r.Bytes = 0
	default:
		r.Writes = proc.WritesOf(members)
		for _, p := range members {
			r.workers += max(0, procfs.Threads(p.PID)-1)
		}
	}
	return r
}

func (f *finishing) add(r reading) {
	defer func() { f.last, f.unlogged = r, max(f.unlogged, r.Bytes-r.Logged) }()
	if f.last.at.IsZero() {
		f.fewest, f.unlogged = r.workers, r.Bytes-r.Logged
		return
	}
	if workers := max(r.workers, f.last.workers); workers < f.fewest {
		f.fewest, f.sign, f.signed = workers, "is still ending its jobs", r.at
	}
	if !f.showsWrite(r) {
		return
	}
	if r.at.Sub(f.wrote) <= mostEarned {
		f.sign, f.signed = "is still writing", r.at
	}
	f.wrote = r.at
}

func (f *finishing) showsWrite(r reading) bool {
	calls := r.Calls - f.last.Calls
	if calls > 0 && r.Modified > f.last.Modified {
		return true
	}
	// A file that is opened for each write shows only in the counters, and so does a runtime that wakes itself.
	bytes := r.Bytes - r.Logged - f.unlogged
	fitsEventFD := r.EventFD && bytes%8 == 0 && bytes <= 8*calls
	wakeUps := bytes <= calls || fitsEventFD
	return calls > 0 && !wakeUps
}

// earned returns the deadline that the signs have earned, and why. What happens in the first half of a stage is only the
// answer to its signal, such as idle workers leaving.
func (f *finishing) earned(began time.Time, timeout time.Duration) (until time.Time, why string) {
	if f.signed.Before(began.Add(timeout / 2)) {
		return time.Time{}, ""
	}
	return f.signed.Add(min(max(timeout/2, leastEarned), mostEarned)), f.sign
}
