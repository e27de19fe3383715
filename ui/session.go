package ui

import (
	"context"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
)

// batchEvery bounds how often reports cause a frame.
const batchEvery = 15 * time.Millisecond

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
	// story belongs to Update while the console is open, and then to the session.
	story *story
	// A batch stays in batches until the story's owner takes it, so none is lost when the console closes. ready
	// says that there is one.
	batches chan []event.Event
	ready   chan struct{}
	// refused is closed once err says why nothing was sent.
	refused chan struct{}
	err     error
	// late holds the warnings that came after the last event.
	late []string

	mu      sync.Mutex
	started bool
	queued  []event.Command
}

// eventsMsg says that a launch has events for its story.
type eventsMsg struct{ launch *launch }

// refusedMsg says that a launch could not claim its targets.
type refusedMsg struct{ launch *launch }

// begin carries out a job, unless the session has been aborted.
func (s *session) begin(job orchestrate.Job) *launch {
	l := &launch{
		Job: job, story: newStory(job.Plan()),
		batches: make(chan []event.Event, 1), ready: make(chan struct{}, 1), refused: make(chan struct{}),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.aborted {
		return l
	}
	s.launches = append(s.launches, l)
	consumers := []orchestrate.Consumer{l.follow}
	if s.record != nil && !l.story.watching() {
		consumers = append(consumers, s.record)
	}
	s.running.Go(func() {
		run, err := orchestrate.Begin(l, consumers...)
		if err != nil {
			l.err = err
			close(l.batches)
			close(l.refused)
			return
		}
		run.Wait(patience)
		l.late = run.LateWarnings()
	})
	return l
}

// follow is an orchestrate.Consumer.
func (l *launch) follow(feed *event.Feed, _ func(string)) {
	defer close(l.batches)
	for batch := feed.Next(); batch != nil; batch = feed.Next() {
		l.batches <- batch
		select {
		case l.ready <- struct{}{}:
		default:
		}
		if _, last := batch[len(batch)-1].Body.(event.Summary); !last {
			time.Sleep(batchEvery)
		}
	}
}

// await is the command that waits for the next news of a launch.
func (l *launch) await(ctx context.Context) tea.Cmd {
	return func() tea.Msg {
		select {
		case <-l.ready:
			return eventsMsg{l}
		case <-l.refused:
			return refusedMsg{l}
		case <-ctx.Done():
			return nil
		}
	}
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
	command := event.Command{Op: op, ID: id}
	if l.started {
		l.Send(command)
	} else {
		l.queued = append(l.queued, command)
	}
}

func (s *session) sendAll(op event.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.launches {
		l.send(op, 0)
	}
}

// abort ends every run, and lets no other begin.
func (s *session) abort() {
	s.mu.Lock()
	s.aborted = true
	s.mu.Unlock()
	s.sendAll(event.Abort)
}

// detach tells the runs that nobody will answer for a paused or held target. It ends a watch.
func (s *session) detach() { s.sendAll(event.Detach) }

func (s *session) isAborted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.aborted
}

// close takes over the stories from a console that has closed, and returns a channel that is closed when all runs
// have ended.
func (s *session) close() <-chan struct{} {
	s.detach()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for _, l := range s.launches {
			for batch := range l.batches {
				// A panic here is the one that closed the console, and has been reported.
				_ = survive(func() { l.story.apply(batch) })
			}
		}
		s.running.Wait()
	}()
	return ended
}

// restartedAs returns the PID that the last plan started in the place of a process, or 0.
func (s *session) restartedAs(old orchestrate.Ref) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.launches) == 0 {
		return 0
	}
	for _, t := range s.launches[len(s.launches)-1].story.tracks {
		if t.Host == old.Host && t.PID == old.PID {
			return t.newPID
		}
	}
	return 0
}
