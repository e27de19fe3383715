package engine

import (
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

// sparedNoteAfter keeps quiet about what finishes at once, as the reader of a pipe does.
const sparedNoteAfter = time.Second

// sweeping is what the operator has been told of the processes that outlive the main one.
type sweeping struct {
	sparedSince time.Time
	noted       bool
}

// sweep gives TERM to what has outlived the main process, and says what it leaves to finish.
func (r *runner) sweep() {
	if r.life.Others == 0 {
		return
	}
	reached, spared := r.System.Sweep(false)
	r.noteSwept(reached)
	switch s := &r.sweeping; {
	case len(spared) == 0, s.noted:
	case s.sparedSince.IsZero():
		s.sparedSince = time.Now()
	case passed(s.sparedSince.Add(sparedNoteAfter)):
		s.noted = true
		r.note("has exited; waiting for " + words.Few(spared, ", ") + " to finish")
	}
}

// sweepAtDeadline sees to it that nothing is killed without having been asked. It reports whether that has earned time.
func (r *runner) sweepAtDeadline() bool {
	if r.life.Gone() {
		return false
	}
	reached, _ := r.System.Sweep(true)
	r.noteSwept(reached)
	if len(reached) > 0 {
		r.grant(time.Now().Add(r.Stage.Timeout))
	}
	return !passed(r.Deadline)
}

func (r *runner) noteSwept(reached []string) {
	if len(reached) > 0 {
		r.emit(event.Signal{Signal: proc.TERM.String(), To: words.Few(reached, "; ")})
	}
}
