package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/estimate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/ui/text"
)

// countInterval spaces out the lines that only update a count.
const countInterval = time.Second

// printer writes events as lines or as JSON.
type printer struct {
	json bool
	// planShown means that the operator has just read the plan on this terminal.
	planShown bool
	details   bool
	// expect gives the time that a plan is expected to take.
	expect func(event.Plan) estimate.Estimate

	began time.Time
	names map[event.ID]string
	last  map[event.Subject]said
}

type said struct {
	state, line string
	at          time.Time
}

func (c *call) printer() *printer {
	nothing := func(event.Plan) estimate.Estimate { return estimate.Estimate{} }
	return &printer{json: c.json, details: c.details, expect: nothing, last: map[event.Subject]said{}}
}

// consume is an orchestrate.Consumer. It reads on after a write has failed, so that the feed does not grow.
func (p *printer) consume(feed *event.Feed, _ func(string)) {
	for batch := feed.Next(); batch != nil; batch = feed.Next() {
		_ = p.print(os.Stdout, batch)
	}
}

func (p *printer) print(to io.Writer, events []event.Event) error {
	var out bytes.Buffer
	for _, e := range events {
		if p.json {
			line, err := e.MarshalJSON()
			if err != nil {
				return err
			}
			out.Write(words.AppendJSONLine(nil, line))
			continue
		}
		for _, line := range p.lines(e) {
			out.WriteString(line + "\n")
		}
	}
	_, err := out.WriteTo(to)
	return err
}

// printJSON writes each value on a line of its own.
func printJSON[T any](values ...T) error {
	var out bytes.Buffer
	for _, value := range values {
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		out.Write(words.AppendJSONLine(nil, line))
	}
	_, err := out.WriteTo(os.Stdout)
	return err
}

func (p *printer) lines(e event.Event) []string {
	switch body := e.Body.(type) {
	case event.Plan:
		p.learn(e.Time, body)
		if p.planShown || len(body.Targets) == 0 {
			return nil
		}
		return text.Plan(body, p.expect(body), p.details)
	case event.Summary:
		return []string{text.Summary(body)}
	}
	what := p.sentence(e)
	if what == "" {
		return nil
	}
	lines := []string{fmt.Sprintf("%6.1fs  %s%s", e.Time.Sub(p.began).Seconds(), p.names[e.ID], text.Clean(what))}
	if result, ok := e.Body.(event.Result); ok {
		for _, line := range result.Log {
			lines = append(lines, "         | "+text.Clean(line))
		}
	}
	return lines
}

// learn takes the names from a plan.
func (p *printer) learn(began time.Time, plan event.Plan) {
	p.began, p.names = began, make(map[event.ID]string, len(plan.Targets))
	for i, name := range text.Names(plan) {
		p.names[plan.Targets[i].ID] = name + ": "
	}
}

// news reports whether an event's subject is in a new state, or has not been spoken of for a while.
func (p *printer) news(e event.Event) bool {
	about, state := e.Subject()
	var line string
	if progress, ok := e.Body.(event.Progress); ok { // which can change in ways that its line leaves out
		line = text.Progress(progress)
	}
	last, spoke := p.last[about]
	repeats := line != "" && line == last.line
	if spoke && last.state == state && (repeats || e.Time.Sub(last.at) < countInterval) {
		return false
	}
	p.last[about] = said{state, line, e.Time}
	return true
}

func (p *printer) spokeOf(e event.Event) bool {
	about, _ := e.Subject()
	_, spoke := p.last[about]
	return spoke
}

// sentence returns "" for an event that is not worth a line.
func (p *printer) sentence(e event.Event) string {
	worth := true
	switch body := e.Body.(type) {
	case event.Countdown:
		again := p.spokeOf(e)
		worth = p.news(e)
		if worth && again && !body.Deadline.IsZero() {
			return fmt.Sprintf("%s now has %s left", body.Stage, text.Duration(body.Deadline.Sub(e.Time)))
		}
	case event.Phase:
		worth = body.Phase != report.PhaseRunning
	case event.Pool:
		hasWork := body.Active+body.Queued > 0 || report.Pool(body).Lost()
		worth = (hasWork || p.spokeOf(e)) && p.news(e)
	case event.Progress:
		worth = p.news(e)
	case event.Hook:
		worth = body.State != report.Pending && p.news(e)
	}
	if !worth {
		return ""
	}
	return text.Event(e)
}

// printTable takes untrusted cells.
func printTable(rows [][]string) error {
	for _, cells := range rows {
		for i := range cells {
			cells[i] = text.Clean(cells[i])
		}
	}
	_, err := os.Stdout.WriteString(strings.Join(text.Columns(rows), "\n") + "\n")
	return err
}
