package text

import (
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/words"
)

// RunSubject writes what a recorded run did: "stop nginx, orders.jar".
func RunSubject(e history.Entry) string {
	if e.Count > len(e.Targets) {
		return Clean(string(e.Verb) + " " + words.Count(e.Count, "target"))
	}
	return Clean(string(e.Verb)) + " " + Few(e.Targets)
}

// RunResult writes how it ended, or why that is not known.
func RunResult(e history.Entry) string {
	if e.Summary == nil {
		return e.Unfinished
	}
	return Summary(*e.Summary)
}
