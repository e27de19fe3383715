package history

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

// Query chooses runs. The zero Query is for all of them.
type Query struct {
	// Service is a target's name. It also stands for that name with a qualifier, and on any host.
	Service string
	Since   time.Time
	// Failed keeps the runs that did not end with exit code 0. With Service, it is that target's outcome that counts.
	Failed bool
	// Limit is the most runs, or 0 for no limit.
	Limit int
}

// fits reports whether the query is about a target, given by its event.Name.
func (q Query) fits(target string) bool {
	rest, found := strings.CutPrefix(target, q.Service)
	return found && (rest == "" || rest[0] == ':' || rest[0] == '@')
}

// admits reads the body of a record only for a query by service that the header does not rule out.
func (q Query) admits(entry *Entry, record *os.File) bool {
	failed := entry.Unfinished == CutShort || entry.Summary != nil && entry.Summary.Exit != event.ExitDone
	switch {
	case q.Failed && !failed:
		return false
	case q.Service == "":
		return true
	case entry.Count == len(entry.Targets) && !slices.ContainsFunc(entry.Targets, q.fits):
		return false
	}
	text, _ := io.ReadAll(io.NewSectionReader(record, 0, 4*keptBytes))
	planned := q.readResults(entry, text)
	if !q.Failed || planned == 0 {
		return planned > 0
	}
	unfinished := len(entry.Results) < planned
	return unfinished || slices.ContainsFunc(entry.Results, func(r TargetResult) bool { return r.Outcome.Exit(entry.Verb) != event.ExitDone })
}

// readResults gives an entry the results of the query's targets, and returns how many its plan called for.
func (q Query) readResults(entry *Entry, record []byte) (planned int) {
	for line := range bytes.Lines(record) {
		var e event.Event
		wanted := bytes.Contains(line, []byte(`"outcome"`)) || bytes.Contains(line, []byte(`"worst_ms"`))
		if !wanted || e.UnmarshalJSON(line) != nil {
			continue
		}
		switch body := e.Body.(type) {
		case event.Plan:
			for _, target := range body.Targets {
				if q.fits(event.Name(target.Host, target.Name)) {
					planned += len(body.Verb.Steps())
				}
			}
		case event.Result:
			if name := event.Name(e.Host, e.Target); q.fits(name) {
				entry.Results = append(entry.Results, TargetResult{name, body})
			}
		}
	}
	return planned
}

// TargetResult is a result with the name of its target.
type TargetResult struct {
	Target string `json:"target"`
	event.Result
}
