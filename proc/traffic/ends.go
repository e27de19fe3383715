package traffic

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"softstop.example/softstop/proc/sockdiag"
)

var closingStates = sockdiag.Any(sockdiag.FinWait1, sockdiag.FinWait2, sockdiag.Closing, sockdiag.LastAck, sockdiag.TimeWait)

// ends is what is known of the connections that have closed.
type ends struct {
	followed bool

	mu sync.Mutex
	// destroyed has the last counters that the kernel has sent since the last look.
	destroyed []sockdiag.Socket

	// missing are the exchanges that have left the table and whose last counters have yet to come.
	missing map[uint64]ending
	// judged are the cookies of the connections judged since the first Cut, which can see one twice: closing and destroyed.
	judged map[uint64]bool
	// unanswered are the connections that have closed while their client was waiting.
	unanswered []ending
}

type ending struct {
	*exchange
	at time.Time
	// queued is set for a connection that was never accepted, and late for one that no look saw open.
	queued, late bool
	// download is set for one that had part of its answer.
	download bool
	// clientMayHaveLeft is set where only the kernel's TIME_WAIT can tell that the server closed first.
	clientMayHaveLeft bool
}

func (e *ends) add(s sockdiag.Socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.destroyed = append(e.destroyed, s)
}

func (e *ends) take() (destroyed []sockdiag.Socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	destroyed, e.destroyed = e.destroyed, nil
	return destroyed
}

// Follow has the watcher learn how each connection ends, which Cut needs. Looks must then keep coming.
func (w *Watcher) Follow() {
	if w.network != nil && !w.ends.followed {
		w.ends.followed = w.network.follow(w)
	}
}

// collectEnds accounts for the connections that the last look did not find open.
func (w *Watcher) collectEnds(now time.Time) {
	if w.ends.missing == nil {
		w.ends.missing = map[uint64]ending{}
	}
	for cookie, e := range w.exchanges {
		if e.look == w.looks {
			delete(w.ends.missing, cookie)
			continue
		}
		delete(w.exchanges, cookie)
		inFlight := w.kind(e, now).InFlight()
		if inFlight {
			w.answered++
		}
		if inFlight || w.ends.followed {
			w.ends.missing[cookie] = ending{exchange: e, at: now, queued: e.Inode == 0}
		}
	}
	for _, s := range w.ends.take() {
		w.judge(s, now)
	}
}

// judge takes in the last counters of a connection.
func (w *Watcher) judge(last sockdiag.Socket, now time.Time) {
	end, seen := w.ends.missing[last.Cookie]
	if e := w.exchanges[last.Cookie]; e != nil {
		end, seen = ending{exchange: e, at: now}, true
	}
	delete(w.exchanges, last.Cookie)
	delete(w.ends.missing, last.Cookie)
	if w.ends.judged[last.Cookie] {
		return
	}
	if w.ends.judged != nil {
		w.ends.judged[last.Cookie] = true
	}
	var waiting bool
	if seen && end.State != sockdiag.SynReceived {
		// The client's FIN is one byte more.
		end.clientMayHaveLeft = last.Received == end.Received+1
		end.download = w.kind(end.exchange, end.at) == Download
		waiting = w.wasWaiting(end.exchange, last, end.at)
	} else if w.cameIn(last) && last.Remote.Port() != 0 && !w.Sharing().any() {
		// One that came to the queue only as the listener closed has no peer's port left, and was as good as refused.
		end = ending{exchange: newExchange(last, now, w.server.Horizon), at: now, late: true, clientMayHaveLeft: last.Unread <= 1}
		waiting = end.turn == client
	}
	if waiting {
		end.queued = last.Wiped
		w.ends.unanswered = append(w.ends.unanswered, end)
	}
}

// wasWaiting reports whether the client of a connection that has closed was still owed something.
func (w *Watcher) wasWaiting(e *exchange, last sockdiag.Socket, at time.Time) bool {
	kind := w.kind(e, at)
	switch {
	case e.State == sockdiag.CloseWait && !e.unread():
		return false // it had given up, or wanted no answer
	case last.Wiped:
		return kind == Queued
	case kind == Download:
		// What the server has written is delivered even after its exit. It had more if it was waiting for room, or
		// was between two parts, and then wrote nothing but its FIN.
		return (e.Full || e.Unsent == 0 && !e.found) && written(last) <= written(e.Socket)+1
	}
	after := *e
	last.Unsent -= min(last.Unsent, 1) // the server's own FIN
	after.update(last, at)
	// A request that meets the close of a kept connection was never begun, and any server fails it.
	metClose := after.SegmentsOut > 0 && after.SegmentsIn > e.SegmentsIn && last.Unread > 1 && (!kind.InFlight() || after.answers > e.answers)
	return after.turn == client && !metClose && !after.stale && !after.onlyReplied() && !after.chatters(at)
}

// Cut counts the clients whose connection has closed, since a time, while they were waiting for an answer.
func (w *Watcher) Cut(ctx context.Context, since time.Time) (cut Cut) {
	if w.network == nil {
		return cut
	}
	closedFirst := w.lastLook()
	w.awaitEnds(ctx)
	for _, end := range w.ends.missing {
		if w.kind(end.exchange, end.at).InFlight() && end.State != sockdiag.CloseWait {
			w.ends.unanswered = append(w.ends.unanswered, end)
		}
	}
	clear(w.ends.missing)
	for _, end := range w.ends.unanswered {
		clientLeft := end.clientMayHaveLeft && !closedFirst[[2]netip.AddrPort{end.Local, end.Remote}]
		switch {
		case end.at.Before(since), clientLeft:
		case end.queued:
			cut.Queued++
		case end.download:
			cut.Downloads++
		case end.late:
			cut.Late++
		default:
			cut.Requests++
		}
	}
	return cut
}

// lastLook judges the connections that the kernel is still closing, and returns those that the server closed first.
func (w *Watcher) lastLook() map[[2]netip.AddrPort]bool {
	if w.ends.judged == nil {
		w.ends.judged = map[uint64]bool{}
	}
	r, err := w.network.read(openStates|closingStates, time.Now())
	if err != nil {
		return nil
	}
	w.take(r, &View{})
	closedFirst := map[[2]netip.AddrPort]bool{}
	for _, port := range w.ports {
		for _, s := range r.byPort[port] {
			if !closingStates.Has(s.State) {
				continue
			}
			closedFirst[[2]netip.AddrPort{s.Local, s.Remote}] = s.State != sockdiag.LastAck
			// What is left of a socket in TIME_WAIT has no counters.
			if s.SegmentSize != 0 {
				w.judge(s, r.began)
			}
		}
	}
	return closedFirst
}

// awaitEnds waits for the last counters of the connections that were in flight, which the kernel sends a moment late.
func (w *Watcher) awaitEnds(ctx context.Context) {
	awaited := func() bool {
		for _, end := range w.ends.missing {
			if w.kind(end.exchange, end.at).InFlight() {
				return true
			}
		}
		return false
	}
	for limit := time.Now().Add(pause); w.ends.followed && awaited() && ctx.Err() == nil && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
		w.collectEnds(time.Now())
	}
}
