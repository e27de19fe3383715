// Package handover sees a server's clients from its old process to its new one. It keeps the gate closed over the gap,
// measures for how long they were refused all the same, and waits for them to come back.
package handover

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

const (
	lookInterval = 10 * time.Millisecond
	// otherPorts is how long a server that has passed its ready check is given to open the rest of its ports.
	otherPorts = time.Second
)

// ownDrains are the waits during which a program may have closed its listeners.
var ownDrains = []config.Condition{config.Drained, config.NoConnections, config.Idle, config.Exit}

// Gate is the part of source.Gate that outlasts the old process.
type Gate interface {
	Outlasts() bool
	Open()
}

// Handover is a source for the stop of a restart, and then wraps its start.
type Handover struct {
	Name string
	// Members lists the old processes.
	Members func() []*proc.Process
	// Listeners are those of the old process, in softstop's own network namespace.
	Listeners []proc.Socket
	Network   *source.Network
	Gate      Gate
	// Hold is how long clients wait for the old process to exit once it is asked to, and then for the new one.
	Hold time.Duration
	// Pause is how long after the request to drain policy.PauseEnds holds.
	Pause time.Duration
	// Checked means that the service has a ready check. Without one, it is ready when it listens.
	Checked bool
	// Rolling means that its traffic is to be waited for.
	Rolling bool
	// Crowd is how many targets the plan has.
	Crowd int

	changed   func()
	pauseEnds time.Time
	cancel    context.CancelFunc
	watching  sync.WaitGroup
	requests  requestCounter

	mu sync.Mutex
	// expires is zero until the old process has been asked to stop.
	expires time.Time
	gone    bool
	// missing are the listeners that were not there at the last look, which began at looked.
	missing []proc.Socket
	looked  time.Time
	// down is for how long clients have been refused, and refused names where.
	down    time.Duration
	refused []string
	expired bool
}

// Lasting leaves out the listeners whose address the next process is unlikely to have, if there are others: a port that
// the kernel has chosen, as for JMX, and beside a port any unix socket, whose name often holds a PID.
func Lasting(listeners []proc.Socket) []proc.Socket {
	for _, passing := range []func(proc.Socket) bool{
		func(l proc.Socket) bool { return l.Path != "" || l.Ephemeral() },
		func(l proc.Socket) bool { return l.Path != "" },
	} {
		if rest := slices.DeleteFunc(slices.Clone(listeners), passing); len(rest) > 0 {
			return rest
		}
	}
	return listeners
}

// Follow implements engine.Source.
func (h *Handover) Follow(changed func()) { h.changed = changed }

// Take implements engine.Source.
func (h *Handover) Take() engine.News { return engine.News{} }

// Meets implements engine.Source.
func (h *Handover) Meets(condition config.Condition) bool {
	return condition == policy.PauseEnds && !time.Now().Before(h.pauseEnds)
}

// Tell implements engine.Source.
func (h *Handover) Tell(now engine.Situation) {
	if h.cancel == nil {
		var ctx context.Context
		ctx, h.cancel = context.WithCancel(context.Background())
		h.watching.Go(func() { h.watch(ctx) })
	}
	if now.Requested && h.pauseEnds.IsZero() {
		h.pauseEnds = time.Now().Add(h.Pause)
		time.AfterFunc(h.Pause, h.changed)
	}
	// Until then the gate is the drain's, and lasts as long as the work in hand.
	asked := now.Stage.Name == report.Terminate || slices.Contains(ownDrains, now.Awaits)
	h.mu.Lock()
	defer h.mu.Unlock()
	if asked && h.expires.IsZero() {
		h.expires = time.Now().Add(h.Hold)
	}
}

// Settle implements engine.Source.
func (h *Handover) Settle(_ context.Context, gone bool) engine.Account {
	h.mu.Lock()
	defer h.mu.Unlock()
	if gone {
		h.gone, h.expires, h.missing, h.looked = true, time.Now().Add(h.Hold), h.Listeners, time.Now()
	}
	return engine.Account{}
}

// Close opens the gate, whatever has become of the restart.
func (h *Handover) Close() {
	if h.cancel != nil {
		h.cancel()
	}
	h.watching.Wait()
	h.Gate.Open()
}

func (h *Handover) interval() time.Duration {
	return lookInterval + time.Duration(h.Crowd)*100*time.Microsecond
}

func (h *Handover) watch(ctx context.Context) {
	h.requests.open(h.Listeners)
	defer h.requests.close()
	if h.Rolling {
		h.requests.noteBefore()
	}
	for proc.Sleep(ctx, h.interval()) {
		h.look()
		if h.Gate.Outlasts() {
			h.admitOwn(h.requests.waiting())
		}
	}
}

// look counts the time that clients are refused, and opens the gate when its time is up or its work is done.
func (h *Handover) look() {
	began := time.Now()
	missing := h.notListening(began)
	gated := h.Gate.Outlasts()
	if h.record(began, missing, gated) {
		h.Gate.Open()
	}
}

// record takes in a look, and reports whether the gate is to open.
func (h *Handover) record(began time.Time, missing []proc.Socket, gated bool) (open bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if began.Before(h.looked) {
		return false
	}
	refused := slices.DeleteFunc(slices.Clone(missing), func(l proc.Socket) bool { return gated && l.Path == "" })
	if len(refused) > 0 && !h.looked.IsZero() {
		h.down += began.Sub(h.looked)
	}
	for _, l := range refused {
		if !slices.Contains(h.refused, l.Name()) {
			h.refused = append(h.refused, l.Name())
		}
	}
	h.missing, h.looked = missing, began
	if gated && h.gone && len(missing) == 0 && !h.Checked {
		return true
	}
	ranOut := gated && !h.expires.IsZero() && began.After(h.expires)
	h.expired = h.expired || ranOut
	return ranOut
}

func (h *Handover) notListening(since time.Time) []proc.Socket {
	which := proc.TCPListeners
	if slices.ContainsFunc(h.Listeners, func(l proc.Socket) bool { return l.Path != "" }) {
		which |= proc.UnixSockets
	}
	if h.Crowd > 8 { // they share a reading
		since = since.Add(-h.interval() / 2)
	}
	all, _ := h.Network.Sockets(0, which, since)
	return slices.DeleteFunc(slices.Clone(h.Listeners), func(old proc.Socket) bool {
		return slices.ContainsFunc(all, func(now proc.Socket) bool { return replaces(now, old) })
	})
}

func replaces(now, old proc.Socket) bool {
	if !now.Listening || now.Path != old.Path || now.Local.Port() != old.Local.Port() {
		return false
	}
	at, was := now.Local.Addr(), old.Local.Addr()
	return at == was || at.IsUnspecified() || was.IsUnspecified()
}

// Ready follows the start. It opens the gate once the new process listens where the old one did, since many are taken
// to be ready before that, and adds to the result what clients have felt.
func (h *Handover) Ready(ctx context.Context, result *engine.Started) {
	if result.Outcome.Reached() {
		h.awaitListeners(ctx)
	}
	if h.Rolling {
		h.requests.noteGated()
	}
	h.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down == 0 {
		return
	}
	result.DownMS = max(1, h.down.Milliseconds())
	text := fmt.Sprintf("%s was down for %s", words.Few(h.refused, ", "), time.Duration(result.DownMS)*time.Millisecond)
	if h.expired {
		text += fmt.Sprintf(", after the hold of %s ran out", h.Hold)
	}
	result.Add(text)
}

func (h *Handover) awaitListeners(ctx context.Context) {
	h.mu.Lock()
	limit := h.expires
	h.mu.Unlock()
	if soon := time.Now().Add(otherPorts); h.Checked || limit.Before(soon) {
		limit = soon
	}
	for {
		h.look()
		h.mu.Lock()
		whole := len(h.missing) == 0
		h.mu.Unlock()
		if whole || time.Now().After(limit) || !proc.Sleep(ctx, h.interval()) {
			return
		}
	}
}
