package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

// These bound the cost of Past, which an operator waits for.
const (
	pastRuns  = 200
	pastBytes = 8 << 20
	// pastSteps is how many steps of one name are enough.
	pastSteps = 10
)

// PastStep is a stop or a start that the history holds.
type PastStep struct {
	event.Result
	Time time.Time
	Verb event.Verb
}

// Past returns the recent steps of some targets, newest first, by their event.Name. A history that cannot be read
// has none.
func Past(names ...string) map[string][]PastStep {
	past, wanted := map[string][]PastStep{}, map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	s, files, _ := records()
	budget := &io.LimitedReader{N: pastBytes}
	for _, name := range files[:min(len(files), pastRuns)] {
		if len(wanted) == 0 {
			break
		}
		file, err := s.open(name)
		if err != nil {
			continue
		}
		budget.R = file
		verb, results := resultsOf(bufio.NewReader(budget), wanted)
		file.Close()
		for _, e := range slices.Backward(results) {
			target := event.Name(e.Host, e.Target)
			past[target] = append(past[target], PastStep{e.Body.(event.Result), e.Time, verb})
			if len(past[target]) >= pastSteps {
				delete(wanted, target)
			}
		}
	}
	return past
}

// resultsOf returns the results that a record has for the wanted targets, apart from those that had nothing to do.
func resultsOf(record *bufio.Reader, wanted map[string]bool) (verb event.Verb, results []event.Event) {
	var h header
	first, _ := record.ReadBytes('\n')
	if json.Unmarshal(first, &h) != nil || h.Version != version {
		return "", nil
	}
	namesAll := h.Count == len(h.Targets)
	if namesAll && !slices.ContainsFunc(h.Targets, func(name string) bool { return wanted[name] }) {
		return "", nil
	}
	rest, _ := io.ReadAll(record)
	for line := range bytes.Lines(rest) {
		var e event.Event
		if !bytes.Contains(line, []byte(`"outcome"`)) || e.UnmarshalJSON(line) != nil {
			continue
		}
		result, isResult := e.Body.(event.Result)
		idle := result.AlreadyStopped || result.Outcome == event.Running || result.Outcome == event.Skipped
		if isResult && !idle && wanted[event.Name(e.Host, e.Target)] {
			results = append(results, e)
		}
	}
	return h.Verb, results
}
