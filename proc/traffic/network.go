package traffic

import (
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/sockdiag"
)

// network is a network namespace. The watchers that look at about the same time share one reading of it.
type network struct {
	pid int

	reading sync.Mutex
	conn    *sockdiag.Conn
	last    reading
	lately  recent[map[uint16]bool]

	mu       sync.Mutex
	watchers map[*Watcher]bool
	// followers are the watchers that are told when a connection to a port is destroyed.
	followers map[uint16][]*Watcher
	feed      *sockdiag.Conn
}

type reading struct {
	began  time.Time
	states sockdiag.States
	byPort map[uint16][]sockdiag.Socket
}

var own = struct {
	sync.Mutex
	*network
}{}

// join opens the network namespace of a process, or softstop's own for PID 0.
func join(pid int, w *Watcher) (*network, error) {
	own.Lock()
	defer own.Unlock()
	n := own.network
	if pid != 0 || n == nil {
		conn, err := sockdiag.Open(pid)
		if err != nil {
			return nil, err
		}
		n = &network{pid: pid, conn: conn, watchers: map[*Watcher]bool{}, followers: map[uint16][]*Watcher{}}
	}
	if pid == 0 {
		own.network = n
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers[w] = true
	return n, nil
}

// follow tells a watcher of its connections' last counters. It reports whether the kernel will give them.
func (n *network) follow(w *Watcher) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.feed == nil {
		feed, err := sockdiag.Open(n.pid)
		if err != nil {
			return false
		}
		if feed.Follow(n.destroyed) != nil {
			feed.Close()
			return false
		}
		n.feed = feed
	}
	for _, port := range w.ports {
		n.followers[port] = append(n.followers[port], w)
	}
	return true
}

func (n *network) destroyed(s sockdiag.Socket) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.followers[s.Local.Port()] {
		w.ends.add(s)
	}
}

func (n *network) leave(w *Watcher) {
	own.Lock()
	defer own.Unlock()
	n.mu.Lock()
	delete(n.watchers, w)
	for _, port := range w.ports {
		n.followers[port] = slices.DeleteFunc(n.followers[port], func(other *Watcher) bool { return other == w })
	}
	unused, feed := len(n.watchers) == 0, n.feed
	n.mu.Unlock()
	if !unused {
		return
	}
	if own.network == n {
		own.network = nil
	}
	n.conn.Close()
	if feed != nil {
		feed.Close()
	}
}

// read returns a reading that began after a time, with at least these states.
func (n *network) read(states sockdiag.States, asked time.Time) (reading, error) {
	n.reading.Lock()
	defer n.reading.Unlock()
	if n.last.began.After(asked) && n.last.states&states == states {
		return n.last, nil
	}
	r := reading{began: time.Now(), states: states, byPort: map[uint16][]sockdiag.Socket{}}
	for _, q := range n.queries(false) {
		q.States = states
		err := n.conn.Dump(q, func(s sockdiag.Socket) {
			port := s.Local.Port()
			if r.byPort[port] == nil {
				r.byPort[port] = make([]sockdiag.Socket, 0, len(n.last.byPort[port])+8)
			}
			r.byPort[port] = append(r.byPort[port], s)
		})
		if err != nil {
			return reading{}, err
		}
	}
	n.last = r
	return r, nil
}

// servedLately reports whether a connection to one of some ports has closed in the last few seconds. Only the end that
// closed first remembers, so it misses the clients on other hosts that do.
func (n *network) servedLately(ports []uint16) bool {
	served := n.lately.get(0, func() map[uint16]bool {
		n.reading.Lock()
		defer n.reading.Unlock()
		served := map[uint16]bool{}
		for _, q := range n.queries(true) {
			q.States, q.EitherPort, q.Flow = sockdiag.Any(sockdiag.TimeWait), true, false
			_ = n.conn.Dump(q, func(s sockdiag.Socket) {
				if time.Minute-s.Expires < lately {
					served[s.Local.Port()], served[s.Remote.Port()] = true, true
				}
			})
		}
		return served
	})
	return slices.ContainsFunc(ports, func(port uint16) bool { return served[port] })
}

// queries covers every watcher's ports, in one range for each family, and if asked their local clients' families.
func (n *network) queries(clients bool) []sockdiag.Query {
	n.mu.Lock()
	defer n.mu.Unlock()
	queries := []sockdiag.Query{{Flow: true}, {Flow: true, IPv6: true}}
	for w := range n.watchers {
		for _, l := range w.tcp {
			if l.IPv6 {
				widen(&queries[1], l)
			}
			// A local IPv4 client of a dual-stack listener has an IPv4 socket.
			if !l.IPv6 || clients && !l.V6Only {
				widen(&queries[0], l)
			}
		}
	}
	return slices.DeleteFunc(queries, func(q sockdiag.Query) bool { return q.ToPort == 0 })
}

func widen(q *sockdiag.Query, listener proc.Socket) {
	port := listener.Local.Port()
	if q.ToPort == 0 {
		q.FromPort = port
	}
	q.FromPort, q.ToPort = min(q.FromPort, port), max(q.ToPort, port)
}
