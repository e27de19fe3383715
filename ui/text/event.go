package text

import (
	"fmt"
	"strings"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// Event writes what has happened to a target, without its name.
func Event(e event.Event) string {
	var line string
	switch body := e.Body.(type) {
	case event.Countdown:
		line = stageLine(body, Duration(body.Deadline.Sub(e.Time)))
	case event.Signal:
		line = "sent " + body.Signal
		if body.To != "" {
			line += " to " + body.To
		}
	case event.Phase:
		line = "reports " + string(body.Phase)
	case event.Pool:
		line = poolLine(report.Pool(body))
	case event.Hook:
		line = hookLine(body)
	case event.Progress:
		line = Progress(body)
	case event.Note:
		line = body.Text
	case event.Result:
		line = Result(body)
		runs := body.Step == event.StartStep && body.Outcome != event.Failed
		if runs && e.PID != 0 {
			line += fmt.Sprintf(" (PID %d)", e.PID)
		}
	}
	return Clean(line)
}

func stageLine(stage event.Countdown, left string) string {
	switch {
	case stage.Paused:
		return "paused"
	case stage.Held:
		return "held, and waits for the operator"
	case stage.Stage == "":
		return "resumed"
	case stage.Deadline.IsZero():
		return fmt.Sprintf("%s, %s", stage.Stage, stage.Action)
	}
	return fmt.Sprintf("%s: %s, up to %s", stage.Stage, stage.Action, left)
}

func poolLine(pool report.Pool) string {
	line := fmt.Sprintf("pool %s %s: %d active, %d queued, %d completed", pool.Name, pool.State, pool.Active, pool.Queued, pool.Completed)
	if pool.Dropped > 0 {
		line += fmt.Sprintf(", %d dropped", pool.Dropped)
	}
	return strings.TrimSpace(line + "  " + pool.Detail)
}

func hookLine(hook event.Hook) string {
	line := fmt.Sprintf("hook %s %s", hook.Name, hook.State)
	if hook.Action {
		line = fmt.Sprintf("%s: %s", hook.Name, hook.State)
	}
	if hook.Total > 0 {
		line += fmt.Sprintf(", %d of %d", hook.Done, hook.Total)
	}
	if hook.MS > 0 && hook.State != report.Running {
		line += " after " + MS(hook.MS)
	}
	return strings.TrimSpace(line + "  " + hook.Detail)
}
