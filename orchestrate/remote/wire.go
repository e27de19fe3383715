package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/fault"
)

// A frame is mark, a text and a newline. JSON never holds a bare mark, so whatever a login script prints can be told
// from a frame, even with no newline after it. The far end speaks first, with greeting and version. Then the near
// end sends requests and the far end replies, in JSON.
const (
	mark     = '\x1e'
	greeting = "softstop link "
	// version changes when either end would misread the other. The greeting's form never changes.
	version = "2"

	maxFrame = 16 << 20
	// maxValues bounds the memory of a decoded frame, in which "{}," becomes a whole row.
	maxValues = 1 << 20

	beat = 2 * time.Second
	// silence is how long either end goes without a frame before it gives the other up.
	silence = 8 * beat
)

type op string

const (
	opPing     op = ""
	opOpen     op = "open"
	opFind     op = "find"
	opList     op = "list"
	opMeasure  op = "measure"
	opDetails  op = "details"
	opActivity op = "activity"
	opLog      op = "log"
	opEvidence op = "evidence"
	opPrepare  op = "prepare"
	opStart    op = "start"
	opCommand  op = "command"
	opClose    op = "close"
)

// request is a call of orchestrate.Host or orchestrate.Job. One with an ID gets a reply with that ID.
type request struct {
	Op op  `json:"op,omitempty"`
	ID int `json:"id,omitempty"`
	// Job is the ID of the request that prepared it.
	Job int `json:"job,omitempty"`
	orchestrate.Request
	Path   string `json:"path,omitempty"`
	Source []byte `json:"source,omitempty"`
	// Here names the services of the file that are on the host.
	Here    []string              `json:"here,omitempty"`
	Since   uint64                `json:"since,omitempty"`
	Refs    []orchestrate.Ref     `json:"refs,omitempty"`
	Ref     orchestrate.Ref       `json:"ref,omitzero"`
	Command event.Command         `json:"command,omitzero"`
	Status  bool                  `json:"status,omitempty"`
	StopsBy *orchestrate.Settings `json:"stops_by,omitempty"`
	Inspect bool                  `json:"inspect,omitempty"`
	Log     orchestrate.LogQuery  `json:"log,omitzero"`
	// Withdraw closes a job whose plan another host has refused.
	Withdraw bool `json:"withdraw,omitempty"`
}

// reply is an answer, an event of a job, or with neither a heartbeat.
type reply struct {
	// Up is the age of the link at the far end when this was sent.
	Up       time.Duration         `json:"up"`
	ID       int                   `json:"id,omitempty"`
	Error    *fault.Error          `json:"error,omitempty"`
	Listing  orchestrate.Listing   `json:"listing,omitzero"`
	Figures  []orchestrate.Figures `json:"figures,omitempty"`
	Details  orchestrate.Details   `json:"details,omitzero"`
	Activity orchestrate.Activity  `json:"activity,omitzero"`
	Log      orchestrate.Log       `json:"log,omitzero"`
	Text     string                `json:"text,omitempty"`
	Plan     *event.Plan           `json:"plan,omitempty"`
	Job      int                   `json:"job,omitempty"`
	Event    *event.Event          `json:"event,omitempty"`
}

// wireEpoch stands for the moment at which the far end began. Times cross the link as distances from it, so neither
// host's date matters, nor a step of its clock.
func wireEpoch() time.Time { return time.Unix(0, 0).UTC() }

// retime moves the times of a reply from one origin to another. It writes to nothing that the reply shares.
func (r reply) retime(from, to time.Time) reply {
	move := func(t time.Time) time.Time {
		if t.IsZero() {
			return t
		}
		return to.Add(t.Sub(from))
	}
	if r.Event != nil {
		e := *r.Event
		e.Time = move(e.Time)
		if stage, ok := e.Body.(event.Countdown); ok {
			stage.Deadline = move(stage.Deadline)
			e.Body = stage
		}
		r.Event = &e
	}
	r.Listing.Rows = slices.Clone(r.Listing.Rows)
	for i, row := range r.Listing.Rows {
		r.Listing.Rows[i].Started = move(row.Started)
	}
	r.Details.Row.Started = move(r.Details.Row.Started)
	return r
}

var errTooLarge = fmt.Errorf("a message is over the limit of %d MiB or %d values", maxFrame>>20, maxValues)

func tooLarge(text []byte) bool {
	return len(text) > maxFrame || bytes.Count(text, []byte{','}) > maxValues
}

func frame(text []byte) []byte { return append(append([]byte{mark}, text...), '\n') }

func encode[M request | reply](message M) ([]byte, error) {
	text, err := json.Marshal(message)
	if err == nil && tooLarge(text) {
		return nil, errTooLarge
	}
	return frame(text), err
}

// reader reads frames, and knows how long it has gone without one.
type reader struct {
	lines *bufio.Scanner
	// missed counts beats and not time, so that an end which was suspended first reads what has come meanwhile.
	missed atomic.Int64
}

func newReader(in io.Reader) *reader {
	r := &reader{lines: bufio.NewScanner(in)}
	r.lines.Buffer(nil, maxFrame+bufio.MaxScanTokenSize)
	r.lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		// A long frame on a slow link is a sign of life before it is whole. One that is cut short is no frame.
		if bytes.IndexByte(data, mark) >= 0 {
			r.missed.Store(0)
		}
		return bufio.ScanLines(data, false)
	})
	return r
}

// next returns the text of a frame, which holds until the next call.
func (r *reader) next() ([]byte, error) {
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if at := bytes.LastIndexByte(line, mark); at >= 0 {
			if tooLarge(line[at+1:]) {
				return nil, errTooLarge
			}
			return line[at+1:], nil
		}
	}
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		return nil, errTooLarge
	}
	return nil, io.EOF
}

// greeted reads up to the far end's greeting.
func (r *reader) greeted() error {
	for {
		text, err := r.next()
		if err != nil {
			return err
		}
		theirs, isGreeting := bytes.CutPrefix(text, []byte(greeting))
		if !isGreeting {
			continue
		}
		if string(theirs) != version {
			return fault.New("its softstop speaks version %.20q of the link, and this one speaks %q", theirs, version).
				Try("install the same release of softstop on both hosts")
		}
		return nil
	}
}

// watch fails a link that falls silent. A cut cable sends no FIN.
func (r *reader) watch(ctx context.Context, fail context.CancelCauseFunc) {
	everyBeat(ctx, func() {
		if r.missed.Add(1) >= int64(silence/beat) {
			fail(fmt.Errorf("nothing came over the link for %s", silence))
		}
	})
}

func everyBeat(ctx context.Context, do func()) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}
