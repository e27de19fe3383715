package proc

import (
	"net/netip"
	"slices"
)

// Call is a connection that has come in through a listener.
type Call struct {
	Listener Socket
	// From is the client's own socket if that is among those given, and otherwise 0.
	From SocketID
}

// Calls finds the connections to some listeners among all the sockets of their network namespace.
func Calls(listeners, all []Socket) (calls []Call) {
	type address struct {
		path string
		port uint16
	}
	at := map[address][]Socket{}
	for _, s := range listeners {
		key := address{s.Path, s.Local.Port()}
		at[key] = append(at[key], s)
	}
	byFarEnd := map[[2]netip.AddrPort]int{}
	for _, s := range all {
		candidates := at[address{s.Path, s.Local.Port()}]
		i := slices.IndexFunc(candidates, s.Accepted)
		if i < 0 {
			continue
		}
		if s.Path == "" {
			byFarEnd[[2]netip.AddrPort{s.Remote, s.Local}] = len(calls)
		}
		calls = append(calls, Call{candidates[i], s.Peer})
	}
	for _, s := range all {
		if i, found := byFarEnd[[2]netip.AddrPort{s.Local, s.Remote}]; found {
			calls[i].From = s.ID
		}
	}
	return calls
}

// Callers finds a process for the client's end of each call that comes from this host. It walks the host's descriptors.
func Callers(sys Backend, calls []Call) map[SocketID][]int {
	var ends []SocketID
	for _, call := range calls {
		if call.From != 0 {
			ends = append(ends, call.From)
		}
	}
	return sys.Holders(ends, false)
}
