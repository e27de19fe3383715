package listing

import (
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// Connection is a live connection between two rows of the last listing, neither of which is a part of another.
type Connection struct{ Client, Server orchestrate.Row }

// Connections finds who is connected to whom now, each pair once. It walks the host's descriptors.
func (l *List) Connections() (connections []Connection) {
	all, _ := l.sys.Sockets(0, proc.Connections|proc.UnixSockets|proc.UnixPeers)
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := slices.DeleteFunc(proc.Calls(l.sockets.listeners, all), func(call proc.Call) bool { return !isLocalClient(call) })
	callers := proc.Callers(l.sys, calls)
	seen := map[[2]int]bool{}
	for _, call := range calls {
		client, server := l.top(callers[call.From]), l.top(l.sockets.holders[call.Listener.ID])
		pair := [2]int{client.PID, server.PID}
		if client.PID != 0 && server.PID != 0 && client.PID != server.PID && !seen[pair] {
			seen[pair] = true
			connections = append(connections, Connection{client, server})
		}
	}
	return connections
}

// isLocalClient reports whether a call comes from this host and asks for a service.
func isLocalClient(call proc.Call) bool {
	return call.From != 0 && source.Serves(call.Listener) && !isSystemSocket(call.Listener)
}

// top returns the row that the holders of a socket are a part of. init holds the sockets that it activates.
func (l *List) top(holders []int) (row orchestrate.Row) {
	for _, pid := range holders {
		if holder := l.rowOf(pid); holder.PID != 0 && holder.Protected == "" {
			row = holder
		}
	}
	// The count guards against a loop, which PIDs that are reused between two readings can make.
	for steps := 0; row.Parent != 0 && steps < len(l.rows); steps++ {
		if row.IsService() && !l.rowOf(row.Parent).IsService() {
			break
		}
		row = l.rowOf(row.Parent)
	}
	return row
}
