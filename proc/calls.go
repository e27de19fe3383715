package proc

import "net/netip"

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
	ends := make(map[[2]netip.AddrPort]SocketID, len(all))
	for _, s := range all {
		if s.Path == "" {
			ends[[2]netip.AddrPort{s.Local, s.Remote}] = s.ID
		}
	}
	for _, s := range all {
		for _, listener := range at[address{s.Path, s.Local.Port()}] {
			if s.Accepted(listener) {
				calls = append(calls, Call{listener, ends[[2]netip.AddrPort{s.Remote, s.Local}]})
				break
			}
		}
	}
	return calls
}
