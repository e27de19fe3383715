package local

import (
	"context"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/procfs"
)

const (
	// settling is how long after its start a process is likely to exec, change its user or set its title.
	settling = 3 * time.Second
	// firstScreen is how many processes of a crowded host are read before the console gets its first rows.
	firstScreen = 400
)

// list is the console's listing, kept up to date by reading only what is new.
type list struct {
	version   uint64
	rows      []orchestrate.Row
	selection orchestrate.Selection

	// activity is the kernel's count of tasks and its last PID, as of the last listing of /proc.
	activity  string
	processes map[int]listed
	unsettled []int

	listeners []proc.Socket
	holders   map[proc.SocketID][]int
}

type listed struct {
	*proc.Process
	row orchestrate.Row
}

// List implements orchestrate.Host.
func (h *Host) List(_ context.Context, selection orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	h.listMu.Lock()
	defer h.listMu.Unlock()
	l := &h.list
	first := l.processes == nil
	changed, partial, err := l.readProcesses(h.sys)
	if err != nil {
		return orchestrate.Listing{}, err
	}
	if !partial && l.readListeners(h.sys) || changed || !reflect.DeepEqual(selection, l.selection) {
		rows, err := h.compose(selection)
		if err != nil {
			return orchestrate.Listing{}, err
		}
		if l.selection = selection; first || !slices.EqualFunc(rows, l.rows, sameRow) {
			l.version, l.rows = l.version+1, rows
		}
	}
	if l.version == since {
		return orchestrate.Listing{Version: since}, nil
	}
	return orchestrate.Listing{Version: l.version, Rows: slices.Clone(l.rows), Partial: partial}, nil
}

func sameRow(a, b orchestrate.Row) bool {
	return a.Ref == b.Ref && a.Parent == b.Parent && a.Name == b.Name && a.User == b.User && a.Command == b.Command &&
		a.InFile == b.InFile && a.Reports == b.Reports && slices.Equal(a.Ports, b.Ports)
}

// forget has a process read again at the next listing.
func (h *Host) forget(pid int) {
	h.listMu.Lock()
	defer h.listMu.Unlock()
	h.list.unsettled = append(h.list.unsettled, pid)
}

func (l *list) readProcesses(sys proc.Backend) (changed, partial bool, err error) {
	stale, first := l.unsettled, l.processes == nil
	if first {
		l.processes = map[int]listed{}
	}
	if activity := procfs.Activity(); activity == "" || activity != l.activity {
		pids, err := sys.PIDs()
		if err != nil {
			return false, false, err
		}
		l.activity = activity
		slices.Sort(pids)
		for pid := range l.processes {
			if _, alive := slices.BinarySearch(pids, pid); !alive {
				delete(l.processes, pid)
				changed = true
			}
		}
		for _, pid := range pids {
			// An orphan has a new parent.
			if known, ok := l.processes[pid]; !ok || changed && known.Stat().PPID > 0 && l.processes[known.Stat().PPID].Process == nil {
				stale = append(stale, pid)
			}
		}
	}
	l.unsettled = nil
	if partial = first && len(stale) > 2*firstScreen; partial {
		stale, l.unsettled = stale[:firstScreen], slices.Clone(stale[firstScreen:])
		// The lowest PIDs of a large host are all kernel threads, which have no row.
		for len(l.unsettled) > firstScreen && proc.Read(sys, stale[len(stale)-1]).Stat().Kernel {
			stale, l.unsettled = append(stale, l.unsettled[:firstScreen]...), l.unsettled[firstScreen:]
		}
	}
	slices.Sort(stale)
	stale = slices.Compact(stale)
	fresh := make([]listed, len(stale))
	proc.InParallel(len(stale), func(i int) {
		if fresh[i].Process = proc.Read(sys, stale[i]); fresh[i].Running() && !fresh[i].Stat().Kernel && stale[i] != os.Getpid() {
			fresh[i].row = rowOf(fresh[i].Process)
		}
	})
	for _, p := range fresh {
		old, known := l.processes[p.PID]
		changed = changed || !known || !sameRow(old.row, p.row) || old.Stat().PPID != p.Stat().PPID
		if l.processes[p.PID] = p; p.Running() && time.Since(p.Stat().Started) < settling {
			l.unsettled = append(l.unsettled, p.PID)
		}
	}
	return changed, partial, nil
}

// readListeners walks the host's descriptors only when there is a listener that it has not seen, or whose holders
// have gone.
func (l *list) readListeners(sys proc.Backend) (changed bool) {
	all, _ := sys.Sockets(0, proc.Listeners|proc.UnixSockets)
	all = slices.DeleteFunc(all, func(s proc.Socket) bool { return !s.Listening || s.Path == "" && !source.Serves(s) })
	holders := make(map[proc.SocketID][]int, len(all))
	var unknown []proc.SocketID
	for _, s := range all {
		pids, known := l.holders[s.ID]
		if holders[s.ID] = pids; !known || len(pids) > 0 && !slices.ContainsFunc(pids, func(pid int) bool { return l.processes[pid].Process != nil }) {
			unknown = append(unknown, s.ID)
		}
	}
	found := sys.Holders(unknown, true)
	for _, id := range unknown {
		holders[id] = found[id]
	}
	changed = len(unknown) > 0 || len(holders) != len(l.holders)
	l.listeners, l.holders = all, holders
	return changed
}

// compose makes the rows from what has been read.
func (h *Host) compose(selection orchestrate.Selection) ([]orchestrate.Row, error) {
	l := &h.list
	finder := h.finder()
	finder.Reuse(func(yield func(*proc.Process) bool) {
		for _, p := range l.processes {
			if !yield(p.Process) {
				return
			}
		}
	})
	shown, err := selected(finder, selection)
	if err != nil {
		return nil, err
	}
	sockets := map[int][]proc.Socket{}
	for _, s := range l.listeners {
		for _, pid := range l.holders[s.ID] {
			sockets[pid] = append(sockets[pid], s)
		}
	}
	services, running := finder.Services(), map[*config.Service]bool{}
	for _, service := range services {
		running[service] = true
	}
	rows := make([]orchestrate.Row, 0, len(l.processes))
	for _, pid := range slices.Sorted(maps.Keys(l.processes)) {
		p := l.processes[pid]
		row := p.row
		if row.PID == 0 || !shown(p.Process) || isLink(finder.Table, p.Process) {
			continue
		}
		row.Protected, row.Ports = finder.Protected(p.Process), source.Ports(sockets[pid])
		row.Reports = slices.ContainsFunc(sockets[pid], func(s proc.Socket) bool { return s.Path != "" }) && source.SocketOf(p.Process) != ""
		if service := services[pid]; service != nil {
			row.Name, row.InFile = service.Name, true
		}
		// A server under a wrapper stands for itself, and so does a service under another program.
		if parent := l.processes[p.Stat().PPID]; parent.row.PID != 0 && finder.Protected(parent.Process) == "" && !row.InFile && shown(parent.Process) {
			if kind := parent.Kind(); !kind.Hosts() && (!row.IsService() || !kind.Wraps() && parent.Program() == p.Program() && !row.Reports) {
				row.Parent = parent.PID
			}
		}
		rows = append(rows, row)
	}
	if h.file != nil {
		for _, service := range h.file.Services {
			if !running[service] && (selection.Empty() || selection.Stack || slices.Contains(selection.Words, service.Name)) {
				rows = append(rows, rowOfFound(find.Found{Service: service}))
			}
		}
	}
	return rows, nil
}

// isLink reports whether a process is part of an ssh link of this softstop. All else that it starts has a session of
// its own.
func isLink(table *proc.Table, p *proc.Process) bool {
	self := table.Own()[0]
	return p.Session() == self.Session() && slices.Contains(table.Ancestors(p), self)
}

// selected returns the test for the processes that a selection shows: its targets, with what runs under them.
func selected(finder *find.Finder, selection orchestrate.Selection) (func(*proc.Process) bool, error) {
	if selection.Empty() {
		if selection.User == "" {
			return func(*proc.Process) bool { return true }, nil
		}
		uid, err := proc.LookupUID(selection.User)
		return func(p *proc.Process) bool { return p.UID() == uid }, err
	}
	choices, err := finder.Choose(selection)
	if err != nil && !fault.IsNoMatch(err) {
		return nil, err
	}
	shown := map[int]bool{}
	for _, found := range finder.Targets(choices) {
		if found.Main != nil {
			for _, p := range descendants(finder.Table, found.Main) {
				shown[p.PID] = true
			}
		}
	}
	return func(p *proc.Process) bool { return shown[p.PID] }, nil
}
