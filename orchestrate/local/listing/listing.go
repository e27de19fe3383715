// Package listing is the console's list of this machine's processes, and says which of them are services.
package listing

import (
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

const (
	// settling is how long after its start a process is likely to exec, change its user or set its title.
	settling = 3 * time.Second
	// MaxCommand is how much of a command line a row carries.
	MaxCommand = 4096
)

// List is kept up to date by reading only what is new. It is safe for concurrent use.
type List struct {
	sys      proc.Backend
	file     *config.File
	profiles *profile.Set

	mu        sync.Mutex
	version   uint64
	rows      []orchestrate.Row
	selection orchestrate.Selection
	// partial marks the rows of a glance.
	partial bool

	// taskCounts is the kernel's count of tasks and its last PID, as of the last listing of /proc.
	taskCounts string
	processes  map[int]*entry
	unsettled  []int
	sockets    sockets
}

// entry is what has been read of a process. Its row has no PID unless the process is listed.
type entry struct {
	*proc.Process
	row orchestrate.Row
	// known marks a JVM or a program with a profile, and client one that has kept a connection to a service here.
	known, client bool
	// supervised is nil until it has been asked.
	supervised *bool
}

// New returns a list that has read nothing yet. file may be nil.
func New(sys proc.Backend, file *config.File, profiles *profile.Set) *List {
	return &List{sys: sys, file: file, profiles: profiles, processes: map[int]*entry{}}
}

// RowOf describes a process by itself.
func RowOf(p *proc.Process) orchestrate.Row {
	command := p.Command()
	return orchestrate.Row{
		Ref:     orchestrate.Ref{PID: p.PID, Stamp: find.Stamp(p)},
		Name:    p.Name(),
		User:    p.User(),
		Command: command[:min(len(command), MaxCommand)],
		Started: p.Stat().Started,
	}
}

// Read returns the rows of a selection, unless they are still those of version since.
func (l *List) Read(selection orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	newProcesses, err := l.readProcesses()
	if err != nil {
		return orchestrate.Listing{}, err
	}
	newSockets := l.readSockets(l.sys.Holders)
	if newProcesses || newSockets || !reflect.DeepEqual(selection, l.selection) {
		rows, err := l.compose(selection)
		if err != nil {
			return orchestrate.Listing{}, err
		}
		l.selection = selection
		if l.version == 0 || l.partial || !slices.EqualFunc(rows, l.rows, sameRow) {
			l.version, l.rows, l.partial = l.version+1, rows, false
		}
	}
	if l.version == since {
		return orchestrate.Listing{Version: since}, nil
	}
	return orchestrate.Listing{Version: l.version, Rows: slices.Clone(l.rows)}, nil
}

func sameRow(a, b orchestrate.Row) bool {
	sameProcess := a.Ref == b.Ref && a.Unknown == b.Unknown && a.Parent == b.Parent && a.Name == b.Name && a.User == b.User && a.Command == b.Command
	return sameProcess && a.InFile == b.InFile && a.Reports == b.Reports && a.Worker == b.Worker && slices.Equal(a.Ports, b.Ports)
}

// Row returns the row that the last listing had for a process.
func (l *List) Row(ref orchestrate.Ref) (orchestrate.Row, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	row := l.rowOf(ref.PID)
	return row, row.PID != 0 && row.Stamp == ref.Stamp
}

// rowOf relies on the order of the rows: by PID, and then the services that are not running.
func (l *List) rowOf(pid int) orchestrate.Row {
	at, found := slices.BinarySearchFunc(l.rows, pid, func(row orchestrate.Row, pid int) int {
		if row.PID == 0 {
			return 1
		}
		return row.PID - pid
	})
	if !found {
		return orchestrate.Row{}
	}
	return l.rows[at]
}

// Forget has a process read again at the next listing.
func (l *List) Forget(pid int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.processes[pid] != nil {
		l.unsettled = append(l.unsettled, pid)
	}
}

func (l *List) readProcesses() (changed bool, err error) {
	stale := l.unsettled
	if taskCounts := procfs.TaskCounts(); taskCounts == "" || taskCounts != l.taskCounts {
		pids, err := l.sys.PIDs()
		if err != nil {
			return false, err
		}
		l.taskCounts = taskCounts
		slices.Sort(pids)
		changed = l.dropAllBut(pids)
		stale = append(stale, slices.DeleteFunc(pids, l.isCurrent)...)
	}
	slices.Sort(stale)
	stale = slices.Compact(stale)
	fresh := make([]*entry, len(stale))
	proc.InParallel(len(stale), func(i int) { fresh[i] = l.read(stale[i]) })
	l.unsettled = nil
	for _, e := range fresh {
		old := l.processes[e.PID]
		changed = changed || old == nil || !sameRow(old.row, e.row) || old.Stat().PPID != e.Stat().PPID
		e.client = old != nil && old.client && e.Continues(old.Process)
		l.processes[e.PID] = e
		if e.Running() && time.Since(e.Stat().Started) < settling {
			l.unsettled = append(l.unsettled, e.PID)
		}
	}
	return changed, nil
}

func (l *List) dropAllBut(sorted []int) (dropped bool) {
	for pid := range l.processes {
		if _, alive := slices.BinarySearch(sorted, pid); !alive {
			delete(l.processes, pid)
			dropped = true
		}
	}
	return dropped
}

// isCurrent is false for a new process, and for an orphan, which has a new parent.
func (l *List) isCurrent(pid int) bool {
	e := l.processes[pid]
	return e != nil && (e.Stat().PPID <= 0 || l.processes[e.Stat().PPID] != nil)
}

func (l *List) read(pid int) *entry {
	e := &entry{Process: proc.Read(l.sys, pid)}
	if e.Running() && !e.Stat().Kernel && pid != os.Getpid() {
		e.row = RowOf(e.Process)
		e.known = e.IsJava() || l.profiles.RecogniseByName(e.Process) != nil
	}
	return e
}

// parent is nil unless the parent is listed.
func (l *List) parent(e *entry) *entry {
	if parent := l.processes[e.Stat().PPID]; parent != nil && parent.row.PID != 0 {
		return parent
	}
	return nil
}
