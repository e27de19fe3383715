package listing

import (
	"maps"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// sockets is what the list knows of who listens and who calls.
type sockets struct {
	listeners []proc.Socket
	// holders has the processes that hold each listener.
	holders map[proc.SocketID][]int
	// clients counts the connections that each listener has been seen with.
	clients map[proc.SocketID]int
	// calls has the near ends of the connections to those listeners, and whether their process has been looked for.
	calls    map[proc.SocketID]bool
	nextLook time.Time
}

// readSockets walks the host's descriptors only for a listener that is new or has lost its holders, and for a
// connection that has lasted from one look to the next.
func (l *List) readSockets(findHolders func([]proc.SocketID, bool) map[proc.SocketID][]int) (changed bool) {
	listeners, _ := l.sys.Sockets(0, proc.Listeners|proc.UnixSockets)
	listeners = slices.DeleteFunc(listeners, func(s proc.Socket) bool { return !s.Listening || s.Path == "" && !source.Serves(s) })
	holders := make(map[proc.SocketID][]int, len(listeners))
	var unheld []proc.SocketID
	for _, s := range listeners {
		pids, known := l.sockets.holders[s.ID]
		holders[s.ID] = pids
		if !known || l.allGone(pids) {
			unheld = append(unheld, s.ID)
		}
	}
	changed = len(unheld) > 0 || len(holders) != len(l.sockets.holders)
	ranking := portsByUse(l.sockets.listeners, l.sockets.clients)
	l.sockets.listeners, l.sockets.holders = listeners, holders
	steady := l.readConnections()
	changed = changed || !slices.Equal(ranking, portsByUse(listeners, l.sockets.clients))

	found := findHolders(slices.Concat(unheld, steady), len(unheld) > 0)
	for _, id := range unheld {
		holders[id] = found[id]
	}
	for _, id := range steady {
		for _, pid := range found[id] {
			if e := l.processes[pid]; e != nil && !e.client {
				e.client, changed = true, true
			}
		}
	}
	return changed
}

func (l *List) allGone(pids []int) bool {
	return len(pids) > 0 && !slices.ContainsFunc(pids, func(pid int) bool { return l.processes[pid] != nil })
}

// readConnections returns the near ends that have become steady. At the first look all are taken to be.
func (l *List) readConnections() (steady []proc.SocketID) {
	s, began := &l.sockets, time.Now()
	if began.Before(s.nextLook) {
		return nil
	}
	all, _ := l.sys.Sockets(0, proc.Connections|proc.UnixSockets|proc.UnixPeers)
	// A host with very many connections is looked at less often.
	s.nextLook = began.Add(max(2*time.Second, 200*time.Since(began)))

	first := s.calls == nil
	calls, clients := map[proc.SocketID]bool{}, map[proc.SocketID]int{}
	for _, call := range proc.Calls(s.listeners, all) {
		clients[call.Listener.ID]++
		if !isLocalClient(call) {
			continue
		}
		looked, lasted := s.calls[call.From]
		calls[call.From] = lasted || first
		if !looked && calls[call.From] {
			steady = append(steady, call.From)
		}
	}
	maps.DeleteFunc(s.clients, func(id proc.SocketID, _ int) bool {
		_, open := s.holders[id]
		return !open
	})
	for id, before := range s.clients {
		clients[id] += before
	}
	s.calls, s.clients = calls, clients
	return steady
}

// isSystemSocket reports whether nearly every process calls a listener, as they do the journal's and the bus's.
func isSystemSocket(listener proc.Socket) bool {
	for _, prefix := range []string{"@", "/run/systemd/", "/run/dbus/", "/var/run/dbus/", "/run/user/", "/dev/", "/tmp/.X11", "/tmp/tmux-", "/var/lib/sss/"} {
		if strings.HasPrefix(listener.Path, prefix) {
			return true
		}
	}
	return false
}
