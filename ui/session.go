package ui

import (
	"sync"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

// session holds the console's runs. It outlives the screen, so that they can be aborted, awaited and summed up when
// there is no terminal any more.
type session struct {
	record  orchestrate.Consumer
	running sync.WaitGroup

	mu       sync.Mutex
	launches []*launch
	aborted  bool
}

// launch is an accepted plan. Commands wait in it while its hosts are still claiming the targets.
type launch struct {
	orchestrate.Job
	watch bool
	// story and err may be read once the session has closed.
	story *story
	err   error

	mu      sync.Mutex
	started bool
	queued  []event.Command
}

// begin carries out a job, unless the session has been aborted. follow gets its events, or refused the reason why
// there are none.
func (s *session) begin(job orchestrate.Job, follow orchestrate.Consumer, refused func(error)) *launch {
	l := &launch{Job: job, watch: job.Plan().Verb == event.VerbWatch, story: newStory(job.Plan())}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.aborted {
		return l
	}
	s.launches = append(s.launches, l)
	told := make(chan struct{})
	consumers := []orchestrate.Consumer{follow, func(feed *event.Feed, _ func(string)) {
		defer close(told)
		for batch := feed.Next(); batch != nil; batch = feed.Next() {
			// The board applies the same events, and reports a panic.
			_ = survive(func() { l.story.apply(batch) })
		}
	}}
	if s.record != nil && !l.watch {
		consumers = append(consumers, s.record)
	}
	s.running.Go(func() {
		run, err := orchestrate.Begin(l, consumers...)
		if err != nil {
			l.err = err
			refused(err)
			return
		}
		run.Wait(patience)
		<-told
		l.story.notes = append(l.story.notes, run.LateWarnings()...)
	})
	return l
}

// Start passes on the waiting commands before any step begins, so that an early abort comes ahead of the first signal.
func (l *launch) Start(emit func(event.Event)) error {
	if err := l.Job.Start(emit); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = true
	for _, command := range l.queued {
		l.Send(command)
	}
	return nil
}

func (l *launch) send(op event.Op, id event.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if command := (event.Command{Op: op, ID: id}); l.started {
		l.Send(command)
	} else {
		l.queued = append(l.queued, command)
	}
}

func (s *session) each(do func(*launch)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.launches {
		do(l)
	}
}

// abort ends every run, and lets no other begin.
func (s *session) abort() {
	s.mu.Lock()
	s.aborted = true
	s.mu.Unlock()
	s.each(func(l *launch) { l.send(event.Abort, 0) })
}

// detach tells the runs that nobody will answer for a paused or held target. It ends a watch.
func (s *session) detach() { s.each(func(l *launch) { l.send(event.Detach, 0) }) }

func (s *session) isAborted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.aborted
}

// close leaves the runs to themselves, and returns a channel that is closed when all have ended.
func (s *session) close() <-chan struct{} {
	s.detach()
	ended := make(chan struct{})
	go func() {
		s.running.Wait()
		close(ended)
	}()
	return ended
}
