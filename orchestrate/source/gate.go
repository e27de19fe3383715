package source

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/gate"
	"softstop.example/softstop/proc/traffic"
)

// uploadPause is the silence after which a request that was let through is taken to have all come in.
const uploadPause = 250 * time.Millisecond

// Gate is the guard that holds a target's new clients. It opens by itself when the target stops listening, or goes on
// listening after its signal.
type Gate struct {
	// Keep is set, before the gate is taken, to have it go on holding once the target has gone, until Open. That needs
	// the firewall: see Outlasts.
	Keep bool

	traffic *Traffic
	// taken is set until the gate opens, and whole while it holds every new client of the target.
	taken, whole atomic.Bool
	opener       atomic.Pointer[time.Timer]

	mu   sync.Mutex
	gate *gate.Gate
	// released is set once the holds on sockets have ended, and opened once all have.
	released, opened bool
	next             map[proc.SocketID]nextRequest
}

// nextRequest is the hold on a connection's next request, with the connection as it was when that began or ended.
type nextRequest struct {
	held bool
	traffic.Connection
}

var errLent = errors.New("its listener belongs to another process too, whose clients must not be held")

// Take implements engine.Guard. A server that is not in use is spared the time that a gate takes.
func (g *Gate) Take(context.Context) error {
	t := g.traffic
	t.mu.Lock()
	unused := t.unused()
	t.mu.Unlock()
	if unused && !g.Keep {
		return nil
	}
	t.looking.Lock()
	_, ok := t.look()
	var sharing traffic.Sharing
	if ok {
		sharing = t.watcher.Sharing()
	}
	t.looking.Unlock()
	tcp := slices.DeleteFunc(slices.Clone(t.listeners), func(l proc.Socket) bool { return l.UDP || l.Path != "" })
	own := slices.DeleteFunc(slices.Clone(tcp), func(l proc.Socket) bool { return sharing.Lent[l.ID] })

	g.mu.Lock()
	defer g.mu.Unlock()
	// The gap of a restart is worth holding even if the old process has closed its listeners by now.
	if g.opened || g.released && !g.Keep || !ok {
		return nil
	}
	var err error
	g.gate, err = gate.Close(gate.Server{Listeners: own, Rivalled: sharing.Rivalled, Members: t.members()})
	g.next = map[proc.SocketID]nextRequest{}
	if len(own) < len(tcp) {
		err = errLent
	}
	g.taken.Store(true)
	g.whole.Store(err == nil)
	return err
}

// Holds reports whether every new client of the target is being held.
func (g *Gate) Holds() bool { return g.whole.Load() }

// holdNext keeps each busy connection from beginning another request. It reports whether it has added a hold.
func (g *Gate) holdNext(view traffic.View) (added bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gate == nil || g.next == nil {
		return false
	}
	var wanted []proc.SocketID
	for _, c := range view.Connections {
		was, known := g.next[c.ID]
		switch {
		case c.ID == 0:
		case was.held && was.blocks(c):
			g.gate.LetThrough(c.ID)
			g.next[c.ID] = nextRequest{false, c}
		case !known && isBusy(c), known && !was.held && was.hasPassed(c):
			wanted, g.next[c.ID] = append(wanted, c.ID), nextRequest{true, c}
		}
	}
	return len(wanted) > 0 && len(g.gate.HoldNext(g.traffic.members(), wanted)) > 0
}

func isBusy(c traffic.Connection) bool {
	if c.Hello && c.Silence < time.Second { // a hold would break off the handshake
		return false
	}
	if c.Kind == traffic.Idle {
		return c.Answers > 0 || c.Reused && c.Silence < uploadPause
	}
	return c.Kind.InFlight() || c.Kind == traffic.Settling
}

// blocks reports whether the hold has dropped something that the present request needs: the rest of it, or what lets
// its answer go on.
func (was nextRequest) blocks(now traffic.Connection) bool {
	unfinished := now.Kind == traffic.Request || now.Kind == traffic.Opening || now.Unused || now.Backlog
	return unfinished && now.Dropped > was.Dropped
}

// hasPassed reports whether what was let through has come in, or gone out.
func (was nextRequest) hasPassed(now traffic.Connection) bool {
	switch {
	case now.Backlog:
		return false
	case now.Kind == traffic.Idle:
		return !now.Unused
	case now.Received == was.Received:
		return was.Backlog && now.Kind != traffic.Download || now.Answers > was.Answers
	}
	return now.Answers > was.Answers || now.Silence > uploadPause
}

// openSoon is called as the target is asked to stop.
func (g *Gate) openSoon(stage policy.Stage, clients policy.Clients) {
	switch {
	case policy.Has[policy.Call](stage), policy.Has[policy.Command](stage): // which may call on the target
		g.openAfter(0)
	case slices.Contains(stage.Actions, policy.Action(policy.Await{Until: config.Accepted})):
		// Its own drain accepts no more.
	default:
		g.openAfter(clients.Linger)
	}
}

// openAfter never blocks.
func (g *Gate) openAfter(delay time.Duration) {
	if earlier := g.opener.Swap(time.AfterFunc(delay, func() { g.open(g.Keep) })); earlier != nil {
		earlier.Stop()
	}
}

// Release implements engine.Guard.
func (g *Gate) Release(_ context.Context, gone bool) {
	if opener := g.opener.Load(); opener != nil {
		opener.Stop()
	}
	g.open(g.Keep && gone)
}

// Outlasts reports whether the gate is holding in a way that goes on when the target has gone.
func (g *Gate) Outlasts() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.gate != nil && g.gate.Outlasts()
}

// Open ends every hold. It may be called at any time, and more than once.
func (g *Gate) Open() { g.open(false) }

func (g *Gate) open(keepRules bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.released, g.next = true, nil
	g.opened = g.opened || !keepRules
	g.taken.Store(false)
	g.whole.Store(false)
	switch {
	case g.gate == nil:
	case keepRules:
		g.gate.OpenSockets()
	default:
		g.gate.Open()
	}
}
