package listing

import (
	"maps"
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// crowded is how many processes make a first listing slow enough to be worth a glance before it.
const crowded = 800

// Glance returns the first listing of a crowded host. It reads only the processes that have a socket open, as nearly
// every service has. glanced is false where Read is to be used.
func (l *List) Glance(selection orchestrate.Selection) (listing orchestrate.Listing, glanced bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.version != 0 || !selection.Empty() {
		return listing, false
	}
	pids, err := l.sys.PIDs()
	if err != nil || len(pids) < crowded {
		return listing, false
	}
	entries, open := make([]*entry, len(pids)), make([][]proc.SocketID, len(pids))
	proc.InParallel(len(pids), func(i int) {
		const standardThree = 3
		if procfs.OpenFiles(pids[i]) != standardThree {
			open[i], _ = l.sys.SocketsOf(pids[i])
		}
		if len(open[i]) > 0 {
			entries[i] = l.read(pids[i])
		}
	})
	holders := map[proc.SocketID][]int{}
	for i, e := range entries {
		l.addWithAncestors(e)
		for _, id := range open[i] {
			holders[id] = append(holders[id], pids[i])
		}
	}
	l.readSockets(func([]proc.SocketID, bool) map[proc.SocketID][]int { return holders })
	rows, err := l.compose(selection)
	// The next listing looks among all processes for the listeners that none of these has.
	maps.DeleteFunc(l.sockets.holders, func(_ proc.SocketID, pids []int) bool { return len(pids) == 0 })
	l.unsettled = slices.Collect(maps.Keys(l.processes))
	if err != nil {
		return listing, false
	}
	l.version, l.selection, l.partial = 1, selection, true
	l.rows = slices.DeleteFunc(rows, func(row orchestrate.Row) bool { return !row.IsService() && row.Parent == 0 })
	return orchestrate.Listing{Version: l.version, Rows: slices.Clone(l.rows), Partial: true}, true
}

func (l *List) addWithAncestors(e *entry) {
	for e != nil {
		l.processes[e.PID] = e
		parent := e.Stat().PPID
		if parent <= 0 || l.processes[parent] != nil {
			return
		}
		e = l.read(parent)
	}
}
