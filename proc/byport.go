package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"softstop.example/softstop/proc/fault"
)

// Listens reports whether something listens on a port.
func (t *Table) Listens(port Port) bool {
	on, _ := t.Listeners(port)
	return len(on) > 0
}

// IsPort reports whether something listens on the TCP port of that number.
func (t *Table) IsPort(number int) bool { return t.Listens(Port{Number: number}) }

func (t *Table) byPort(port Port) (found []*Process, err error) {
	listeners, err := t.Listeners(port)
	if err != nil {
		return nil, fmt.Errorf("cannot list the sockets: %w", err)
	}
	if len(listeners) == 0 {
		return nil, fault.NoMatch("nothing listens on %s", port).Try("ports are TCP unless written as :%d/udp", port.Number)
	}
	holders := t.holdersOf(listeners)
	for _, s := range listeners {
		if len(holders[s.ID]) == 0 {
			// It may have closed during the walk.
			now, _ := NewTable(t.Backend).Listeners(port)
			if slices.ContainsFunc(now, func(open Socket) bool { return open.ID == s.ID }) {
				return nil, unreadableOwner(port)
			}
		}
		for _, pid := range holders[s.ID] {
			found = append(found, t.Get(pid))
			// The portable back end names only one of a socket's holders.
			for _, up := range t.Ancestors(t.Get(pid)) {
				if slices.Contains(holders[s.ID], up.PID) || !t.holds(up, s) {
					break
				}
				found = append(found, up)
			}
		}
	}
	slices.SortFunc(found, func(a, b *Process) int { return a.PID - b.PID })
	found = slices.Compact(found)
	// init holds the sockets that it activates, and a shell can hand one down.
	if open := slices.DeleteFunc(slices.Clone(found), func(p *Process) bool { return t.Protected(p) != "" }); len(open) > 0 {
		return open, nil
	}
	return found, nil
}

func unreadableOwner(port Port) error {
	return fault.New("something listens on %s, but its owner cannot be read", port).
		Try("run softstop as its user or with sudo; the owner may also be the kernel, or outside this container")
}

func (t *Table) holds(p *Process, s Socket) bool {
	open, _ := t.SocketsOf(p.PID)
	return slices.Contains(open, s.ID)
}

// serving keeps the processes that listen on a port, themselves or through a descendant.
func (t *Table) serving(candidates []*Process, port Port) (kept []*Process, err error) {
	listeners, err := t.Listeners(port)
	if err != nil || len(listeners) == 0 {
		return nil, err
	}
	unreadable := false
	kept = slices.DeleteFunc(candidates, func(p *Process) bool {
		unreadable = unreadable || t.socketsUnder(p).denied
		return !t.serves(p, listeners)
	})
	if len(kept) == 0 && unreadable {
		return nil, unreadableOwner(port)
	}
	return kept, nil
}

// serves reports whether a process or a descendant holds one of the listeners.
func (t *Table) serves(p *Process, listeners []Socket) bool {
	open := t.socketsUnder(p).ids
	return slices.ContainsFunc(listeners, func(s Socket) bool { return slices.Contains(open, s.ID) })
}

// treeSockets are the sockets that a process and its descendants have open.
type treeSockets struct {
	ids []SocketID
	// denied means that those of one of them could not be read.
	denied bool
}

// socketsUnder reads a tree once, however many services of one name ask whether it has their port.
func (t *Table) socketsUnder(p *Process) treeSockets {
	if known, ok := t.treeSockets.Load(p); ok {
		return known.(treeSockets)
	}
	ids, err := t.SocketsOf(p.PID)
	tree := treeSockets{ids, errors.Is(err, os.ErrPermission)}
	if !p.Kind().Hosts() {
		for _, child := range t.ChildrenOf(p) {
			under := t.socketsUnder(child)
			tree.ids, tree.denied = append(tree.ids, under.ids...), tree.denied || under.denied
		}
	}
	t.treeSockets.Store(p, tree)
	return tree
}

// Listeners lists the sockets that listen on a port in softstop's network namespace.
func (t *Table) Listeners(port Port) (on []Socket, err error) {
	list := t.tcp
	if port.UDP {
		list = t.udp
	}
	all, err := list()
	for _, s := range all {
		if s.Port() == port {
			on = append(on, s)
		}
	}
	return on, err
}

// holdersOf finds who has these listeners open. A walk over all descriptors is dear, and one for a single port can
// end early in a busy server. So a lone question gets a walk of its own, and several share one.
func (t *Table) holdersOf(listeners []Socket) map[SocketID][]int {
	if _, known := t.holders[listeners[0].ID]; known {
		return t.holders
	}
	if t.holders != nil || t.ManyPorts {
		tcp, _ := t.tcp()
		udp, _ := t.udp()
		listeners = slices.Concat(tcp, udp)
	}
	ids := make([]SocketID, len(listeners))
	for i, s := range listeners {
		ids[i] = s.ID
	}
	t.holders = t.Holders(ids, true)
	return t.holders
}
