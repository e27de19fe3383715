package pinned

import (
	"net/netip"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// Survey connects to the app and notes its listeners, against which its progress and its absence are measured.
func (t *Target) Survey() {
	members := t.Members()
	held, readable := t.network.Owners(members)
	if len(held) > 0 || !readable || !t.network.Sys.ListsUnixSockets() {
		t.connect()
	}
	t.listeners, t.watch.readable = t.network.Listening(members, held), readable
	if len(t.listeners) == 0 {
		return
	}
	if own := source.SocketOf(t.Main); own != "" {
		t.listeners = slices.DeleteFunc(t.listeners, func(s proc.Socket) bool { return s.Path == own })
	}
	if t.watch.namespace = proc.Network(t.Main.PID); t.watch.namespace != 0 {
		return
	}
	all, _ := t.network.Sockets(0, proc.Listeners|proc.UnixSockets, time.Time{})
	for _, s := range t.listeners {
		shared := slices.ContainsFunc(all, func(other proc.Socket) bool {
			return other.Listening && other.Port() == s.Port() && !slices.Contains(t.listeners, other)
		})
		if s.Path == "" && !shared && !slices.Contains(t.exclusive, s.Port()) {
			t.exclusive = append(t.exclusive, s.Port())
		}
	}
}

// Ports names the ports that the target listened on at its survey.
func (t *Target) Ports() []string { return source.Ports(t.listeners) }

// accepted returns the connections that came in through one of the target's listeners.
func (t *Target) accepted(all []proc.Socket) (in []proc.Socket) {
	for _, s := range all {
		if slices.ContainsFunc(t.listeners, s.Accepted) {
			in = append(in, s)
		}
	}
	return in
}

// farEnds returns the other ends of those connections that come from this host.
func farEnds(connections, all []proc.Socket) (ends []proc.Socket) {
	wanted := make(map[[2]netip.AddrPort]bool, len(connections))
	for _, s := range connections {
		wanted[[2]netip.AddrPort{s.Remote, s.Local}] = s.Path == ""
	}
	for _, s := range all {
		if s.ID != 0 && wanted[[2]netip.AddrPort{s.Local, s.Remote}] {
			ends = append(ends, s)
		}
	}
	return ends
}

// LocalClients returns, for each target, the PIDs on this host that are connected to it.
func LocalClients(n *source.Network, targets []*Target) map[*Target][]int {
	ends := map[*Target][]proc.Socket{}
	var ids []proc.SocketID
	for _, t := range targets {
		if len(t.exclusive) == 0 {
			continue
		}
		all, _ := n.Sockets(0, proc.Connections, time.Time{})
		ends[t] = farEnds(t.accepted(all), all)
		for _, s := range ends[t] {
			ids = append(ids, s.ID)
		}
	}
	clients, holders := map[*Target][]int{}, n.Sys.Holders(ids, false)
	for t, sockets := range ends {
		for _, s := range sockets {
			clients[t] = append(clients[t], holders[s.ID]...)
		}
		slices.Sort(clients[t])
		clients[t] = slices.Compact(clients[t])
	}
	return clients
}
