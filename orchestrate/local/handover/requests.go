package handover

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/gate"
	"softstop.example/softstop/proc/sockdiag"
)

const (
	// trafficPatience outlasts the 10 s for which nginx leaves out a backend that has failed.
	trafficPatience = 15 * time.Second
	// A server has traffic when it has had steady requests within lately. A balancer's checks alone are fewer.
	steady, lately = 3, 3 * time.Second
	// timeWait is how long the kernel remembers a closed connection.
	timeWait = 60 * time.Second
)

// requestCounter counts the requests that a server's ports have had lately, roughly, from the connections that can be seen.
type requestCounter struct {
	mu    sync.Mutex
	diag  *sockdiag.Conn
	ports []uint16
	// before has the requests of each client before the new process was ready.
	before map[netip.AddrPort]int
	// old are the clients whose first request says nothing of whether a balancer has taken the new process back.
	old map[netip.AddrPort]bool
}

func (c *requestCounter) open(listeners []proc.Socket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ports = nil
	for _, l := range listeners {
		if l.Path == "" {
			c.ports = append(c.ports, l.Local.Port())
		}
	}
	if len(c.ports) > 0 {
		c.diag, _ = sockdiag.Open(0)
	}
}

func (c *requestCounter) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.diag != nil {
		c.diag.Close()
		c.diag = nil
	}
}

// each visits the connections to the ports, by whichever of their ends are on this host. It needs the lock.
func (c *requestCounter) each(states sockdiag.States, visit func(client netip.AddrPort, s sockdiag.Socket)) {
	if c.diag == nil {
		return
	}
	query := sockdiag.Query{States: states, FromPort: slices.Min(c.ports), ToPort: slices.Max(c.ports), EitherPort: true, Flow: true}
	for _, query.IPv6 = range []bool{false, true} {
		_ = c.diag.Dump(query, func(s sockdiag.Socket) {
			switch {
			case slices.Contains(c.ports, s.Local.Port()):
				visit(s.Remote, s)
			case slices.Contains(c.ports, s.Remote.Port()) && isOwn(s):
				visit(s.Local, s)
			}
		})
	}
}

// isOwn tells a connection within this host from one to the same port of another.
func isOwn(s sockdiag.Socket) bool {
	return s.Remote.Addr().IsLoopback() || s.Remote.Addr() == s.Local.Addr()
}

var used = sockdiag.Any(sockdiag.Established, sockdiag.CloseWait, sockdiag.FinWait2, sockdiag.TimeWait)

// requests guesses how many requests a connection has carried, if it has carried one lately.
func requests(s sockdiag.Socket) int {
	switch {
	case s.State == sockdiag.TimeWait && timeWait-s.Expires < lately:
		return 1
	case s.SegmentsIn+s.SegmentsOut > 0 && min(s.SinceReceived, s.SinceSent) < lately:
		return max(1, int(min(s.SegmentsIn, s.SegmentsOut)))
	}
	return 0
}

func (c *requestCounter) noteBefore() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.before = map[netip.AddrPort]int{}
	c.each(used, func(client netip.AddrPort, s sockdiag.Socket) { c.before[client] = max(c.before[client], requests(s)) })
}

// waiting lists the clients on this host that the gate holds.
func (c *requestCounter) waiting() (sockets []proc.SocketID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.each(sockdiag.Any(sockdiag.SynSent), func(client netip.AddrPort, s sockdiag.Socket) {
		sockets = append(sockets, proc.SocketID(s.Inode))
		if c.before != nil {
			c.before[client] = 1
		}
	})
	return sockets
}

// noteGated is called just before the gate opens. A balancer sent those that it holds before it knew of the restart.
func (c *requestCounter) noteGated() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.old = map[netip.AddrPort]bool{}
	c.each(used|sockdiag.Any(sockdiag.SynSent), func(client netip.AddrPort, _ sockdiag.Socket) { c.old[client] = true })
}

// admitOwn lets the service's own commands and processes through the gate. A ready check, a shutdown command, and Tomcat
// as it wakes its acceptor all call on the service, and would otherwise wait for the end of the hold.
func (h *Handover) admitOwn(waiting []proc.SocketID) {
	if len(waiting) == 0 {
		return
	}
	own, _ := proc.TableUnder(proc.Default(), os.Getpid()).Scan(func(p *proc.Process) bool {
		return p.PID != os.Getpid() && p.Getenv("SOFTSTOP_NAME") == h.Name
	})
	gate.Admit(append(own, h.Members()...), waiting)
}

// AwaitTraffic waits until a server that had traffic has it again, since a balancer keeps out for a while a backend
// that has failed. The last of a roll is waited for only if it has refused clients, for the next roll's sake.
func (h *Handover) AwaitTraffic(ctx context.Context, started *engine.Started) {
	followed, emit := started.Followed, started.Emit
	c, had := &h.requests, 0
	for _, n := range c.before {
		had += n
	}
	wanted := steady
	switch refused := h.down > 0; {
	case had == 0, !refused && (had < steady || !followed):
		return
	case had < steady:
		wanted = 1
	}
	c.open(h.Listeners)
	defer c.close()
	ctx, cancel := context.WithTimeout(ctx, trafficPatience)
	defer cancel()
	note := time.AfterFunc(time.Second, func() { emit(event.Note{Text: "is ready; waiting for its traffic to come back"}) })
	defer note.Stop()
	for seen := map[netip.AddrPort]sighting{}; c.countNew(seen) < wanted; {
		if proc.Sleep(ctx, h.interval()) {
			continue
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			emit(event.Note{Text: "has had no traffic for " + trafficPatience.String() + ", though it had before; a balancer may still keep it out"})
		}
		return
	}
}

// sighting is a connection's requests, and when it was first seen with that many.
type sighting struct {
	requests int
	at       time.Time
}

// countNew counts the requests that have come lately. A connection that is reset leaves no trace, so seen keeps them.
func (c *requestCounter) countNew(seen map[netip.AddrPort]sighting) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.each(used, func(client netip.AddrPort, s sockdiag.Socket) {
		n := requests(s)
		if c.old[client] {
			n--
		}
		if n > seen[client].requests {
			seen[client] = sighting{n, time.Now()}
		}
	})
	for _, s := range seen {
		if time.Since(s.at) < lately {
			count += s.requests
		}
	}
	return count
}
