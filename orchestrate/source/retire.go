package source

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/gate"
	"softstop.example/softstop/proc/traffic"
)

const (
	// wholeAfter is how long an answer is given to be written whole. It is well within the time for which the kernel
	// delays one.
	wholeAfter = 100 * time.Millisecond
	// unusedAfter is how long all connections must be silent before the idle ones are closed. A balancer turns to those
	// as the busy ones end, and a request that meets the close is lost.
	unusedAfter = 300 * time.Millisecond
	// closePatience is how long a server is given to close a connection whose input has ended.
	closePatience = time.Second
	// recently is how long ago a connection that has had a single request may have had it, and be taken for kept alive.
	recently = 5 * time.Second
)

// Retirement is the guard that ends a server's keep-alive connections behind the gate. A balancer would send its next
// request on one as the server exits, and cannot know that it is safe to send a POST again.
type Retirement struct {
	Traffic *Traffic

	known map[proc.SocketID]*retiring
	// used is when a request or an answer last passed on a connection that is not spared.
	used time.Time
}

// retiring is a connection whose answers are delayed.
type retiring struct {
	// answered is when an answer was first seen to wait, and unsent how much of it there was at the last look.
	answered time.Time
	unsent   int
	// ended is when the server was shown the end of its input.
	ended time.Time
	// spared marks one that is left to the rest of the drain.
	spared bool
}

// Take implements engine.Guard. It returns when only streams and long polls are left, and has then changed back all that
// is still open.
func (r *Retirement) Take(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, policy.LongPoll)
	defer cancel()
	t := r.Traffic
	r.known = map[proc.SocketID]*retiring{}
	for ctx.Err() == nil && t.Gate.Holds() {
		view, ok := t.lockAndLook()
		if !ok || !r.retire(view) {
			break
		}
		time.Sleep(min(max(drainInterval, time.Since(view.At)), wholeAfter/2))
	}
	retirer := gate.NewRetirer(t.members())
	for id := range r.known {
		_ = retirer.Delay(id, false)
	}
	return nil
}

// Release implements engine.Guard.
func (*Retirement) Release(context.Context, bool) {}

// retire takes each connection a step further, and reports whether any is still to be waited for.
func (r *Retirement) retire(view traffic.View) (waits bool) {
	for _, c := range view.Connections {
		state, last := r.known[c.ID], view.At.Add(-c.Silence)
		counts := c.Kind == traffic.Request || c.Kind == traffic.Idle
		if state != nil {
			counts = !state.spared
		}
		if counts && state != nil && state.unsent > 0 {
			last = view.At
		}
		if counts && last.After(r.used) {
			r.used = last
		}
	}
	retirer, nothingInFlight := gate.NewRetirer(r.Traffic.members()), view.InFlight() == 0
	for _, c := range view.Connections {
		// One that has had a single answer may be a websocket or a slow stream, and is left until the last.
		justAnswered := c.Kind == traffic.Idle && nothingInFlight && c.Silence < recently
		keptAlive := c.Reused || c.Answers > 1 || justAnswered
		betweenAnswers := c.Kind == traffic.Idle || c.Kind == traffic.Request
		if r.known[c.ID] == nil && keptAlive && betweenAnswers {
			r.known[c.ID] = &retiring{spared: retirer.Delay(c.ID, true) != nil}
		}
		switch state := r.known[c.ID]; {
		case c.Kind == traffic.Stream, c.Kind == traffic.Opaque:
		case state == nil:
			waits = waits || c.Kind != traffic.Idle
		case state.spared:
		case !state.ended.IsZero():
			waits = waits || view.At.Sub(state.ended) < closePatience
		default:
			waits = true
			state.step(retirer, c, view.At.Sub(r.used) >= unusedAfter)
		}
	}
	return waits
}

// step ends a connection's input once the server has said all that it has to. Some servers give up an answer at the
// end of their input, so one that comes in parts is spared.
func (s *retiring) step(retirer gate.Retirer, c traffic.Connection, quiet bool) {
	// A head and a body may be this far apart. More than a segment waits only for a slow client.
	const together, segment = 30 * time.Millisecond, 64 << 10
	was := s.unsent
	s.unsent = retirer.Unsent(c.ID)
	if s.unsent == 0 || was == 0 {
		s.answered = time.Now()
	}
	age := time.Since(s.answered)
	switch {
	case s.unsent > segment, s.unsent != was && age > together:
		s.spared = true
		_ = retirer.Delay(c.ID, false)
	case age >= wholeAfter, s.unsent == 0 && c.Kind == traffic.Idle && quiet:
		s.ended, s.spared = time.Now(), retirer.EndInput(c.ID) != nil
	}
}
