package traffic

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/sockdiag"
)

var openStates = sockdiag.Any(sockdiag.Listen, sockdiag.SynReceived, sockdiag.Established, sockdiag.CloseWait)

// Watcher follows one server's connections from look to look. It serves one caller at a time.
type Watcher struct {
	server Server
	// namespace is a PID in the server's network namespace, or 0 for softstop's own.
	namespace int
	// network is nil where the kernel gives no counters. tcp are the listeners that it is asked about, and opaque the rest.
	network     *network
	tcp, opaque []proc.Socket
	ports       []uint16

	looks     int
	exchanges map[uint64]*exchange
	// unnamed are the opaque connections of the last look, with when each was first seen.
	unnamed      map[proc.SocketID]time.Time
	answered     int
	sharing      *Sharing
	ticketWrites func() int

	ends ends
}

// Watch prepares to look at a server. It must be closed.
func Watch(server Server) *Watcher {
	server.Horizon = max(server.Horizon, time.Minute)
	w := &Watcher{server: server, exchanges: map[uint64]*exchange{}}
	w.ticketWrites = sync.OnceValue(func() int { return ticketWrites(server.Members()) })
	if members := server.Members(); len(members) > 0 {
		w.namespace = proc.NetNamespace(members[0].PID)
	}
	for _, l := range server.Listeners {
		switch {
		case l.Path != "" || l.UDP:
			w.opaque = append(w.opaque, l)
		default:
			w.tcp, w.ports = append(w.tcp, l), append(w.ports, l.Local.Port())
		}
	}
	slices.Sort(w.ports)
	w.ports = slices.Compact(w.ports)
	if len(w.tcp) > 0 {
		w.network, _ = join(w.namespace, w)
	}
	return w
}

// Close ends the watch.
func (w *Watcher) Close() {
	if w.network != nil {
		w.network.leave(w)
		w.network = nil
	}
}

// Look looks at the server's connections.
func (w *Watcher) Look() (View, error) {
	view := View{At: time.Now()}
	if w.network != nil {
		r, err := w.network.read(openStates, view.At)
		if err != nil {
			w.Close()
		} else {
			w.take(r, &view)
		}
	}
	view.Listening = view.OnPorts
	err := w.lookAtOpaque(&view)
	view.Answered, view.Counted = w.answered, w.network != nil
	return view, err
}

// lately is how recent traffic must be for more to be expected.
const lately = 2 * time.Second

// Unused reports whether a view has no work, and nothing suggests that a client is about to come.
func (w *Watcher) Unused(view View) bool {
	used := func(c Connection) bool { return c.Kind != Idle && c.Kind != Stream || c.Silence < lately }
	return !slices.ContainsFunc(view.Connections, used) && (w.network == nil || !w.network.servedLately(w.ports))
}

// Glance counts each server's clients in flight from one reading, or gives nil where they cannot be told from idle ones.
func Glance(servers []Server) []*int {
	watchers := make([]*Watcher, len(servers))
	for i, server := range servers {
		watchers[i] = Watch(server)
		defer watchers[i].Close()
	}
	counts, asked := make([]*int, len(servers)), time.Now()
	for i, w := range watchers {
		if w.network == nil {
			continue
		}
		if r, err := w.network.read(openStates, asked); err == nil {
			var view View
			w.take(r, &view)
			counts[i] = new(view.InFlight())
		}
	}
	return counts
}

// take brings the exchanges up to date with a reading.
func (w *Watcher) take(r reading, view *View) {
	w.looks++
	var rows []*sockdiag.Socket
	for _, port := range w.ports {
		for i := range r.byPort[port] {
			s := &r.byPort[port][i]
			if s.State == sockdiag.Listen {
				view.OnPorts = view.OnPorts || w.isListener(proc.SocketID(s.Inode))
			} else if w.cameIn(*s) {
				rows = append(rows, s)
			}
		}
	}
	open := make([]*exchange, 0, len(rows))
	for _, s := range w.ownRows(rows) {
		if e := w.track(*s, r.began); e != nil {
			open = append(open, e)
		}
	}
	w.collectEnds(r.began)
	w.settleTies(open, r.began)
	view.Connections = make([]Connection, len(open))
	for i, e := range open {
		view.Connections[i] = Connection{
			Key: e.Cookie, ID: proc.SocketID(e.Inode), Kind: w.kind(e, r.began), Local: e.Local, Remote: e.Remote,
			Silence: min(r.began.Sub(e.asked), r.began.Sub(e.answered)), Answers: e.answers,
			Hello: e.hello(), Unused: e.unused(), Reused: e.SegmentsIn > 2,
			Received: e.Received, Backlog: e.Unsent > 0, Dropped: e.Dropped,
		}
	}
}

func (w *Watcher) kind(e *exchange, now time.Time) Kind {
	return e.kind(now, w.server.Horizon, w.ticketWrites)
}

func (w *Watcher) isListener(id proc.SocketID) bool {
	return slices.ContainsFunc(w.server.Listeners, func(l proc.Socket) bool { return l.ID == id })
}

func (w *Watcher) cameIn(s sockdiag.Socket) bool {
	return slices.ContainsFunc(w.tcp, func(l proc.Socket) bool {
		return l.IPv6 == s.IPv6 && l.Local.Port() == s.Local.Port() && l.Takes(s.Local.Addr())
	})
}

// track returns nil for a connection that the server has closed.
func (w *Watcher) track(s sockdiag.Socket, now time.Time) *exchange {
	if !openStates.Has(s.State) {
		return nil
	}
	e := w.exchanges[s.Cookie]
	if e == nil || e.State == sockdiag.SynReceived {
		e = newExchange(s, now, w.server.Horizon)
		w.exchanges[s.Cookie] = e
	} else {
		before := e.answers
		e.update(s, now)
		w.answered += e.answers - before
	}
	e.look = w.looks
	return e
}

// settleTies reads /proc's table, which is slow, and so only when it can settle something.
func (w *Watcher) settleTies(open []*exchange, now time.Time) {
	var ties []*exchange
	due, families := false, map[bool]bool{}
	for _, e := range open {
		if e.turn == tied && !e.stale && e.State == sockdiag.Established {
			ties = append(ties, e)
			due = due || w.looks == 1 || e.acknowledged(now)
			families[e.IPv6], families[e.Local.Addr().Is6()] = true, true
		}
	}
	if !due {
		return
	}
	interactive := map[[2]netip.AddrPort]bool{}
	for ipv6 := range families {
		rows, _ := procfs.InetSockets(w.namespacePID(), false, ipv6)
		for _, row := range rows {
			interactive[[2]netip.AddrPort{row.Local, row.Remote}] = row.Interactive
		}
	}
	for _, e := range ties {
		if server, listed := interactive[[2]netip.AddrPort{e.Local, e.Remote}]; listed {
			e.settle(server, interactive[[2]netip.AddrPort{e.Remote, e.Local}], now)
		}
	}
}

// namespacePID allows for the exit of the process by which the namespace was first named.
func (w *Watcher) namespacePID() int {
	if members := w.server.Members(); w.namespace != 0 && len(members) > 0 {
		return members[0].PID
	}
	return w.namespace
}

// lookAtOpaque adds the connections for which there are no counters.
func (w *Watcher) lookAtOpaque(view *View) error {
	listeners, which := w.opaque, proc.SocketSet(0)
	for _, l := range w.opaque {
		if !l.UDP {
			which |= proc.UnixSockets
		} else if len(w.tcp) == 0 {
			which |= proc.UDPListeners
		}
	}
	if w.network == nil && len(w.tcp) > 0 {
		listeners, which = slices.Concat(w.tcp, w.opaque), which|proc.TCPListeners|proc.Connections
	}
	if which == 0 {
		return nil
	}
	all, err := proc.Default().Sockets(w.namespacePID(), which)
	if err != nil {
		return err
	}
	owns, open := w.owner(), map[proc.SocketID]time.Time{}
	for _, s := range all {
		if s.Listening && w.isListener(s.ID) {
			view.Listening, view.OnPorts = true, view.OnPorts || s.Path == "" && !s.UDP
		}
		if !slices.ContainsFunc(listeners, s.Accepted) || !owns(s.ID) {
			continue
		}
		c := Connection{Kind: Queued, ID: s.ID, Local: s.Local, Remote: s.Remote, Path: s.Path}
		if s.ID != 0 {
			since, known := w.unnamed[s.ID]
			if !known {
				since = view.At
			}
			// The top bit keeps an inode apart from the cookies.
			c.Kind, c.Key, c.Silence, open[s.ID] = Opaque, 1<<63|uint64(s.ID), view.At.Sub(since), since
		}
		view.Connections = append(view.Connections, c)
	}
	for id := range w.unnamed {
		if _, still := open[id]; !still {
			w.answered++
		}
	}
	w.unnamed = open
	return nil
}
