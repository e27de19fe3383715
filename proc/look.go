package proc

import (
	"slices"
	"sync"
	"time"
)

var shared struct {
	sync.Mutex
	table *Table
}

// Look calls ask with a table that was begun after this call. Callers that come while one table is in use share the
// next, so that a hundred starts do not make a hundred scans.
func Look(ask func(*Table)) {
	asked := time.Now()
	shared.Lock()
	defer shared.Unlock()
	if shared.table == nil || !shared.table.began.After(asked) {
		shared.table = NewTable(Default())
	}
	ask(shared.table)
}

// TableUnder begins a look in which names, patterns and ports match only a process and its descendants. Its cost does
// not grow with the host.
func TableUnder(sys Backend, pid int) *Table { return NewTable(subtree{sys, pid}) }

type subtree struct {
	Backend
	root int
}

func (s subtree) PIDs() ([]int, error) {
	pids, childrenOf := []int{s.root}, s.Children()
	for i := 0; i < len(pids); i++ {
		pids = append(pids, childrenOf(pids[i])...)
	}
	return pids, nil
}

func (s subtree) Holders(sockets []SocketID, _ bool) map[SocketID][]int {
	holders := map[SocketID][]int{}
	pids, _ := s.PIDs()
	for _, pid := range pids {
		open, _ := s.SocketsOf(pid)
		for _, id := range sockets {
			if slices.Contains(open, id) {
				holders[id] = append(holders[id], pid)
			}
		}
	}
	return holders
}
