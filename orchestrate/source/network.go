package source

import (
	"slices"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/proc"
)

// Network reads the socket tables once for all the targets that ask at about the same time.
type Network struct {
	Sys    proc.Backend
	mu     sync.Mutex
	tables map[tableKey]socketTable
	// walking is locked during a walk over the host's descriptors, and for a rest after it.
	walking sync.Mutex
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
	return &Network{Sys: sys, tables: map[tableKey]socketTable{}}
}

// Sockets returns a table whose reading began at since or later.
func (n *Network) Sockets(namespace int, which proc.SocketSet, since time.Time) ([]proc.Socket, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := tableKey{namespace, which}
	table, ok := n.tables[key]
	if !ok || table.read.Before(since) {
		table = socketTable{read: time.Now()}
		table.sockets, table.err = n.Sys.Sockets(namespace, which)
		n.tables[key] = table
	}
	return table.sockets, table.err
}

// tryHolders finds a process for each socket, unless another target is doing so or has just done. That takes a walk
// over every descriptor of the host, so a crowd's targets take turns and leave most of a core to the rest.
func (n *Network) tryHolders(sockets []proc.Socket) (holders map[proc.SocketID][]int, tried bool) {
	if !n.walking.TryLock() {
		return nil, false
	}
	ids := make([]proc.SocketID, len(sockets))
	for i, s := range sockets {
		ids[i] = s.ID
	}
	began := time.Now()
	holders = n.Sys.Holders(ids, false)
	time.AfterFunc(2*time.Since(began), n.walking.Unlock)
	return holders, true
}

// Owners maps each socket of these processes to the last of them that has it open.
func (n *Network) Owners(processes []*proc.Process) (owners map[proc.SocketID]*proc.Process, readable bool) {
	readable = true
	for _, p := range processes {
		ids, err := n.Sys.SocketsOf(p.PID)
		readable = readable && (err == nil || !p.Again().Running())
		for _, id := range ids {
			if owners == nil {
				owners = map[proc.SocketID]*proc.Process{}
			}
			owners[id] = p
		}
	}
	return owners, readable
}

// Listeners returns the sockets on which these processes, which share a network namespace, take work.
func (n *Network) Listeners(processes []*proc.Process) (own []proc.Socket, readable bool) {
	owners, readable := n.Owners(processes)
	return n.Listening(processes, owners), readable
}

// Listening is Listeners for processes whose sockets have been read.
func (n *Network) Listening(processes []*proc.Process, owners map[proc.SocketID]*proc.Process) (own []proc.Socket) {
	if len(owners) == 0 {
		return nil
	}
	all, _ := n.Sockets(proc.NetNamespace(processes[0].PID), proc.Listeners|proc.UnixSockets, time.Time{})
	for _, s := range all {
		if owners[s.ID] != nil && Serves(s) {
			own = append(own, s)
		}
	}
	return own
}

// Serves leaves out the listeners that are not for clients: a resolver's UDP socket, the report socket and a JVM's
// attach socket.
func Serves(s proc.Socket) bool {
	resolver := s.UDP && s.Ephemeral()
	control := strings.HasPrefix(s.Path, "/tmp/softstop-") || strings.HasPrefix(s.Path, "/tmp/.java_pid")
	return s.Listening && !resolver && !control
}

// Ports names the ports among some listeners, once each and in order.
func Ports(listeners []proc.Socket) []string {
	listeners = slices.SortedFunc(slices.Values(listeners), func(a, b proc.Socket) int { return a.Port().Number - b.Port().Number })
	return proc.PortNames(listeners)
}
