package listing

import (
	"cmp"
	"slices"

	"softstop.example/softstop/proc"
)

// Ports names the ports among some listeners, the busiest first.
func Ports(listeners []proc.Socket, calls []proc.Call) []string {
	clients := map[proc.SocketID]int{}
	for _, call := range calls {
		clients[call.Listener.ID]++
	}
	return portsByUse(listeners, clients)
}

// portsByUse puts the port with the most clients first. Among equals, one for control goes after one for clients.
func portsByUse(listeners []proc.Socket, clients map[proc.SocketID]int) []string {
	byPort := map[proc.Port]int{}
	for _, s := range listeners {
		byPort[s.Port()] += clients[s.ID]
	}
	listeners = slices.SortedFunc(slices.Values(listeners), func(a, b proc.Socket) int {
		return cmp.Or(byPort[b.Port()]-byPort[a.Port()], obscurity(a)-obscurity(b), a.Port().Number-b.Port().Number)
	})
	return proc.PortNames(listeners)
}

func obscurity(listener proc.Socket) int {
	switch {
	case listener.UDP:
		return 3
	case listener.Backlog == 1: // as Tomcat's shutdown port has
		return 2
	case listener.Local.Addr().IsLoopback():
		return 1
	}
	return 0
}
