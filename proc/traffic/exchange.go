package traffic

import (
	"slices"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/sockdiag"
)

const (
	// pause is how long an answer that may come in parts must be silent to count as whole.
	pause = 250 * time.Millisecond
	// longestPause bounds the wait for the next part of an answer that has shown a slower pace.
	longestPause = 3 * time.Second
	// prompt is the time within which a reply needs no work of the app's own.
	prompt = 100 * time.Millisecond
	// streamAge is when an answer that comes in small parts is taken for a stream.
	streamAge = 5 * time.Second
	// ticketDoubt is how long what may be only TLS session tickets is not taken for an answer.
	ticketDoubt = 10 * time.Second
	// smallestHello is the size of a TLS hello with few extensions.
	smallestHello = 200
	// mostTicketWrites is OpenSSL's number.
	mostTicketWrites = 2
)

// notAnswers are the sizes of what a server sends that answers nothing: TLS's close_notify in 1.3 and 1.2, and HTTP's
// "100 Continue", plain and under both.
var notAnswers = []uint64{24, 31, 25, 47, 54}

// turn is who spoke last.
type turn int

const (
	nobody turn = iota
	client
	server
	// tied means that both spoke within one tick of the kernel's clock.
	tied
)

// exchange follows the requests and answers of one connection through its counters.
type exchange struct {
	sockdiag.Socket
	turn turn
	// asked and answered are when data last came in and last went out.
	asked, answered time.Time
	// heard is what the client has sent since the server last spoke.
	heard run
	// answers counts those that were seen to begin.
	answers int
	// parts, bytes and gap describe the last answer so far.
	parts int
	bytes uint64
	gap   time.Duration
	// found is set for an answer that was given before the first look, so that its parts are a guess.
	found bool
	// stale is set for a connection that had long been silent at the first look.
	stale bool
	// look is the number of the last look that saw it open.
	look int
}

// run is some segments that have come in one after another.
type run struct {
	since           time.Time
	bytes, segments uint64
}

func (r run) meanSize() uint64 { return r.bytes / max(1, r.segments) }

func newExchange(s sockdiag.Socket, now time.Time, horizon time.Duration) *exchange {
	e := &exchange{Socket: s, asked: now.Add(-s.SinceReceived), answered: now.Add(-s.SinceSent), found: true}
	e.heard = run{since: e.asked, bytes: s.Received / uint64(max(1, s.SegmentsIn)), segments: 1}
	e.stale = min(s.SinceReceived, s.SinceSent) > horizon
	switch {
	case s.SegmentsIn == 0 && s.SegmentsOut == 0:
	case !isAnswer(written(s)):
		e.turn = client
	case s.SegmentsIn == 0, s.SegmentsIn == 1 && s.SinceSent == s.SinceReceived:
		e.turn = server
	default:
		e.turn = lastSpeaker(s)
	}
	if e.turn == server {
		e.guessParts()
	}
	return e
}

// guessParts allows each request two segments of answer, for a head and a body. Any more are taken for the last one's.
func (e *exchange) guessParts() {
	e.parts = max(1, int(e.SegmentsOut)-2*int(e.SegmentsIn)+1)
	e.bytes = e.Sent / uint64(max(1, e.SegmentsOut)) * uint64(e.parts)
	if e.parts > 1 {
		e.gap = e.answered.Sub(e.asked) / time.Duration(e.parts-1)
	}
}

func written(s sockdiag.Socket) uint64 { return s.Sent + s.Unsent }

func isAnswer(bytes uint64) bool { return bytes > 0 && !slices.Contains(notAnswers, bytes) }

func lastSpeaker(s sockdiag.Socket) turn {
	// A request carries the acknowledgement of the answer before it. One that comes later acknowledges an answer.
	acknowledged := s.SinceAck < s.SinceSent && s.SinceSent-s.SinceAck < pause
	switch {
	case s.SinceReceived < s.SinceSent:
		return client
	case s.SinceSent < s.SinceReceived, acknowledged:
		return server
	}
	return tied
}

// update takes in a later reading.
func (e *exchange) update(s sockdiag.Socket, now time.Time) {
	heard := s.SegmentsIn > e.SegmentsIn && s.Received > e.Received
	wrote := written(s) - min(written(s), written(e.Socket))
	if heard {
		if e.turn != client || isAnswer(wrote) {
			e.heard = run{since: now}
		}
		e.heard.bytes += s.Received - e.Received
		e.heard.segments += uint64(s.SegmentsIn - e.SegmentsIn)
		e.asked, e.turn = now.Add(-s.SinceReceived), client
		e.parts, e.bytes, e.gap, e.found, e.stale = 0, 0, 0, false, false
	}
	if isAnswer(wrote) {
		e.noteAnswer(wrote, now.Add(-s.SinceSent))
	}
	if heard && isAnswer(wrote) {
		e.turn = lastSpeaker(s)
	}
	if s.Sent > e.Sent && e.turn == server {
		e.answered = now.Add(-s.SinceSent)
	}
	e.Socket = s
}

func (e *exchange) noteAnswer(bytes uint64, at time.Time) {
	// A head and a body that follow each other this closely are one part.
	const together = 10 * time.Millisecond
	switch since := at.Sub(e.answered); {
	case e.turn != server, e.onlyTickets(at, func() int { return mostTicketWrites }):
		e.answers++
		e.parts, e.bytes, e.gap = 1, 0, 0
	case since > together:
		e.parts++
		e.gap = max(e.gap, since)
	}
	e.turn, e.answered, e.bytes = server, at, e.bytes+bytes
	e.found, e.stale = false, false
}

// settle breaks a tie. The kernel calls a socket interactive from when it replies promptly until its timer has to
// acknowledge something for it. Two small segments in a row are acknowledged with no timer, so both ends can be left
// interactive. The client's end is known only if it is on this host.
func (e *exchange) settle(serverInteractive, clientInteractive bool, now time.Time) {
	switch {
	case !serverInteractive:
		e.turn = client
	case !e.acknowledged(now):
	case clientInteractive && lastSpeaker(e.Socket) == tied && e.SegmentsIn > e.SegmentsOut:
		e.turn = client
	default:
		e.turn = server
	}
}

// acknowledged reports whether the kernel's delayed acknowledgement of the last request is past.
func (e *exchange) acknowledged(now time.Time) bool {
	return now.Sub(e.asked) > e.AckDelay+20*time.Millisecond
}

// unread leaves out the client's FIN, which the kernel counts as a byte.
func (e *exchange) unread() bool {
	return e.Unread > 1 || e.Unread == 1 && e.State == sockdiag.Established
}

func (e *exchange) kind(now time.Time, horizon time.Duration, ticketWrites func() int) Kind {
	left := e.State == sockdiag.CloseWait
	switch {
	case e.State == sockdiag.SynReceived:
		return Opening
	case e.stale && (e.turn == client || e.Unsent > 0):
		return Stream
	case e.stale, left && e.turn != client && e.Unsent == 0:
		return Idle
	case e.Inode == 0:
		return Queued
	case e.Unsent > 0:
		return Download
	case e.turn == client && e.chatters(now):
		return Stream
	case e.turn == client, e.unread():
		return Request
	case e.opening(now), e.onlyTickets(now, ticketWrites):
		return Opening
	case e.turn == tied:
		return Settling
	case e.turn == server:
		return e.answerKind(now, horizon)
	}
	return Idle
}

// chatters reports whether a client that has had an answer keeps sending small messages that get none, as on a websocket.
func (e *exchange) chatters(now time.Time) bool {
	const smallMessage = 128
	return e.SegmentsOut > 0 && e.heard.segments > 2 && e.heard.meanSize() < smallMessage && now.Sub(e.heard.since) > streamAge
}

// onlyReplied reports whether the client's last words are too few for a request, on a connection that has had a longer
// one. A websocket's pong is so, and its reply to a close.
func (e *exchange) onlyReplied() bool {
	const upgradeRequest, controlFrame = 120, 31
	return e.SegmentsOut > 0 && e.Received >= upgradeRequest && e.heard.meanSize() <= controlFrame
}

// opening reports whether the first request is about to come: after the connect, or after a TLS handshake.
func (e *exchange) opening(now time.Time) bool {
	if e.turn == nobody {
		return now.Sub(e.asked) < prompt+2*e.RoundTrip
	}
	hellos := e.hello() && e.Sent >= smallestHello
	return hellos && e.answered.Sub(e.asked) < prompt && now.Sub(e.answered) < pause+2*e.RoundTrip
}

func (e *exchange) hello() bool { return e.SegmentsIn <= 2 && e.Received >= smallestHello }

// unused reports whether nothing has passed but, at most, what looks like the hellos and the certificate of TLS.
func (e *exchange) unused() bool {
	const smallestCertificate = 600
	hellos := e.hello() && e.Sent >= smallestCertificate
	return e.turn == nobody || hellos && e.answered.Sub(e.asked) < pause
}

// onlyTickets reports whether the counters fit a TLS 1.3 handshake and a request, with the session tickets sent after
// that request had come in. They fit a few small and quick exchanges too.
func (e *exchange) onlyTickets(now time.Time, ticketWrites func() int) bool {
	const leastIn, leastOut, mostOut, tickets = 330, 1100, 10 << 10, 450
	sizes := e.Received >= leastIn && e.Sent >= leastOut && e.Sent <= mostOut
	times := e.answered.Sub(e.asked) < pause && now.Sub(e.answered) < ticketDoubt
	if !sizes || !times || e.SegmentsIn < 2 || e.SegmentsIn > 5 || e.SegmentsOut < 2 {
		return false
	}
	hello := 1 + int(e.Sent-tickets)/int(max(1, e.SegmentSize))
	return ticketWrites() > 0 && int(e.SegmentsOut) <= hello+ticketWrites()
}

// ticketWrites is in how many writes a server's TLS sends its session tickets once the client has ended the handshake.
func ticketWrites(members []*proc.Process) int {
	switch {
	case slices.ContainsFunc(members, (*proc.Process).IsGo):
		return 0
	case slices.ContainsFunc(members, (*proc.Process).IsNode):
		return 1
	}
	return mostTicketWrites
}

// answerKind tells an answer that is whole from one that is between two of its parts.
func (e *exchange) answerKind(now time.Time, horizon time.Duration) Kind {
	const largePart, largeAnswer = 512, 1 << 10
	silence, age := now.Sub(e.answered), now.Sub(e.asked)
	inParts := e.parts > 1 && e.answered.Sub(e.asked) > prompt/2
	if !inParts {
		mayGoOn := e.bytes >= largeAnswer || e.found && e.answered.Sub(e.asked) > prompt/2
		if mayGoOn && silence < pause && age < horizon {
			return Settling
		}
		return Idle
	}
	large := e.bytes/uint64(e.parts) >= largePart
	switch {
	case silence > min(max(pause, 2*e.gap), longestPause):
		return Idle
	case large && age < horizon:
		return Download
	case age < streamAge:
		return Settling
	}
	return Stream
}
