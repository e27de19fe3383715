// Package gate holds a server's new clients back without refusing them. It drops their first packet, which their
// kernel sends again a second later, so to them the server is only slow to connect to.
//
// Whatever it changes is changed back when softstop ends, even by KILL.
package gate

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
)

// Server is whose clients to hold.
type Server struct {
	// Listeners are the TCP listeners to hold, all of one network namespace.
	Listeners []proc.Socket
	// Rivalled listeners share their address with another server's, so only the socket itself may be held.
	Rivalled map[proc.SocketID]bool
	// Members are the server's processes, parents first.
	Members []*proc.Process
}

// Gate holds clients until it is opened. Its methods may be called from any goroutine.
type Gate struct {
	mu sync.Mutex
	// rules hold addresses, and filters hold single sockets.
	rules   func()
	filters map[proc.SocketID]func()
	opened  bool
}

// ErrNoRights means that softstop may neither change the firewall nor reach the server's sockets.
var ErrNoRights = errors.New("that takes root, or the server's own user with leave to trace it")

// Close holds the server's new clients. With an error, the gate holds what it could, and must still be opened.
func Close(server Server) (*Gate, error) {
	g := &Gate{filters: map[proc.SocketID]func(){}}
	if len(server.Members) == 0 {
		return g, proc.ErrGone
	}
	rivalled := func(l proc.Socket) bool { return server.Rivalled[l.ID] }
	rest := slices.Clone(server.Listeners)
	if whole := slices.DeleteFunc(slices.Clone(rest), rivalled); len(whole) > 0 {
		g.rules, _ = addRules(proc.NetNamespace(server.Members[0].PID), whole)
	}
	if g.rules != nil {
		rest = slices.DeleteFunc(rest, func(l proc.Socket) bool { return !rivalled(l) })
	}
	var failure error
	sockets := socketsOf(server.Members)
	for _, l := range rest {
		undo, err := holdListener(sockets(l.ID), l, rivalled(l))
		if err != nil {
			failure = fmt.Errorf("cannot hold new clients of %s: %w", l.Name(), err)
			continue
		}
		g.filters[l.ID] = undo
	}
	return g, failure
}

// Outlasts reports whether the gate goes on holding once the server has gone, and lets another bind its ports.
func (g *Gate) Outlasts() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rules != nil
}

// HoldNext keeps any more data from coming in on these connections, so that each one's next request is never begun.
// It returns those that it holds.
func (g *Gate) HoldNext(members []*proc.Process, connections []proc.SocketID) (held []proc.SocketID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	sockets := socketsOf(members)
	for _, id := range connections {
		if g.opened || g.filters[id] != nil {
			continue
		}
		if undo, err := holdData(sockets(id)); err == nil {
			g.filters[id], held = undo, append(held, id)
		}
	}
	return held
}

// LetThrough ends the hold on one connection.
func (g *Gate) LetThrough(id proc.SocketID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if undo := g.filters[id]; undo != nil {
		undo()
		delete(g.filters, id)
	}
}

// OpenSockets ends the holds on single sockets, and leaves what Outlasts.
func (g *Gate) OpenSockets() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, undo := range g.filters {
		undo()
	}
	clear(g.filters)
}

// Open ends every hold, for good.
func (g *Gate) Open() {
	g.mu.Lock()
	rules := g.rules
	g.rules, g.opened = nil, true
	g.mu.Unlock()
	if rules != nil {
		rules()
	}
	g.OpenSockets()
}

// passTTL marks softstop's own packets. No system starts with it, and a mark in its place could change their route.
const passTTL = 201

// Pass is a net.Dialer's Control that lets a connection to this host through a gate that Outlasts.
func Pass(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) { mark(int(fd)) })
}

func mark(fd int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_TTL, passTTL)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS, passTTL)
}

// remote is a socket in other processes.
type remote struct {
	id     proc.SocketID
	places []place
}

// place is a descriptor of a process.
type place struct{ pid, fd int }
