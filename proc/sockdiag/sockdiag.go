// Package sockdiag asks Linux about its sockets, as sock_diag(7) describes. On other systems Open fails.
package sockdiag

import (
	"net/netip"
	"time"
)

// State is the kernel's state of a socket.
type State uint8

// The states. A UDP socket with no peer is Closed.
const (
	Established State = iota + 1
	SynSent
	SynReceived
	FinWait1
	FinWait2
	TimeWait
	Closed
	CloseWait
	LastAck
	Listen
	Closing
)

// States is a set of states.
type States uint32

// Any returns the set of these states.
func Any(states ...State) (set States) {
	for _, state := range states {
		set |= 1 << state
	}
	return set
}

// Has reports whether a state is in the set.
func (set States) Has(state State) bool { return set&(1<<state) != 0 }

// Query says which sockets to list.
type Query struct {
	// IPv6 sockets carry the IPv4 clients of a dual-stack listener too.
	IPv6, UDP bool
	States    States
	// FromPort and ToPort bound the local port, or with EitherPort one of the two, unless they are 0.
	FromPort, ToPort uint16
	EitherPort       bool
	// Flow asks for each socket's Flow.
	Flow bool
}

// Socket is a TCP or UDP socket.
type Socket struct {
	// Cookie is never reused. Inode is 0 until a connection is accepted, and again once it is closed.
	Cookie, Inode uint64
	State         State
	Local, Remote netip.AddrPort
	IPv6, V6Only  bool
	// Unread counts bytes, or for a listener the connections that wait to be accepted.
	Unread int
	// Backlog is how many connections a listener lets wait.
	Backlog int
	// Expires is when the socket's timer runs out. That of TIME_WAIT is set to a minute.
	Expires time.Duration
	Flow
}

// Flow is what has passed over a TCP connection.
type Flow struct {
	// Sent leaves out retransmissions. Received counts the peer's FIN as a byte.
	Sent, Received uint64
	// Unsent is what the program has written and the peer has had no room for.
	Unsent uint64
	// SegmentsOut and SegmentsIn count those that carried data, and SegmentsOut leaves out retransmissions.
	SegmentsOut, SegmentsIn uint32
	// The kernel keeps these times in ticks of 1 to 10 ms.
	SinceSent, SinceReceived, SinceAck time.Duration
	RoundTrip, AckDelay                time.Duration
	SegmentSize                        uint32
	// Full means that the program cannot write more.
	Full bool
	// Dropped counts incoming packets, among them those that a filter has refused.
	Dropped uint32
	// Wiped means that the kernel has cleared the counters, as it does when it resets an accept queue.
	Wiped bool
}
