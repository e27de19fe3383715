package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Entry is a recorded run.
type Entry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	User string    `json:"user"`
	// SudoUser is who called sudo.
	SudoUser string     `json:"sudo_user,omitempty"`
	Verb     event.Verb `json:"verb"`
	// Targets names the first few of Count.
	Targets []string `json:"targets"`
	Count   int      `json:"count"`
	// Summary is nil unless the record reaches the end of the run. Unfinished then says why.
	Summary    *event.Summary `json:"summary"`
	Unfinished string         `json:"unfinished,omitempty"`
	// Results are set by a query for a service, and are that service's.
	Results []TargetResult `json:"results,omitempty"`
	// Slowest is set by Read alone.
	Slowest []Span `json:"slowest,omitempty"`
}

// Why an entry has no summary.
const (
	InProgress = "in progress"
	CutShort   = "cut short"
	TooNew     = "recorded by a newer softstop"
)

// Who is the user, as in "root (sudo by deploy)".
func (e Entry) Who() string {
	if e.SudoUser == "" || e.SudoUser == e.User {
		return e.User
	}
	return e.User + " (sudo by " + e.SudoUser + ")"
}

// List returns the runs of a query, the newest first.
func List(q Query) ([]Entry, error) {
	s, names, err := records()
	var entries []Entry
	for _, name := range names {
		began, _ := timeOf(name)
		if began.Before(q.Since) || q.Limit > 0 && len(entries) == q.Limit {
			break
		}
		file, err := s.open(name)
		if errors.Is(err, fs.ErrNotExist) { // it has just been pruned
			continue
		} else if err != nil {
			return nil, unreadable(err)
		}
		entry := readEntry(name, file)
		if q.admits(&entry, file) {
			entries = append(entries, entry)
		}
		file.Close()
	}
	return entries, err
}

// Read returns a run by its ID, or the newest for "last", with its events in the order of their times.
func Read(id string) (Entry, []event.Event, error) {
	s, names, err := records()
	name := strings.TrimSpace(id) + recordEnding
	switch last := strings.EqualFold(strings.TrimSpace(id), "last"); {
	case err != nil:
		return Entry{}, nil, err
	case len(names) == 0:
		return Entry{}, nil, fault.NoMatch("the history is empty").Try("each user has their own; this one is in %s", s)
	case last:
		name = names[0]
	case !slices.Contains(names, name):
		return Entry{}, nil, fault.NoMatch("the history has no run %q", id).Try("softstop history lists the IDs")
	}
	file, err := s.open(name)
	if err != nil {
		return Entry{}, nil, unreadable(err)
	}
	defer file.Close()
	entry := readEntry(name, file)
	if entry.Unfinished == TooNew {
		return entry, nil, fault.New("run %s was %s", entry.ID, TooNew).Try("upgrade softstop to read it")
	}
	text, err := io.ReadAll(io.NewSectionReader(file, 0, 4*keptBytes))
	if err != nil {
		return entry, nil, unreadable(err)
	}
	events := readEvents(text)
	entry.Slowest = slowest(events)
	return entry, events, nil
}

func records() (store, []string, error) {
	s, err := locate()
	if err != nil {
		return s, nil, unreadable(err)
	}
	names, err := s.names(recordEnding)
	if err != nil {
		return s, nil, unreadable(err)
	}
	return s, names, nil
}

func unreadable(err error) error {
	return fault.New("cannot read the history: %v", err).Try("it is kept in $XDG_STATE_HOME/softstop, or else ~/.local/state/softstop")
}

// readEntry reads only the first line and the last.
func readEntry(name string, file io.ReadSeeker) Entry {
	entry := Entry{ID: strings.TrimSuffix(name, recordEnding), Unfinished: CutShort}
	entry.Time, _ = timeOf(name)
	first, _ := bufio.NewReader(io.LimitReader(file, 1<<20)).ReadBytes('\n')
	var h header
	// A later version may give the other fields other types.
	_ = json.Unmarshal(first, &h.versioned)
	if h.Version > version {
		entry.Unfinished = TooNew
	}
	if h.Version != version || json.Unmarshal(first, &h) != nil {
		return entry
	}
	entry.Time, entry.User, entry.SudoUser = h.Time, proc.UserName(h.UID), h.SudoUser
	entry.Verb, entry.Targets, entry.Count = h.Verb, h.Targets, h.Count

	const longestSummary = 1 << 10
	size, _ := file.Seek(0, io.SeekEnd)
	_, _ = file.Seek(max(0, size-longestSummary), io.SeekStart)
	end, _ := io.ReadAll(file)
	for _, e := range readEvents(end) {
		if summary, ok := e.Body.(event.Summary); ok {
			entry.Summary, entry.Unfinished = &summary, ""
			return entry
		}
	}
	if writer := proc.Read(proc.Default(), h.PID); writer.Running() && writer.Stat().Started.Before(h.Time) {
		entry.Unfinished = InProgress
	}
	return entry
}

// readEvents passes over what is not an event: the header, a line that a crash has torn, a kind that is yet to come.
func readEvents(text []byte) (events []event.Event) {
	for line := range bytes.Lines(text) {
		var e event.Event
		if e.UnmarshalJSON(line) != nil {
			continue
		}
		// The first release named the evidence in the reason too.
		if result, ok := e.Body.(event.Result); ok && result.Evidence != "" {
			result.Reason = strings.TrimSuffix(result.Reason, "; see "+result.Evidence)
			e.Body = result
		}
		events = append(events, e)
	}
	// Counts that were deferred go to their place. The plan and the summary keep theirs, whatever a clock has done.
	between := events[min(1, len(events)):]
	if n := len(between); n > 0 && between[n-1].ID == 0 {
		between = between[:n-1]
	}
	slices.SortStableFunc(between, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	return events
}
