// Package traffic tells, from the kernel's counters alone, which of a server's connections have a request in flight.
// It reads no byte of what they carry.
package traffic

import (
	"net/netip"
	"time"

	"softstop.example/softstop/proc"
)

// Kind is what a connection is doing.
type Kind int

// The kinds.
const (
	Idle Kind = iota
	// Queued waits to be accepted.
	Queued
	// Request has sent something, or is still sending it, and has no answer yet.
	Request
	// Download has part of its answer.
	Download
	// Opening may be about to send its first request, or may have sent it under a TLS handshake.
	Opening
	// Settling is probably idle, which a short wait will show.
	Settling
	// Stream has gone on for too long to be a request.
	Stream
	// Opaque has no counters to read, as on a unix socket.
	Opaque
)

// InFlight reports whether a client is known to be waiting.
func (k Kind) InFlight() bool { return k == Queued || k == Request || k == Download }

// Connection is one client's connection at one look.
type Connection struct {
	// Key is the same at every look. ID is 0 until the connection is accepted.
	Key           uint64
	ID            proc.SocketID
	Kind          Kind
	Local, Remote netip.AddrPort
	// Path is set for a unix socket, in place of the addresses.
	Path string
	// Silence is how long ago data last passed in either direction.
	Silence time.Duration
	// Answers counts those that the watcher has seen begin.
	Answers  int
	Received uint64
	// Unused means that it shows no request yet, and Reused that it shows several.
	Unused, Reused bool
	// Hello means that all that has passed may be the hellos of TLS, after which the client has to speak again.
	Hello bool
	// Backlog means that the server has written more than has left.
	Backlog bool
	// Dropped counts incoming packets that the kernel has refused.
	Dropped uint32
}

// View is one look at a server.
type View struct {
	// At is when the look began.
	At time.Time
	// Listening means that any of its listeners is open, and OnPorts that one for TCP is.
	Listening, OnPorts bool
	Connections        []Connection
	// Counted means that the TCP connections have counters, and so are not Opaque.
	Counted bool
	// Answered counts the requests that have been answered, or have ended, since the first look.
	Answered int
}

// Count counts the connections of a kind.
func (v View) Count(kind Kind) (n int) {
	for _, c := range v.Connections {
		if c.Kind == kind {
			n++
		}
	}
	return n
}

// InFlight counts the clients that are known to be waiting.
func (v View) InFlight() int { return v.Count(Queued) + v.Count(Request) + v.Count(Download) }

// Cut counts the clients that a server has left without their answer.
type Cut struct {
	// Requests had been accepted, and Queued had not.
	Requests, Queued int
	// Downloads had part of their answer. One whose last part was written just before the last look is among them.
	Downloads int
	// Late came and were cut between two looks.
	Late int
}

// Server says what to watch.
type Server struct {
	// Listeners are of one network namespace. Of one for UDP, all that shows is whether it is open.
	Listeners []proc.Socket
	// Members lists the server's processes as they are now, parents first.
	Members func() []*proc.Process
	// Horizon is the silence after which a connection is no longer taken for a request. It is at least a minute, which
	// is how long most proxies wait for an answer.
	Horizon time.Duration
}
