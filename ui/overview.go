package ui

import (
	"context"
	"reflect"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/ui/text"
)

const activityEvery = 2 * time.Second

// overview gathers what is known of one row, for the pane and the details. Details make a plan, so they are asked for
// once. Only the activity is kept up to date.
type overview struct {
	c   *console
	ctx context.Context
	row orchestrate.Row

	details  orchestrate.Details
	activity orchestrate.Activity
	past     []history.PastStep
	problem  error
}

// detailsMsg is the answer of Host.Details, with the row's past.
type detailsMsg struct {
	details orchestrate.Details
	past    []history.PastStep
	err     error
}

// activityMsg is an answer of Host.Activity that differs from the one before.
type activityMsg struct {
	activity orchestrate.Activity
	err      error
}

func (d *overview) load(ctx context.Context, delay time.Duration) tea.Cmd {
	d.ctx = ctx
	ref, name := d.row.Ref, event.Name(d.row.Host, d.row.Name)
	return tea.Batch(d.watch(delay), after(ctx, delay, func() tea.Msg {
		details, err := d.c.Host.Details(ctx, ref, d.c.Request.Settings, false)
		return detailsMsg{details, history.Past(name)[name], err}
	}))
}

func (d *overview) watch(delay time.Duration) tea.Cmd {
	if d.row.PID == 0 {
		return nil
	}
	ctx, ref, known, failing := d.ctx, d.row.Ref, d.activity, d.problem != nil
	return poll(ctx, delay, activityEvery, func() tea.Msg {
		activity, err := d.c.Host.Activity(ctx, ref)
		if failing == (err != nil) && reflect.DeepEqual(activity, known) {
			return nil
		}
		return activityMsg{activity, err}
	})
}

func (d *overview) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case detailsMsg:
		d.details, d.past, d.problem = msg.details, msg.past, msg.err
	case activityMsg:
		d.activity, d.problem = msg.activity, msg.err
		return d.watch(activityEvery)
	}
	return nil
}

// factList leaves out the facts that have no text.
type factList []text.Fact

func (f *factList) add(label, untrusted string) {
	if untrusted != "" {
		*f = append(*f, text.Fact{Label: label, Text: text.Clean(untrusted)})
	}
}

func (f factList) lines(indent string, width int) (lines []string) {
	for _, fact := range f {
		lines = append(lines, factLines(indent, fact, width)...)
	}
	return lines
}

// health is in the colour of its state, or "" if there is nothing to judge by.
func (d *overview) health() string {
	health := d.activity.Health
	if health.State == orchestrate.Stopping {
		return warn.Render(string(health.State))
	}
	if health.OK() {
		return good.Render(brief(string(health.State)))
	}
	return join(bad.Render(brief(string(health.State))), brief(health.Reason))
}

// standing is what the row is doing, among whom, and how it last stopped.
func (d *overview) standing() (facts factList) {
	facts.add("unknown", d.row.Unknown)
	facts.add("now", text.Progress(d.activity.Progress))
	facts.add("serves", text.Few(d.details.Serves))
	facts.add("depends on", text.Few(d.details.DependsOn))
	facts.add("supervisor", d.details.Supervisor)
	for _, past := range d.past {
		if past.Step == event.StopStep {
			past.Evidence = ""
			facts.add("last stop", text.Age(time.Since(past.Time))+" ago, "+text.Result(past.Result))
			break
		}
	}
	return facts
}

// stopping is how the row would be stopped, or why it would not be.
func (d *overview) stopping() (facts factList) {
	if d.row.PID != 0 {
		facts.add("refused", d.details.Refusal)
	}
	plan := event.Plan{Verb: event.VerbStop, Targets: d.details.Targets}
	for i, name := range text.Names(plan) {
		target := plan.Targets[i]
		if target.PID != d.row.PID || len(plan.Targets) > 1 {
			facts.add("target", name)
		}
		facts = append(facts, targetFacts(plan, target)...)
	}
	return facts
}

// targetFacts are a target's warnings and stages.
func targetFacts(plan event.Plan, target event.Target) (facts factList) {
	for _, warning := range target.Warnings {
		facts.add(text.WarningLabel, warning)
	}
	return append(facts, text.Facts(plan, target)...)
}

func (d *overview) process() (facts factList) {
	facts.add("command", d.row.Command)
	facts.add("user", d.row.User)
	if !d.row.Started.IsZero() {
		facts.add("up", text.Age(time.Since(d.row.Started)))
	}
	facts.add("ports", strings.Join(d.row.Ports, " "))
	facts.add("protected", d.row.Protected)
	return facts
}
