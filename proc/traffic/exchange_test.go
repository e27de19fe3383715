package traffic

import (
	"testing"
	"time"

	"softstop.example/softstop/proc/sockdiag"
)

func TestSmallMessagesThatGetNoAnswerAreAStreamButAnUploadIsNot(t *testing.T) {
	for size, want := range map[uint64]Kind{11: Stream, 1024: Request} {
		now := time.Now()
		s := sockdiag.Socket{State: sockdiag.Established, Inode: 1, Flow: sockdiag.Flow{Received: 160, SegmentsIn: 1, Sent: 90, SegmentsOut: 1}}
		e := newExchange(s, now, time.Minute)
		for range 8 {
			now, s.Received, s.SegmentsIn, s.SinceSent = now.Add(time.Second), s.Received+size, s.SegmentsIn+1, s.SinceSent+time.Second
			e.update(s, now)
		}
		if got := e.kind(now, time.Minute, nil); got != want {
			t.Errorf("messages of %d bytes: got kind %d, want %d", size, got, want)
		}
	}
}

func TestKindsThatTakeTimeOrAnotherHost(t *testing.T) {
	const ms = time.Millisecond
	type flow = sockdiag.Flow
	for name, c := range map[string]struct {
		flow
		ticketWrites int
		want         Kind
	}{
		"just connected":              {flow{}, 2, Opening},
		"connected a while ago":       {flow{SinceSent: 900 * ms, SinceReceived: 900 * ms}, 2, Idle},
		"in a TLS handshake":          {flow{Received: 517, SegmentsIn: 1, Sent: 2900, SegmentsOut: 2, SinceSent: 30 * ms, SinceReceived: 34 * ms}, 2, Opening},
		"OpenSSL's tickets":           {flow{Received: 710, SegmentsIn: 3, Sent: 1314, SegmentsOut: 3, SinceSent: 2000 * ms, SinceReceived: 2044 * ms}, 2, Opening},
		"the same from Go":            {flow{Received: 710, SegmentsIn: 3, Sent: 1314, SegmentsOut: 2, SinceSent: 2000 * ms, SinceReceived: 2004 * ms}, 0, Idle},
		"Node's tickets and answer":   {flow{Received: 732, SegmentsIn: 4, Sent: 1503, SegmentsOut: 3, SinceSent: 2000 * ms, SinceReceived: 2004 * ms}, 1, Idle},
		"tickets long ago":            {flow{Received: 710, SegmentsIn: 3, Sent: 1314, SegmentsOut: 3, SinceSent: 11000 * ms, SinceReceived: 11004 * ms}, 2, Idle},
		"a request of 50 s":           {flow{Received: 90, SegmentsIn: 1, SinceSent: 50000 * ms, SinceReceived: 50000 * ms}, 2, Request},
		"a pong of two minutes ago":   {flow{Received: 400, SegmentsIn: 9, Sent: 150, SegmentsOut: 9, SinceSent: 120004 * ms, SinceReceived: 120000 * ms}, 2, Stream},
		"a download between parts":    {flow{Received: 90, SegmentsIn: 1, Sent: 1 << 20, SegmentsOut: 20, SinceSent: 90 * ms, SinceReceived: 2000 * ms}, 2, Download},
		"a download that has ended":   {flow{Received: 90, SegmentsIn: 1, Sent: 1 << 20, SegmentsOut: 20, SinceSent: 900 * ms, SinceReceived: 2800 * ms}, 2, Idle},
		"small parts, just begun":     {flow{Received: 90, SegmentsIn: 1, Sent: 400, SegmentsOut: 10, SinceSent: 90 * ms, SinceReceived: 1000 * ms}, 2, Settling},
		"small parts, for a while":    {flow{Received: 90, SegmentsIn: 1, Sent: 4000, SegmentsOut: 100, SinceSent: 90 * ms, SinceReceived: 10000 * ms}, 2, Stream},
		"large parts, for many hours": {flow{Received: 90, SegmentsIn: 1, Sent: 1 << 30, SegmentsOut: 1e5, SinceSent: 90 * ms, SinceReceived: 3 * time.Hour}, 2, Stream},
	} {
		c.SegmentSize = 1448
		now := time.Now()
		e := newExchange(sockdiag.Socket{State: sockdiag.Established, Inode: 1, Flow: c.flow}, now, time.Minute)
		if got := e.kind(now, time.Minute, func() int { return c.ticketWrites }); got != c.want {
			t.Errorf("%s: got kind %d, want %d", name, got, c.want)
		}
	}
}
