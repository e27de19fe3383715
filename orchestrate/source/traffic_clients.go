package source

import (
	"net/netip"
	"slices"
	"time"

	"softstop.example/softstop/proc"
)

func (t *Traffic) lookUpNames(ends []proc.Socket) {
	holders, tried := t.network.tryHolders(ends)
	if !tried {
		return
	}
	t.names, t.named = map[netip.AddrPort]string{}, time.Now()
	for _, s := range ends {
		if pids := holders[s.ID]; len(pids) > 0 {
			t.names[s.Local] = proc.Read(t.network.Sys, pids[0]).String()
		}
	}
}

// nameClients names a few clients: a local one by its process, and others by their address.
func (t *Traffic) nameClients(open, all []proc.Socket) (names []string) {
	const most = 4
	open = open[:min(len(open), 64)]
	unnamed := slices.ContainsFunc(open, func(s proc.Socket) bool { return s.Path == "" && t.names[s.Remote] == "" })
	if unnamed && time.Since(t.named) > 2*time.Second {
		t.lookUpNames(farEnds(open, all))
	}
	for _, s := range open {
		switch {
		case s.Path != "":
			names = append(names, s.Path)
		case t.names[s.Remote] != "":
			names = append(names, t.names[s.Remote])
		default:
			names = append(names, s.Remote.Addr().String())
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		names = append(names[:most], "others")
	}
	return names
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
func (n *Network) LocalClients(targets []*Traffic) map[*Traffic][]int {
	var listeners []proc.Socket
	owners, which := map[proc.SocketID]*Traffic{}, proc.Connections
	for _, t := range targets {
		for _, l := range t.listeners {
			if t.namespace != 0 || l.UDP {
				continue
			}
			listeners, owners[l.ID] = append(listeners, l), t
			if l.Path != "" {
				which |= proc.UnixSockets | proc.UnixPeers
			}
		}
	}
	if len(listeners) == 0 {
		return nil
	}
	all, _ := n.Sockets(0, which, time.Time{})
	calls := slices.DeleteFunc(proc.Calls(listeners, all), func(call proc.Call) bool { return call.From == 0 })
	clients, holders := map[*Traffic][]int{}, proc.Callers(n.Sys, calls)
	for _, call := range calls {
		t := owners[call.Listener.ID]
		clients[t] = append(clients[t], holders[call.From]...)
	}
	for t, pids := range clients {
		slices.Sort(pids)
		clients[t] = slices.Compact(pids)
	}
	return clients
}
