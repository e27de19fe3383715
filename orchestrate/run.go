package orchestrate

import (
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

// Consumer reads a run's events, from the Plan to the Summary, on a goroutine of its own. It can add a note to the
// run, such as a warning that it cannot do its job.
type Consumer func(feed *event.Feed, warn func(text string))

// Run is a plan being carried out.
type Run struct {
	job       Job
	began     time.Time
	done      chan struct{}
	consumers sync.WaitGroup

	mu       sync.Mutex
	feeds    []*event.Feed
	schedule *schedule
	summary  event.Summary
	over     bool
	late     []string
}

// Begin carries out a job's plan, and closes the job at the end. An error means that nothing was sent.
func Begin(job Job, consumers ...Consumer) (*Run, error) {
	plan := job.Plan()
	r := &Run{job: job, began: time.Now(), done: make(chan struct{})}
	r.schedule = newSchedule(plan, r.pause, job.Send)
	r.summary.Counts = map[event.Outcome]int{}
	for range consumers {
		r.feeds = append(r.feeds, event.NewFeed())
	}
	r.publish(event.Event{Time: r.began, Body: plan})
	if err := job.Start(r.emit); err != nil {
		job.Close()
		return nil, err
	}
	r.mu.Lock()
	r.schedule.open()
	r.finishIfDone()
	r.mu.Unlock()
	for i, consume := range consumers {
		r.consumers.Go(func() { consume(r.feeds[i], r.warn) })
	}
	return r, nil
}

// pause is the schedule's timer, and is called with the lock held.
func (r *Run) pause(ms int64, then func()) {
	time.AfterFunc(time.Duration(ms)*time.Millisecond, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.over {
			then()
		}
	})
}

func (r *Run) publish(e event.Event) {
	for _, feed := range r.feeds {
		feed.Put(e)
	}
}

func (r *Run) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		r.late = append(r.late, text)
	} else {
		r.publish(event.Event{Time: time.Now(), Body: event.Note{Text: text}})
	}
}

// LateWarnings are those of consumers that came after the summary, and so are in no feed. Call it after Wait.
func (r *Run) LateWarnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.late)
}

func (r *Run) emit(e event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	result, isResult := e.Body.(event.Result)
	if r.over || isResult && !r.schedule.finish(e.ID, result) {
		return
	}
	if progress, ok := e.Body.(event.Progress); ok && progress.OnlyStreams {
		r.schedule.yield(e.ID)
	}
	if !isResult {
		r.publish(e)
		return
	}
	// The start of what was never stopped is no news.
	if result.Step == event.StopStep || !r.schedule.leftRunning(e.ID) {
		result.AlreadyStopped = result.Outcome == event.Stopped && e.PID == 0
		e.Body = result
		if result.AlreadyStopped {
			r.summary.AlreadyStopped++
		}
		r.publish(e)
		r.summary.Counts[result.Outcome]++
		r.summary.Exit = max(r.summary.Exit, result.Outcome.Exit(r.schedule.plan.Verb))
	}
	r.finishIfDone()
}

func (r *Run) finishIfDone() {
	if r.over || r.schedule.unfinished > 0 {
		return
	}
	r.over = true
	r.summary.ElapsedMS = time.Since(r.began).Milliseconds()
	r.publish(event.Event{Time: time.Now(), Body: r.summary})
	for _, feed := range r.feeds {
		feed.Close()
	}
	go func() {
		r.job.Close()
		close(r.done)
	}()
}

// Send passes on a command of the operator. It never blocks.
func (r *Run) Send(command event.Command) { r.job.Send(command) }

// Done is closed when every target has its outcome.
func (r *Run) Done() <-chan struct{} { return r.done }

// Wait returns the summary once every target has its outcome, and the consumers have finished or have had patience
// to do so. One that is stuck on a dead terminal or disk is left behind.
func (r *Run) Wait(patience time.Duration) event.Summary {
	<-r.done
	finished := make(chan struct{})
	go func() {
		r.consumers.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(patience):
	}
	return r.summary
}
