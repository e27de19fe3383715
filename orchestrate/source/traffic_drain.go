package source

import (
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/traffic"
)

const (
	// drainInterval is the time between two looks at a server that has requests in flight.
	drainInterval = 3 * time.Millisecond
	// poolInterval is the time between two reports of them.
	poolInterval = 100 * time.Millisecond
	// afterAnswer lets a server write the body that follows a head, and note what it has done.
	afterAnswer = 6 * time.Millisecond
	// quietPatience is how long a server with a handler for TERM may go on taking requests once its first have ended.
	quietPatience = 300 * time.Millisecond
	// opaquePatience is how long a connection is waited for when nothing says whether it is busy.
	opaquePatience = 5 * time.Second
	// progressPatience is how recent an answer must be to earn more time, and earned is how much it earns at once.
	progressPatience, earned = 10 * time.Second, 2 * time.Second
)

// wait is a drain's wait for a condition of the traffic.
type wait struct {
	until config.Condition
	over  bool
	began time.Time
	// first has the requests that were in hand as the wait began and have yet to end. It is nil before the first look.
	first map[uint64]firstRequest
	// firstCount is the count of answers by which those of them that were in a queue with no names will have ended.
	firstCount int
	// firstEnded is when the last of those did, and quiet since when nothing has been waited for.
	firstEnded, quiet time.Time
	wasBusy           bool

	// fewest is the lowest count in flight so far, and progressed when it last fell or a download moved.
	fewest     int
	progressed time.Time
}

type firstRequest struct {
	answers   int
	answering bool
}

// await begins or ends a wait. It needs the lock mu.
func (t *Traffic) await(until config.Condition) {
	t.poller.stop()
	if t.wait.until == config.Accepted && t.wait.wasBusy {
		// The program's own drain, which comes next, is to have all of its time.
		t.news.Needs = time.Now().Add(t.now.Stage.Timeout)
		t.changed()
	}
	t.wait.until = ""
	switch until {
	case config.Answered, config.Accepted:
		t.wait = wait{until: until, began: time.Now(), over: t.unused()}
		if !t.wait.over {
			t.poller.start(0, drainInterval, t.poll)
		}
	case config.NoConnections:
		t.wait = wait{until: until, began: time.Now(), over: !t.Serves() && t.readable}
		t.poller.start(0, awaitInterval, t.poll)
	}
}

func (t *Traffic) poll() {
	view, ok := t.lockAndLook()
	if !ok {
		return
	}
	cost := time.Since(view.At)
	t.mu.Lock()
	w, clients := &t.wait, t.policy.Clients
	holdsNext := w.until == config.Answered && clients.Cut
	t.mu.Unlock()
	// A request may have come in between the look and a hold, which only another look can show.
	unsure := holdsNext && t.Gate.holdNext(view)

	t.mu.Lock()
	if w.until != "" && !view.At.Before(w.began) {
		w.over = w.judge(view, t.awaited(view), clients, t.Gate.Holds()) && !unsure
	}
	wake := w.over || time.Since(t.shownAt) > poolInterval
	t.mu.Unlock()
	if wake {
		t.changed()
	}
	// Thousands of connections are not to cost a whole core.
	if cost > drainInterval {
		time.Sleep(min(cost, lookInterval))
	}
}

// awaited lists the connections that keep the wait from ending.
func (t *Traffic) awaited(view traffic.View) (busy []traffic.Connection) {
	clients, until := t.policy.Clients, t.wait.until
	// Beside a port, a unix socket is most often for control, with clients that never leave.
	opaqueMayWork := until == config.Answered && (len(t.Ports()) == 0 || !view.Counted)
	for _, c := range view.Connections {
		var waits bool
		switch c.Kind {
		case traffic.Queued:
			waits = true
		case traffic.Opening:
			waits = until == config.Answered || c.Silence < time.Second
		case traffic.Request:
			waits = until == config.Answered && (clients.Patience == 0 || c.Silence < clients.Patience)
		case traffic.Download, traffic.Settling:
			waits = until == config.Answered
		case traffic.Idle:
			// Where there is traffic, a client that has only just connected is slow, and not idle.
			waits = c.Unused && t.wait.wasBusy && c.Silence < time.Second
		case traffic.Opaque:
			isWork := until == config.Answered && clients.Busy
			mayBeWork := opaqueMayWork && c.Silence < opaquePatience
			waits = isWork || mayBeWork
		}
		if waits || until == config.NoConnections {
			busy = append(busy, c)
		}
	}
	return busy
}

// judge reports whether the wait is over. gated says whether new clients are held.
func (w *wait) judge(view traffic.View, busy []traffic.Connection, clients policy.Clients, gated bool) bool {
	w.followFirst(busy, view)
	if len(busy) > 0 {
		w.wasBusy, w.quiet = true, time.Time{}
		// Only a server that would cut its requests is worth keeping from its signal until steady traffic has a gap.
		impatient := !clients.Cut && w.until != config.NoConnections
		return impatient && len(w.first) == 0 && view.At.Sub(w.firstEnded) > quietPatience
	}
	if w.quiet.IsZero() {
		w.quiet = view.At
	}
	return !w.wasBusy || !gated || view.At.Sub(w.quiet) >= afterAnswer
}

// followFirst strikes out the first requests as they end, though their connections may have another by then.
func (w *wait) followFirst(busy []traffic.Connection, view traffic.View) {
	if w.first == nil {
		w.firstCount = view.Answered + len(busy)
	}
	left := map[uint64]firstRequest{}
	for _, c := range busy {
		request, among := w.first[c.Key]
		if w.first == nil {
			request, among = firstRequest{answers: c.Answers}, true
		}
		answered := request.answering || c.Answers > request.answers
		if c.Key == 0 && view.Answered >= w.firstCount {
			continue
		}
		unfinished := !answered || c.Kind == traffic.Download
		sameRequest := c.Answers <= request.answers+1
		if among && unfinished && sameRequest {
			request.answering = c.Kind == traffic.Download
			left[c.Key] = request
		}
	}
	if len(w.first) > 0 || w.first == nil {
		w.firstEnded = view.At
	}
	w.first = left
}

// track notes whether the requests in flight are still being answered.
func (w *wait) track(view traffic.View) {
	moving := func(c traffic.Connection) bool { return c.Kind == traffic.Download && c.Silence < earned }
	inFlight := view.InFlight()
	if inFlight < w.fewest || slices.ContainsFunc(view.Connections, moving) {
		w.progressed = view.At
	}
	if inFlight < w.fewest || w.fewest == 0 {
		w.fewest = inFlight
	}
}

// earnTime is called when a stage's time is up. It needs the lock mu.
func (t *Traffic) earnTime() {
	w, inFlight := &t.wait, t.view.InFlight()
	switch {
	case inFlight == 0 || t.policy.Clients.Uncounted:
	case t.now.Stage.Name == report.Terminate:
		// Requests that were left to the app keep the time that the drain did not use.
		if t.policy.Clients.Patience > 0 && !w.began.IsZero() && !t.view.Listening {
			t.news.Needs = w.began.Add(t.policy.Drain.Timeout)
		}
	case time.Since(w.progressed) < min(progressPatience, t.now.Stage.Timeout) && (t.Gate.Holds() || !t.view.Listening):
		t.news.Needs = time.Now().Add(earned)
	case w.until == config.Accepted:
		w.over, t.news.Needs = true, time.Now().Add(t.now.Stage.Timeout)
	case w.until == config.Answered:
		t.note("has " + words.Count(inFlight, "request") + " in flight at the end of the drain's time")
	}
}
