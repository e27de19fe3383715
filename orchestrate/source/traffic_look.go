package source

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/traffic"
)

// Begin takes the look that must come before the first signal, and reports whether the target is in use.
func (t *Traffic) Begin() (inUse bool) {
	t.mu.Lock()
	uncounted := t.policy.Clients.Uncounted && !t.policy.Clients.Busy && !policy.Has[policy.Await](t.policy.Drain)
	t.mu.Unlock()
	if !t.Serves() || uncounted {
		return false
	}
	t.looking.Lock()
	defer t.looking.Unlock()
	view, ok := t.look()
	inUse = ok && !t.watcher.Unused(view)
	t.mu.Lock()
	defer t.mu.Unlock()
	if !inUse {
		t.unusedAt = time.Now()
	}
	return inUse
}

// unused reports whether the server can be spared a drain. That lapses, as when a command has run since the look.
func (t *Traffic) unused() bool { return !t.Serves() || time.Since(t.unusedAt) < 100*time.Millisecond }

// ExpectClients has a server that is not in use treated as one that is, since its drain will take a while.
func (t *Traffic) ExpectClients() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unusedAt = time.Time{}
}

func (t *Traffic) lockAndLook() (traffic.View, bool) {
	t.looking.Lock()
	defer t.looking.Unlock()
	return t.look()
}

// look needs the lock looking.
func (t *Traffic) look() (view traffic.View, ok bool) {
	if t.closed {
		return view, false
	}
	if t.watcher == nil {
		t.mu.Lock()
		server := traffic.Server{Listeners: t.listeners, Members: t.members, Horizon: t.policy.Drain.Timeout}
		t.mu.Unlock()
		t.watcher = traffic.Watch(server)
		t.watcher.Follow()
	}
	view, err := t.watcher.Look()
	if err != nil {
		return view, false
	}
	view.Connections = t.withoutIdleProcesses(view.Connections)
	t.mu.Lock()
	defer t.mu.Unlock()
	if view.Listening {
		t.opaque = view.Count(traffic.Opaque)
	}
	if view.Listening && !t.stopping {
		t.serving = view.At
	}
	if !view.OnPorts && t.Gate.taken.Load() {
		t.Gate.openAfter(0)
	}
	t.view = view
	t.wait.track(view)
	return view, true
}

func (t *Traffic) withoutIdleProcesses(connections []traffic.Connection) []traffic.Connection {
	if t.Idle == nil || len(connections) == 0 {
		return connections
	}
	members := t.members()
	idle := map[*proc.Process]bool{}
	for _, p := range members {
		idle[p] = isIdle(t.Idle, p)
	}
	owners, _ := t.network.Owners(members)
	return slices.DeleteFunc(connections, func(c traffic.Connection) bool { return idle[owners[c.ID]] })
}

func (t *Traffic) close() {
	t.looking.Lock()
	defer t.looking.Unlock()
	t.closed = true
	if t.watcher != nil {
		t.watcher.Close()
	}
}

// Look reads the traffic's part of the target's progress.
func (t *Traffic) Look() event.Progress {
	if !t.readable {
		return event.Progress{Listener: event.ListenerUnknown}
	}
	progress := event.Progress{Listener: event.ListenerNone, Connections: new(0), Queue: new(0)}
	if len(t.listeners) == 0 {
		return progress
	}
	view, ok := t.lockAndLook()
	if !ok {
		return event.Progress{Listener: event.ListenerUnknown}
	}
	progress.Listener = event.ListenerClosed
	if view.Listening {
		progress.Listener = event.ListenerOpen
	}
	var accepted []proc.Socket
	for _, c := range view.Connections {
		if c.ID != 0 {
			accepted = append(accepted, proc.Socket{ID: c.ID, Local: c.Local, Remote: c.Remote, Path: c.Path})
		}
	}
	progress.Connections, progress.Queue = new(len(accepted)), new(view.Count(traffic.Queued))
	progress.Clients = t.whoIs(accepted)
	t.mu.Lock()
	defer t.mu.Unlock()
	progress.OnlyStreams = t.onlyStreams(view)
	if progress.OnlyStreams && !t.last.OnlyStreams {
		t.note("has only streams and long polls left, which are for the app behind it to end")
	}
	t.last = progress
	return progress
}

// onlyStreams reports whether a draining proxy has nothing left that it can finish by itself.
func (t *Traffic) onlyStreams(view traffic.View) bool {
	if t.policy.Role != config.Proxy || t.now.Awaits != config.Drained || view.OnPorts || !view.Counted {
		return false
	}
	var streams bool
	for _, c := range view.Connections {
		switch {
		case c.Kind == traffic.Request && c.Silence >= policy.LongPoll, c.Kind == traffic.Stream:
			streams = true
		case c.Kind == traffic.Idle:
			// A proxy closes what is really idle at its signal. A stream or a websocket is silent most of the time.
			streams = streams || view.At.Sub(t.serving) > time.Second
		default:
			return false
		}
	}
	return streams
}

func (t *Traffic) whoIs(accepted []proc.Socket) []string {
	if len(accepted) == 0 {
		return nil
	}
	t.naming.Lock()
	defer t.naming.Unlock()
	var all []proc.Socket
	if t.namespace == 0 && time.Since(t.named) > 2*time.Second {
		all, _ = t.network.Sockets(0, proc.Connections, time.Now())
	}
	return t.nameClients(accepted, all)
}
