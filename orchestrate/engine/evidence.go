package engine

import (
	"cmp"
	"context"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

const (
	// inquiryLead is how long before the end of the terminate stage the evidence is taken, so that KILL need not wait.
	inquiryLead = 500 * time.Millisecond
	// inquiryPatience is how long a kill that no deadline has led up to waits for it.
	inquiryPatience = 300 * time.Millisecond
)

var noEvidence = Evidence{Line: "it had not exited"}

// inquiry is the search for why a target is stuck.
type inquiry struct {
	// deadline is the one that it was begun for.
	deadline time.Time
	best     *Evidence
}

func (r *runner) inquiryDue() time.Time {
	if r.Stage.Name != report.Terminate || r.Deadline.IsZero() || r.inquiry.deadline.Equal(r.Deadline) {
		return time.Time{}
	}
	return r.Deadline.Add(-min(inquiryLead, r.Deadline.Sub(r.entered)/2))
}

func (r *runner) inquireAhead() {
	if passed(r.inquiryDue()) && !passed(r.Deadline) && !r.life.Gone() {
		r.inquire(r.Deadline)
	}
}

// inquire begins an inquiry. Nothing waits for its goroutine: a read of /proc can hang on a process that is stuck in
// the kernel.
func (r *runner) inquire(deadline time.Time) (done *bool) {
	best, done := new(noEvidence), new(false)
	r.inquiry = inquiry{deadline, best}
	ctx, cancel := context.WithTimeout(context.Background(), time.Until(deadline)*9/10)
	go func() {
		defer cancel()
		r.System.Explain(ctx, func(found Evidence) { r.post(func() { *best = found }) })
		r.post(func() { *done = true })
	}()
	return done
}

// evidence is the best that has come by the deadline. If there was none to lead up to, it is taken now.
func (r *runner) evidence() Evidence {
	ranOut := passed(r.Deadline) && r.Stage.Timeout > 0
	if !ranOut && !r.held {
		return r.inquireNow()
	}
	return *cmp.Or(r.inquiry.best, &noEvidence)
}

func (r *runner) inquireNow() Evidence {
	limit := time.Now().Add(inquiryPatience)
	done := r.inquire(limit)
	r.linger(limit, func() bool { return *done })
	return *r.inquiry.best
}

// withEvidence stores the evidence, and names its file in a result.
func (r *runner) withEvidence(evidence Evidence, result event.Result) event.Result {
	path, err := r.System.Save(context.Background(), evidence)
	if err != nil {
		r.note("cannot save why it was stuck: " + err.Error())
	}
	result.Evidence = path
	return result
}
