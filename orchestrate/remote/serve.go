package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/fault"
)

// Serve is the far end of a link. It returns once the link has ended and what was begun is finished and recorded.
// open gets nil if there is no file. record gets each run but a watch, and may be nil.
func Serve(in io.Reader, out io.Writer, open func(*config.File) orchestrate.Host, record orchestrate.Consumer) error {
	// Caught and not ignored, because a service that is started from here would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	return serve(in, out, open, record)
}

type server struct {
	// ctx ends with the link.
	ctx    context.Context
	fail   context.CancelCauseFunc
	began  time.Time
	record orchestrate.Consumer

	// A write to a dead link can block for ever, so nothing that the engine or serve waits for may write.
	writing chan struct{}
	out     io.Writer

	mu        sync.Mutex
	handovers map[int]*handover
	running   sync.WaitGroup
}

func serve(in io.Reader, out io.Writer, open func(*config.File) orchestrate.Host, record orchestrate.Consumer) error {
	s := &server{began: time.Now(), record: record, out: out, writing: make(chan struct{}, 1), handovers: map[int]*handover{}}
	s.ctx, s.fail = context.WithCancelCause(context.Background())
	if _, err := out.Write(frame([]byte(greeting + version))); err != nil {
		return err
	}
	frames := newReader(in)
	go frames.watch(s.ctx, s.fail)
	go everyBeat(s.ctx, func() { s.send(reply{}) })
	go func() { s.fail(s.read(frames, open)) }()
	<-s.ctx.Done()
	// Once the lock has been held, keep adds no more.
	s.mu.Lock()
	clear(s.handovers)
	s.mu.Unlock()
	s.running.Wait()
	if err := context.Cause(s.ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (s *server) send(r reply) {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-s.ctx.Done():
		return
	}
	r.Up = time.Since(s.began)
	data, err := encode(r.retime(s.began, wireEpoch()))
	if err != nil && r.ID != 0 {
		data, err = encode(reply{Up: r.Up, ID: r.ID, Error: fault.Of(err).Try("select fewer processes")})
	}
	if err == nil {
		_, err = s.out.Write(data)
	}
	if err != nil {
		s.fail(err)
	}
}

func (s *server) answer(q request, r reply, err error) {
	if err != nil {
		r = reply{Error: fault.Of(err)}
	}
	r.ID = q.ID
	s.send(r)
}

func (s *server) read(frames *reader, open func(*config.File) orchestrate.Host) error {
	var host orchestrate.Host
	var unopened error = fault.New("the link was not opened")
	for {
		text, err := frames.next()
		if err != nil {
			return err
		}
		var q request
		decoder := json.NewDecoder(bytes.NewReader(text))
		// A setting that this release does not know must not be passed over.
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&q); err != nil {
			return fmt.Errorf("cannot read a request: %w", err)
		}
		switch {
		case q.Op == opPing:
		case q.Op == opOpen && host == nil:
			var file *config.File
			file, unopened = q.file()
			if unopened == nil {
				host = open(file)
			}
		case unopened != nil:
			go s.answer(q, reply{}, unopened)
		case q.Job != 0:
			s.route(q)
		default:
			go s.call(host, q)
		}
	}
}

// file reads the file that an opening request carries, which may be none, as this host sees it.
func (q request) file() (*config.File, error) {
	if q.Path == "" {
		return nil, nil
	}
	file, err := config.Parse(q.Path, q.Source)
	if err != nil {
		return nil, err
	}
	for _, service := range file.Services {
		service.Elsewhere = !slices.Contains(q.Here, service.Name)
	}
	return file, nil
}

func (s *server) call(host orchestrate.Host, q request) {
	var r reply
	var err error
	switch q.Op {
	case opFind:
		r.Listing.Rows, err = host.Find(s.ctx, q.Selection, q.Status)
	case opList:
		r.Listing, err = host.List(s.ctx, q.Selection, q.Since)
	case opMeasure:
		r.Figures, err = host.Measure(s.ctx, q.Refs, q.StopsBy)
	case opDetails:
		r.Details, err = host.Details(s.ctx, q.Ref, q.Settings, q.Inspect)
	case opActivity:
		r.Activity, err = host.Activity(s.ctx, q.Ref)
	case opLog:
		r.Log, err = host.Log(s.ctx, q.Ref, q.Log)
	case opEvidence:
		r.Text, err = host.Evidence(s.ctx, "", q.Path)
	case opPrepare:
		var job orchestrate.Job
		job, err = host.Prepare(s.ctx, q.Request)
		if err == nil {
			r.Plan = new(job.Plan())
			s.keep(q.ID, newHandover(job))
		}
	default:
		err = fault.New("its softstop cannot %.20q", q.Op).Try("install the same release of softstop on both hosts")
	}
	s.answer(q, r, err)
}

func (s *server) route(q request) {
	s.mu.Lock()
	h := s.handovers[q.Job]
	s.mu.Unlock()
	switch {
	case h == nil:
		go s.answer(q, reply{}, fault.New("the plan is closed"))
	case q.Op == opCommand:
		h.obey(q.Command)
	case q.Op == opStart:
		offer(h.start, q)
	case q.Op == opClose:
		offer(h.close, q)
	}
}

// offer puts a value in a channel with room for one. The first value stands.
func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

func (s *server) keep(id int, h *handover) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		h.Close()
		return
	}
	s.handovers[id] = h
	s.running.Go(func() {
		s.carry(id, h)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.handovers, id)
	})
}

// recordPatience is how long a finished run waits for the history.
const recordPatience = 5 * time.Second

// carry sees a job through from its plan to its record.
func (s *server) carry(id int, h *handover) {
	var start, closing request
	select {
	case start = <-h.start:
	case <-h.close:
	case <-s.ctx.Done():
	}
	if start.Op != opStart {
		h.Close()
		return
	}
	run, err := orchestrate.Begin(h, func(feed *event.Feed, _ func(string)) {
		if <-h.recorded && s.record != nil && h.Plan().Verb != event.VerbWatch {
			s.record(feed, func(text string) { h.feed.Put(event.Event{Time: time.Now(), Body: event.Note{Text: text}}) })
		}
	})
	defer h.feed.Close()
	go func() {
		s.answer(start, reply{}, err)
		for batch := h.feed.Next(); batch != nil; batch = h.feed.Next() {
			for _, e := range batch {
				s.send(reply{Job: id, Event: &e})
			}
		}
	}()
	if err != nil {
		return
	}
	select {
	case closing = <-h.close:
	case <-s.ctx.Done():
	}
	offer(h.recorded, !closing.Withdraw)
	h.goAlone()
	run.Wait(recordPatience)
	go s.answer(closing, reply{}, nil)
}
