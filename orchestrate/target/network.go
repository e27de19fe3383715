package target

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/proc"
)

// Network reads the socket tables once for all the targets that ask at about the same time.
type Network struct {
	sys    proc.Backend
	mu     sync.Mutex
	tables map[tableKey]socketTable
}

type tableKey struct {
	namespace int
	which     proc.SocketSet
}

type socketTable struct {
	read    time.Time
	sockets []proc.Socket
	err     error
}

// NewNetwork returns a network that has read nothing yet.
func NewNetwork(sys proc.Backend) *Network {
	return &Network{sys: sys, tables: map[tableKey]socketTable{}}
}

// sockets returns a table whose reading began at since or later.
func (n *Network) sockets(namespace int, which proc.SocketSet, since time.Time) ([]proc.Socket, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := tableKey{namespace, which}
	table, ok := n.tables[key]
	if !ok || table.read.Before(since) {
		table = socketTable{read: time.Now()}
		table.sockets, table.err = n.sys.Sockets(namespace, which)
		n.tables[key] = table
	}
	return table.sockets, table.err
}

// held maps each socket of these processes to the last of them that has it open.
func (n *Network) held(processes []*proc.Process) (held map[proc.SocketID]*proc.Process, readable bool) {
	readable = true
	for _, p := range processes {
		ids, err := n.sys.Held(p.PID)
		readable = readable && (err == nil || !p.Again().Running())
		for _, id := range ids {
			if held == nil {
				held = map[proc.SocketID]*proc.Process{}
			}
			held[id] = p
		}
	}
	return held, readable
}

// Listeners returns the sockets on which these processes, which share a network namespace, take work.
func (n *Network) Listeners(processes []*proc.Process) (own []proc.Socket, readable bool) {
	held, readable := n.held(processes)
	return n.listening(processes, held), readable
}

func (n *Network) listening(processes []*proc.Process, held map[proc.SocketID]*proc.Process) (own []proc.Socket) {
	if len(held) == 0 {
		return nil
	}
	all, _ := n.sockets(proc.Network(processes[0].PID), proc.Listeners|proc.UnixSockets, time.Time{})
	for _, s := range all {
		if held[s.ID] != nil && Serves(s) {
			own = append(own, s)
		}
	}
	return own
}

// Serves leaves out the listeners that are not for clients: a resolver's UDP socket, the report socket and a JVM's
// attach socket.
func Serves(s proc.Socket) bool {
	const firstEphemeralPort = 32768
	return s.Listening && (!s.UDP || s.Local.Port() < firstEphemeralPort) &&
		!strings.HasPrefix(s.Path, "/tmp/softstop-") && !strings.HasPrefix(s.Path, "/tmp/.java_pid")
}

// Survey connects to the app and notes its listeners, against which its progress and its absence are measured.
func (t *Target) Survey() {
	members := t.Members()
	held, readable := t.network.held(members)
	if len(held) > 0 || !readable || !t.network.sys.ListsUnixSockets() {
		t.connect()
	}
	t.listeners, t.watch.readable = t.network.listening(members, held), readable
	if len(t.listeners) == 0 {
		return
	}
	if own := SocketOf(t.Main); own != "" {
		t.listeners = slices.DeleteFunc(t.listeners, func(s proc.Socket) bool { return s.Path == own })
	}
	if t.watch.namespace = proc.Network(t.Main.PID); t.watch.namespace != 0 {
		return
	}
	all, _ := t.network.sockets(0, proc.Listeners|proc.UnixSockets, time.Time{})
	for _, s := range t.listeners {
		shared := slices.ContainsFunc(all, func(other proc.Socket) bool {
			return other.Listening && other.Port() == s.Port() && !slices.Contains(t.listeners, other)
		})
		if s.Path == "" && !shared && !slices.Contains(t.exclusive, s.Port()) {
			t.exclusive = append(t.exclusive, s.Port())
		}
	}
}

// Ports names the ports among some listeners, once each and in order.
func Ports(listeners []proc.Socket) (names []string) {
	listeners = slices.SortedFunc(slices.Values(listeners), func(a, b proc.Socket) int { return a.Port().Number - b.Port().Number })
	for _, s := range listeners {
		if s.Path == "" && !slices.Contains(names, s.Name()) {
			names = append(names, s.Name())
		}
	}
	return names
}

// Ports names the ports that the target listened on at its survey.
func (t *Target) Ports() []string { return Ports(t.listeners) }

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
func (n *Network) LocalClients(targets []*Target) map[*Target][]int {
	ends := map[*Target][]proc.Socket{}
	var ids []proc.SocketID
	for _, t := range targets {
		if len(t.exclusive) == 0 {
			continue
		}
		all, _ := n.sockets(0, proc.Connections, time.Time{})
		ends[t] = farEnds(t.accepted(all), all)
		for _, s := range ends[t] {
			ids = append(ids, s.ID)
		}
	}
	clients, holders := map[*Target][]int{}, n.sys.Holders(ids, false)
	for t, sockets := range ends {
		for _, s := range sockets {
			clients[t] = append(clients[t], holders[s.ID]...)
		}
		slices.Sort(clients[t])
		clients[t] = slices.Compact(clients[t])
	}
	return clients
}
