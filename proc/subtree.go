package proc

import (
	"slices"
)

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
