package pinned

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
)

// watch is what one sample keeps for the next.
type watch struct {
	sync.Mutex
	namespace int
	readable  bool
	writes    []written
	// clients names the local processes behind remote addresses, as looked up at named.
	clients map[netip.AddrPort]string
	named   time.Time
}

type written struct {
	at    time.Time
	bytes uint64
}

// Sample implements engine.System.
func (t *Target) Sample() engine.Sample {
	t.watch.Lock()
	defer t.watch.Unlock()
	members := t.Members()
	s := engine.Sample{Progress: event.Progress{Listener: event.ListenerNone, WriteRate: t.watch.writeRate(members)}}
	for _, p := range members {
		if p != t.Main {
			s.Workers++
		}
	}
	s.Idle = t.idle(t.Main)
	switch {
	case !t.watch.readable:
		s.Listener = event.ListenerUnknown
	case len(t.listeners) == 0:
		s.Connections, s.Queue = new(0), new(0)
	default:
		t.sampleSockets(members, &s.Progress)
	}
	return s
}

func (t *Target) idle(p *proc.Process) bool {
	return t.Rules.Idle != nil && t.Rules.Idle.MatchString(p.Again().Command())
}

func (t *Target) sampleSockets(members []*proc.Process, progress *event.Progress) {
	which, namespace := proc.Listeners|proc.Connections, t.watch.namespace
	if slices.ContainsFunc(t.listeners, func(s proc.Socket) bool { return s.Path != "" }) {
		which |= proc.UnixSockets
	}
	if namespace != 0 && len(members) > 0 {
		namespace = members[0].PID
	}
	// The table comes first: a connection that is accepted between the two readings then counts as queued.
	all, err := t.network.Sockets(namespace, which, time.Now())
	held, readable := t.network.Owners(members)
	if err != nil || !readable {
		progress.Listener = event.ListenerUnknown
		return
	}
	progress.Listener, progress.Queue = event.ListenerClosed, new(0)
	for _, s := range all {
		if held[s.ID] != nil && slices.ContainsFunc(t.listeners, func(l proc.Socket) bool { return l.ID == s.ID }) {
			progress.Listener = event.ListenerOpen
			*progress.Queue += s.Queue
		}
	}
	idle := map[*proc.Process]bool{}
	for _, p := range members {
		idle[p] = t.idle(p)
	}
	open := slices.DeleteFunc(t.accepted(all), func(s proc.Socket) bool { return held[s.ID] == nil || idle[held[s.ID]] })
	progress.Connections, progress.Clients = new(len(open)), t.nameClients(open, all)
}

// nameClients names a few clients: a local one by its process, and others by their address.
func (t *Target) nameClients(open, all []proc.Socket) (names []string) {
	const most = 4
	w := &t.watch
	open = open[:min(len(open), 64)]
	unnamed := slices.ContainsFunc(open, func(s proc.Socket) bool { return s.Path == "" && w.clients[s.Remote] == "" })
	// Finding a socket's process takes a walk over every descriptor of the host.
	if unnamed && time.Since(w.named) > 2*time.Second {
		ends := farEnds(open, all)
		ids := make([]proc.SocketID, len(ends))
		for i, s := range ends {
			ids[i] = s.ID
		}
		holders := t.network.Sys.Holders(ids, false)
		w.clients, w.named = map[netip.AddrPort]string{}, time.Now()
		for _, s := range ends {
			if pids := holders[s.ID]; len(pids) > 0 {
				w.clients[s.Local] = proc.Read(t.network.Sys, pids[0]).String()
			}
		}
	}
	for _, s := range open {
		switch {
		case s.Path != "":
			names = append(names, s.Path)
		case w.clients[s.Remote] != "":
			names = append(names, w.clients[s.Remote])
		default:
			names = append(names, s.Remote.Addr().String())
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > most {
		names = append(names[:most], "others")
	}
	return names
}

// writeRate is the mean over about the last second, or nil if it cannot be read.
func (w *watch) writeRate(members []*proc.Process) *int64 {
	now, readable := written{at: time.Now()}, false
	for _, p := range members {
		bytes, err := p.Written()
		now.bytes, readable = now.bytes+bytes, readable || err == nil
	}
	if !readable {
		return nil
	}
	for len(w.writes) > 1 && now.at.Sub(w.writes[1].at) >= time.Second {
		w.writes = w.writes[1:]
	}
	w.writes = append(w.writes, now)
	first := w.writes[0]
	if now.bytes <= first.bytes {
		return new(int64(0))
	}
	return new(int64(float64(now.bytes-first.bytes) / now.at.Sub(first.at).Seconds()))
}
