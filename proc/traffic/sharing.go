package traffic

import (
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/sockdiag"
)

// Sharing says which of a server's listeners are not its alone.
type Sharing struct {
	// Lent are open in a process outside the server too, such as a supervisor. Their clients can wait for another.
	Lent map[proc.SocketID]bool
	// Rivalled have another server's listener on the same address.
	Rivalled map[proc.SocketID]bool
}

func (s Sharing) any() bool { return len(s.Lent)+len(s.Rivalled) > 0 }

// Sharing finds out, once, who else has the server's listeners or their addresses.
func (w *Watcher) Sharing() Sharing {
	if w.sharing != nil {
		return *w.sharing
	}
	w.sharing = &Sharing{Lent: map[proc.SocketID]bool{}, Rivalled: map[proc.SocketID]bool{}}
	members, listeners := w.server.Members(), listenersIn(w.namespacePID())
	for _, l := range w.tcp {
		rival := func(other proc.Socket) bool { return l.Overlaps(other) && !w.isListener(other.ID) }
		if slices.ContainsFunc(listeners, rival) {
			w.sharing.Rivalled[l.ID] = true
		}
	}
	if len(members) == 0 {
		return *w.sharing
	}
	// systemd's descriptors are closed to other users, but it marks what it has handed a socket to.
	activated := members[0].Getenv("LISTEN_FDS") != ""
	for _, l := range w.server.Listeners {
		if activated || heldAbove(members[0], l.ID) {
			w.sharing.Lent[l.ID] = true
		}
	}
	return *w.sharing
}

// recent keeps a reading for a moment, so that a thousand targets of one stop do not make a thousand.
type recent[V any] struct {
	sync.Mutex
	since time.Time
	byPID map[int]V
}

func (r *recent[V]) get(pid int, read func() V) V {
	r.Lock()
	defer r.Unlock()
	if time.Since(r.since) > 100*time.Millisecond {
		r.since, r.byPID = time.Now(), map[int]V{}
	}
	value, known := r.byPID[pid]
	if !known {
		value = read()
		r.byPID[pid] = value
	}
	return value
}

var recentListeners recent[[]proc.Socket]
var recentSockets recent[[]proc.SocketID]

func listenersIn(namespace int) []proc.Socket {
	return recentListeners.get(namespace, func() []proc.Socket {
		listeners, _ := proc.Default().Sockets(namespace, proc.TCPListeners)
		return listeners
	})
}

// heldAbove reports whether an ancestor of a process has a socket open.
func heldAbove(p *proc.Process, id proc.SocketID) bool {
	for up := p.Again().Parent(); up != nil; up = up.Parent() {
		held := recentSockets.get(up.PID, func() []proc.SocketID {
			held, _ := proc.Default().SocketsOf(up.PID)
			return held
		})
		if slices.Contains(held, id) {
			return true
		}
	}
	return false
}

// owner returns the test of whether a connection is the server's own. Only where a listener is shared does that take a
// walk over the server's descriptors.
func (w *Watcher) owner() func(proc.SocketID) bool {
	held := sync.OnceValue(func() map[proc.SocketID]bool {
		held := map[proc.SocketID]bool{}
		for _, p := range w.server.Members() {
			ids, _ := proc.Default().SocketsOf(p.PID)
			for _, id := range ids {
				held[id] = true
			}
		}
		return held
	})
	return func(id proc.SocketID) bool { return !w.Sharing().any() || held()[id] }
}

func (w *Watcher) ownRows(rows []*sockdiag.Socket) []*sockdiag.Socket {
	owns := w.owner()
	return slices.DeleteFunc(rows, func(s *sockdiag.Socket) bool {
		return w.exchanges[s.Cookie] == nil && !owns(proc.SocketID(s.Inode))
	})
}
