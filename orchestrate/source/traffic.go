package source

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

// Traffic is the source for a target's clients, as the kernel's tables of sockets show them.
type Traffic struct {
	// Idle matches the title of a process whose clients do not count. It may be nil.
	Idle *regexp.Regexp
	// Exclusive are the ports on which nothing else listened at the survey.
	Exclusive []proc.Port
	// HasSockets is false if the survey has shown for certain that the target has no socket of any kind.
	HasSockets bool

	network   *Network
	members   func() []*proc.Process
	listeners []proc.Socket
	namespace int
	readable  bool

	poller  poller
	changed func()

	// looking guards the names of the local processes behind remote addresses, as looked up at named.
	looking sync.Mutex
	names   map[netip.AddrPort]string
	named   time.Time

	mu   sync.Mutex
	now  engine.Situation
	last event.Progress
	// empty is set by a look that began after the wait for it did.
	empty bool
	// limit is when the program cuts its clients by itself, and atLimit how many it had at the last look before.
	limit   time.Time
	atLimit int
}

// Survey notes a tree's listeners, against which its progress and its absence are measured.
func Survey(network *Network, main *proc.Process, members func() []*proc.Process) *Traffic {
	t := &Traffic{network: network, members: members}
	tree := members()
	owners, readable := network.Owners(tree)
	t.HasSockets = len(owners) > 0 || !readable || !network.Sys.ListsUnixSockets()
	t.listeners, t.readable = network.Listening(tree, owners), readable
	if len(t.listeners) == 0 {
		return t
	}
	if own := SocketOf(main); own != "" {
		t.listeners = slices.DeleteFunc(t.listeners, func(s proc.Socket) bool { return s.Path == own })
	}
	t.namespace = proc.Network(main.PID)
	if t.namespace != 0 {
		return t
	}
	all, _ := network.Sockets(0, proc.Listeners|proc.UnixSockets, time.Time{})
	for _, s := range t.listeners {
		shared := slices.ContainsFunc(all, func(other proc.Socket) bool {
			return other.Listening && other.Port() == s.Port() && !slices.Contains(t.listeners, other)
		})
		if s.Path == "" && !shared && !slices.Contains(t.Exclusive, s.Port()) {
			t.Exclusive = append(t.Exclusive, s.Port())
		}
	}
	return t
}

// Ports names the ports that the target listened on at its survey.
func (t *Traffic) Ports() []string { return Ports(t.listeners) }

// accepted returns the connections that came in through one of the target's listeners.
func (t *Traffic) accepted(all []proc.Socket) (in []proc.Socket) {
	for _, s := range all {
		if slices.ContainsFunc(t.listeners, s.Accepted) {
			in = append(in, s)
		}
	}
	return in
}

// Look reads the traffic's part of the target's progress.
func (t *Traffic) Look() event.Progress {
	progress := t.read()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = progress
	if t.limit.IsZero() || time.Now().Before(t.limit) {
		t.atLimit = clients(progress)
	}
	return progress
}

func clients(p event.Progress) int {
	if p.Connections == nil {
		return 0
	}
	return *p.Connections
}

func (t *Traffic) read() event.Progress {
	if !t.readable {
		return event.Progress{Listener: event.ListenerUnknown}
	}
	progress := event.Progress{Listener: event.ListenerNone, Connections: new(0), Queue: new(0)}
	if len(t.listeners) == 0 {
		return progress
	}
	t.looking.Lock()
	defer t.looking.Unlock()
	members, which, namespace := t.members(), proc.Listeners|proc.Connections, t.namespace
	if slices.ContainsFunc(t.listeners, func(s proc.Socket) bool { return s.Path != "" }) {
		which |= proc.UnixSockets
	}
	if namespace != 0 && len(members) > 0 {
		namespace = members[0].PID
	}
	// The table comes first: a connection that is accepted between the two readings then counts as queued.
	all, err := t.network.Sockets(namespace, which, time.Now())
	owners, readable := t.network.Owners(members)
	if err != nil || !readable {
		return event.Progress{Listener: event.ListenerUnknown}
	}
	progress.Listener = event.ListenerClosed
	for _, s := range all {
		if owners[s.ID] != nil && slices.ContainsFunc(t.listeners, func(l proc.Socket) bool { return l.ID == s.ID }) {
			progress.Listener = event.ListenerOpen
			*progress.Queue += s.Queue
		}
	}
	idle := map[*proc.Process]bool{}
	for _, p := range members {
		idle[p] = isIdle(t.Idle, p)
	}
	open := slices.DeleteFunc(t.accepted(all), func(s proc.Socket) bool { return owners[s.ID] == nil || idle[owners[s.ID]] })
	progress.Connections, progress.Clients = new(len(open)), t.nameClients(open, all)
	return progress
}

// Follow implements engine.Source.
func (t *Traffic) Follow(changed func()) { t.changed = changed }

// Tell implements engine.Source.
func (t *Traffic) Tell(now engine.Situation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Stage.Name == report.Drain && now.Stage.Limit != nil && t.limit.IsZero() {
		t.limit = time.Now().Add(*now.Stage.Limit)
	}
	if now.Awaits != t.now.Awaits {
		t.poller.stop()
		if now.Awaits == config.NoConnections {
			t.poller.start(0, awaitInterval, t.poll)
		}
	}
	t.now = now
}

func (t *Traffic) poll() {
	progress := t.Look()
	t.mu.Lock()
	t.empty = progress.Connections != nil && *progress.Connections+*progress.Queue == 0
	t.mu.Unlock()
	t.changed()
}

// Take implements engine.Source. Activity shows what Look has seen.
func (t *Traffic) Take() engine.News { return engine.News{} }

// Meets implements engine.Source.
func (t *Traffic) Meets(condition config.Condition) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return condition == config.NoConnections && t.empty
}

// Busy says who is still connected, as of the last look.
func (t *Traffic) Busy() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if clients(t.last) == 0 {
		return nil
	}
	return []string{"it still has " + words.Count(clients(t.last), "client connection") + words.Aside(words.Few(t.last.Clients, ", "))}
}

// Settle implements engine.Source.
func (t *Traffic) Settle(_ context.Context, gone bool) (a engine.Account) {
	t.poller.stop()
	if len(t.listeners) == 0 {
		return a
	}
	a.Saw = []event.Source{event.SawTraffic}
	if !gone {
		t.Look()
		a.Busy = t.Busy()
		return a
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.limit.IsZero() && time.Now().After(t.limit) && t.atLimit > 0 {
		a.Cut = append(a.Cut, event.RequestsCut(t.atLimit))
	}
	return a
}
