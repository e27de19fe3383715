package proc

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"softstop.example/softstop/proc/fault"
)

// Port is a TCP or UDP port. The zero Port is none.
type Port struct {
	Number int
	UDP    bool
}

// ParsePort reads ":8080", "8080" or ":53/udp".
func ParsePort(text string) (Port, error) {
	number, protocol, slash := strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), ":"), "/")
	n, err := strconv.ParseUint(number, 10, 16)
	badProtocol := slash && protocol != "tcp" && protocol != "udp"
	if err != nil || n == 0 || badProtocol {
		return Port{}, fault.New("%q is not a port", text).Try("write a number from 1 to 65535, as in :8080 or :53/udp")
	}
	return Port{int(n), protocol == "udp"}, nil
}

func (p Port) String() string {
	if p.UDP {
		return ":" + strconv.Itoa(p.Number) + "/udp"
	}
	return ":" + strconv.Itoa(p.Number)
}

// SocketID tells sockets apart. A connection that waits to be accepted has ID 0.
type SocketID uint64

// SocketSet says which sockets to list.
type SocketSet int

// The sets, which can be combined.
const (
	TCPListeners SocketSet = 1 << iota
	UDPListeners
	Connections
	// UnixSockets are the listeners and connections that have a path.
	UnixSockets
	// UnixPeers gives each of those connections its Peer.
	UnixPeers

	Listeners = TCPListeners | UDPListeners
)

// Socket is a listener or an open connection.
type Socket struct {
	ID            SocketID
	Listening     bool
	UDP           bool
	Local, Remote netip.AddrPort
	// An IPv6 listener takes IPv4 clients too, unless it is V6Only.
	IPv6, V6Only bool
	// Path is set for a unix socket, in place of the addresses.
	Path string
	// Peer is the other end of a unix connection, where that was asked for.
	Peer SocketID
	// Queue is how many connections wait for a TCP listener to accept them, and Backlog how many may, or 0 if unknown.
	Queue, Backlog int
}

// Port is the local port.
func (s Socket) Port() Port { return Port{int(s.Local.Port()), s.UDP} }

// Name is the local port or path.
func (s Socket) Name() string {
	if s.Path != "" {
		return s.Path
	}
	return s.Port().String()
}

// Ephemeral reports whether the local port is of those that the kernel picks by default.
func (s Socket) Ephemeral() bool { return s.Local.Port() >= 32768 }

// PortNames names the ports among some listeners, once each and in their order.
func PortNames(listeners []Socket) (names []string) {
	for _, s := range listeners {
		if s.Path == "" && !slices.Contains(names, s.Name()) {
			names = append(names, s.Name())
		}
	}
	return names
}

// Accepted reports whether a connection came in through a listener.
func (s Socket) Accepted(listener Socket) bool {
	if s.Listening || listener.UDP || s.Path != listener.Path || s.Local.Port() != listener.Local.Port() {
		return false
	}
	return s.Path != "" || listener.Takes(s.Local.Addr())
}

// Takes reports whether a listener takes the clients that call an address on its port.
func (s Socket) Takes(addr netip.Addr) bool {
	own := s.Local.Addr()
	switch {
	case !own.IsUnspecified():
		return own == addr
	case own.Is4():
		return addr.Is4()
	}
	return addr.Is6() || !s.V6Only
}

// Overlaps reports whether two TCP listeners could take the same client, as those with SO_REUSEPORT do.
func (s Socket) Overlaps(other Socket) bool {
	if s.Path != "" || s.Port() != other.Port() {
		return false
	}
	return s.Takes(other.Local.Addr()) || other.Takes(s.Local.Addr())
}

func (s Socket) set() SocketSet {
	switch {
	case s.Path != "":
		return UnixSockets
	case !s.Listening:
		return Connections
	case s.UDP:
		return UDPListeners
	}
	return TCPListeners
}
