package history

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
)

const (
	version = 1
	// Past detailBytes a record takes only signals, results and the summary, and past maxBytes only the summary.
	detailBytes = 3 << 20
	maxBytes    = 6 << 20
	// namedTargets keeps the first line short.
	namedTargets = 20
	// countInterval is how fresh the counts are for a watch that follows the record.
	countInterval = time.Second
)

// versioned is what the first line has in every version.
type versioned struct {
	Version int `json:"softstop_history"`
}

// header is the first line of a record. Events follow, one a line.
type header struct {
	versioned
	Time     time.Time  `json:"time"`
	UID      int        `json:"uid"`
	SudoUser string     `json:"sudo_user,omitempty"`
	PID      int        `json:"pid"`
	Verb     event.Verb `json:"verb"`
	Targets  []string   `json:"targets"`
	Count    int        `json:"count"`
}

// Record writes a run's events as they come. It is an orchestrate.Consumer.
func Record(feed *event.Feed, warn func(string)) {
	if err := record(feed); err != nil {
		warn("this run is not recorded in the history: " + err.Error())
	}
}

func record(feed *event.Feed) error {
	batch := feed.Next()
	if batch == nil {
		return nil
	}
	plan, _ := batch[0].Body.(event.Plan)
	if len(plan.Targets) == 0 {
		return nil
	}
	s, err := locate()
	if err != nil {
		return err
	}
	file, err := s.create(batch[0].Time, recordEnding)
	if err != nil {
		return err
	}
	defer file.Close()
	r := recorder{shown: map[event.ID][]*shown{}}
	head, err := json.Marshal(headerOf(batch[0].Time, plan))
	if err != nil {
		return err
	}
	r.lines = words.AppendJSONLine(nil, head)
	for first := true; batch != nil; batch, first = feed.Next(), false {
		for _, e := range batch {
			r.take(e)
		}
		before := blocks(r.written)
		if err := r.flush(file); err != nil {
			// On a full disk, making room is what lets the next run be recorded.
			s.keepBounded(s.tally(1))
			return err
		}
		if grown := blocks(r.written) - before; grown > 0 {
			if unpruned := s.tally(grown); first {
				s.keepBounded(unpruned)
			}
		}
	}
	return nil
}

func headerOf(at time.Time, plan event.Plan) header {
	h := header{versioned: versioned{version}, Time: at, UID: os.Geteuid(), SudoUser: os.Getenv("SUDO_USER"), PID: os.Getpid(), Verb: plan.Verb, Count: len(plan.Targets)}
	for _, target := range plan.Targets[:min(h.Count, namedTargets)] {
		h.Targets = append(h.Targets, event.Name(target.Host, target.Name))
	}
	return h
}

// recorder keeps each change of state. Of the counts that tick in between it keeps one for each countInterval, and
// the last, which it defers until the target's next stage or its result.
type recorder struct {
	lines   []byte
	written int64
	shown   map[event.ID][]*shown
}

type shown struct {
	about event.Subject
	state string
	// written is the time of its last line.
	written  time.Time
	deferred *event.Event
}

func (r *recorder) take(e event.Event) {
	size := r.written + int64(len(r.lines))
	limit := int64(detailBytes)
	switch e.Body.(type) {
	case event.Summary:
		limit = size
	case event.Signal, event.Result:
		limit = maxBytes
	}
	if size > limit || r.defers(e) {
		return
	}
	switch e.Body.(type) {
	case event.Countdown, event.Result:
		for _, s := range r.shown[e.ID] {
			if s.deferred != nil && size <= detailBytes {
				r.add(*s.deferred)
			}
			s.deferred = nil
		}
	}
	r.add(e)
}

func (r *recorder) defers(e event.Event) bool {
	switch e.Body.(type) {
	case event.Pool, event.Hook, event.Progress:
	default:
		return false
	}
	about, state := e.Subject()
	at := slices.IndexFunc(r.shown[e.ID], func(s *shown) bool { return s.about == about })
	if at < 0 {
		r.shown[e.ID] = append(r.shown[e.ID], &shown{about: about, state: state, written: e.Time})
		return false
	}
	s := r.shown[e.ID][at]
	if s.state == state && e.Time.Sub(s.written) < countInterval {
		s.deferred = new(e)
		return true
	}
	s.state, s.written, s.deferred = state, e.Time, nil
	return false
}

func (r *recorder) add(e event.Event) {
	e.Body = withoutSecrets(e.Body)
	if line, err := e.MarshalJSON(); err == nil {
		r.lines = words.AppendJSONLine(r.lines, line)
	}
}

func (r *recorder) flush(file *os.File) error {
	if len(r.lines) == 0 {
		return nil
	}
	n, err := file.Write(r.lines)
	r.lines, r.written = r.lines[:0], r.written+int64(n)
	return err
}

// withoutSecrets drops the arguments and the output of commands. Other consumers share the slices of a plan.
func withoutSecrets(body event.Body) event.Body {
	switch body := body.(type) {
	case event.Plan:
		body.Targets = slices.Clone(body.Targets)
		for i := range body.Targets {
			stages := slices.Clone(body.Targets[i].Stages)
			for j := range stages {
				stages[j].Action = stages[j].Label
			}
			body.Targets[i].Stages = stages
		}
		return body
	case event.Countdown:
		body.Action = body.Label
		return body
	case event.Hook:
		if body.Action {
			body.Detail = ""
		}
		return body
	case event.Result:
		body.Log = nil
		return body
	}
	return body
}
