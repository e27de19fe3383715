package event

import (
	"slices"

	"softstop.example/softstop/orchestrate/report"
)

// KnownStage reports whether a stage is one that a target can be in.
func KnownStage(stage report.Stage) bool {
	return slices.Contains([]report.Stage{report.Drain, report.Terminate, report.Kill, StartStage}, stage)
}

// Valid reports whether an event about a target, which another process has made, is safe to count and to draw.
func Valid(body Body) bool {
	switch body := body.(type) {
	case Countdown:
		return KnownStage(body.Stage) && body.LeftMS >= 0
	case Pool:
		return min(body.Active, body.Queued, body.Completed, body.Dropped) >= 0
	case Hook:
		return min(body.Done, body.Total, body.MS) >= 0
	case Result:
		return body.ElapsedMS >= 0 && slices.Contains([]Outcome{
			Stopped, Drained, Incomplete, Killed, Held, Survived, Respawned, Aborted, Skipped, Denied, Started, Running, Failed,
		}, body.Outcome)
	case Phase, Progress, Note, Signal:
		return true
	}
	return false
}
