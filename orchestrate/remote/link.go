package remote

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/proc/fault"
)

// conn is a stream to a far end that has greeted.
type conn struct {
	frames *reader
	out    io.Writer
	// ended says why the stream has run out.
	ended func() error
	// close ends reads and writes that are blocked.
	close func()
}

// link is the near end of one connection, and that host's orchestrate.Host. Once it has failed it stays so.
type link struct {
	name string
	made time.Time
	// lost is why the link before this one failed, if there was one.
	lost error
	ctx  context.Context
	fail context.CancelCauseFunc
	// ready is closed at the greeting, and gone when nothing is left of the connection.
	ready, gone chan struct{}
	wake        chan struct{}

	mu     sync.Mutex
	outbox []request
	lastID int
	calls  map[int]chan reply
	jobs   map[int]*farJob
}

func newLink(ctx context.Context, name string, open request, dial func(context.Context) (*conn, error)) *link {
	l := &link{
		name: name, made: time.Now(), ready: make(chan struct{}), gone: make(chan struct{}), wake: make(chan struct{}, 1),
		calls: map[int]chan reply{}, jobs: map[int]*farJob{},
	}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	l.post(open)
	go func() {
		defer close(l.gone)
		c, err := dial(l.ctx)
		if err != nil {
			l.fail(err)
			return
		}
		defer c.close()
		close(l.ready)
		go l.write(c.out)
		go func() { l.fail(l.read(c)) }()
		go everyBeat(l.ctx, func() { l.post(request{Op: opPing}) })
		c.frames.watch(l.ctx, l.fail)
	}()
	return l
}

// connected waits for the greeting.
func (l *link) connected(ctx context.Context) error {
	select {
	case <-l.ready:
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// post never blocks.
func (l *link) post(q request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.outbox = append(l.outbox, q)
		offer(l.wake, struct{}{})
	}
}

func (l *link) write(out io.Writer) {
	for {
		select {
		case <-l.wake:
		case <-l.ctx.Done():
			return
		}
		l.mu.Lock()
		batch := l.outbox
		l.outbox = nil
		l.mu.Unlock()
		for _, q := range batch {
			data, err := encode(q)
			if err != nil {
				l.fail(err)
				return
			}
			// The reader reports a broken stream, after the results that are still in it.
			if _, err := out.Write(data); err != nil {
				return
			}
		}
	}
}

func (l *link) read(c *conn) error {
	// origin is when the far end began, on this host's clock. The frame that travelled fastest gives the best figure.
	var origin time.Time
	for {
		text, err := c.frames.next()
		if errors.Is(err, io.EOF) {
			return c.ended()
		}
		if err != nil {
			return err
		}
		arrived := time.Now()
		var r reply
		if err := json.Unmarshal(text, &r); err != nil {
			return nonsense("%v", err)
		}
		if sample := arrived.Add(-r.Up); origin.IsZero() || sample.Before(origin) {
			origin = sample
		}
		if err := l.deliver(r.retime(wireEpoch(), origin), len(text)); err != nil {
			return err
		}
	}
}

func (l *link) deliver(r reply, size int) error {
	l.mu.Lock()
	job, call := l.jobs[r.Job], l.calls[r.ID]
	l.mu.Unlock()
	switch {
	case job != nil && r.Event != nil:
		return job.receive(*r.Event, size)
	case call != nil:
		offer(call, r)
	}
	return nil
}

func (l *link) call(ctx context.Context, q request) (r reply, err error) {
	answer := make(chan reply, 1)
	l.mu.Lock()
	l.lastID++
	q.ID = l.lastID
	l.calls[q.ID] = answer
	l.mu.Unlock()
	forget := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calls, q.ID)
	}
	l.post(q)
	select {
	case r = <-answer:
	case <-l.ctx.Done():
		return r, context.Cause(l.ctx)
	case <-ctx.Done():
		go func() {
			defer forget()
			select {
			case late := <-answer:
				if late.Plan != nil && q.Op == opPrepare {
					l.post(request{Op: opClose, Job: q.ID})
				}
			case <-l.ctx.Done():
			}
		}()
		return r, context.Cause(ctx)
	}
	forget()
	if r.Error != nil {
		r.Error.Text, r.Error.Hint = clip(r.Error.Text), clip(r.Error.Hint)
		return reply{}, r.Error
	}
	return r, nil
}

func (l *link) rows(ctx context.Context, q request) (orchestrate.Listing, error) {
	r, err := l.call(ctx, q)
	for i := range r.Listing.Rows {
		r.Listing.Rows[i].Host = l.name
	}
	r.Listing.Loads = r.Listing.Loads[:min(1, len(r.Listing.Loads))]
	for i := range r.Listing.Loads {
		r.Listing.Loads[i].Host = l.name
	}
	if err == nil {
		err = checkRows(r.Listing.Rows)
	}
	return r.Listing, err
}

func (l *link) Find(ctx context.Context, selection orchestrate.Selection, status bool) ([]orchestrate.Row, error) {
	listing, err := l.rows(ctx, request{Op: opFind, Request: orchestrate.Request{Selection: selection}, Status: status})
	return listing.Rows, err
}

func (l *link) List(ctx context.Context, selection orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	return l.rows(ctx, request{Op: opList, Request: orchestrate.Request{Selection: selection}, Since: since})
}

func (l *link) Measure(ctx context.Context, refs []orchestrate.Ref, settings *orchestrate.Settings) ([]orchestrate.Figures, error) {
	r, err := l.call(ctx, request{Op: opMeasure, Refs: refs, StopsBy: settings})
	for i := range r.Figures {
		r.Figures[i].Host = l.name
	}
	return r.Figures, err
}

func (l *link) Details(ctx context.Context, ref orchestrate.Ref, settings orchestrate.Settings, inspect bool) (orchestrate.Details, error) {
	r, err := l.call(ctx, request{Op: opDetails, Ref: ref, Request: orchestrate.Request{Settings: settings}, Inspect: inspect})
	if err == nil {
		err = checkDetails(r.Details)
	}
	if err != nil {
		return orchestrate.Details{}, err
	}
	r.Details.Row.Host = l.name
	for i := range r.Details.Targets {
		r.Details.Targets[i].Host = l.name
	}
	return r.Details, nil
}

func (l *link) Activity(ctx context.Context, ref orchestrate.Ref) (orchestrate.Activity, error) {
	r, err := l.call(ctx, request{Op: opActivity, Ref: ref})
	return r.Activity, err
}

func (l *link) Log(ctx context.Context, ref orchestrate.Ref, query orchestrate.LogQuery) (orchestrate.Log, error) {
	r, err := l.call(ctx, request{Op: opLog, Ref: ref, Log: query})
	return r.Log, err
}

func (l *link) Evidence(ctx context.Context, _, path string) (string, error) {
	r, err := l.call(ctx, request{Op: opEvidence, Path: path})
	return r.Text, err
}

func (l *link) Prepare(ctx context.Context, q orchestrate.Request) (orchestrate.Job, error) {
	r, err := l.call(ctx, request{Op: opPrepare, Request: q})
	if err != nil {
		return nil, err
	}
	if err := checkPlan(r.Plan, q.Verb); err != nil {
		l.fail(err)
		return nil, err
	}
	return newFarJob(l, r.ID, *r.Plan), nil
}

// patience is a context for a call that a host with a heartbeat could otherwise leave unanswered for ever.
func patience(limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), limit, fault.New("no answer in %s", limit))
}
