package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
)

// Name writes a target's name, with its host if it has one.
func Name(host, name string) string { return Clean(event.Name(host, name)) }

// Names writes the name of each target of a plan. Those that share a name are told apart by PID.
func Names(plan event.Plan) []string {
	names, uses := make([]string, len(plan.Targets)), map[string]int{}
	for i, target := range plan.Targets {
		names[i] = Name(target.Host, target.Name)
		uses[names[i]]++
	}
	for i, target := range plan.Targets {
		if uses[names[i]] > 1 {
			names[i] += fmt.Sprintf(" (%d)", target.PID)
		}
	}
	return names
}

// Fact is a labelled line about a target.
type Fact struct {
	Label, Text string
	// Skipped marks a stage that will not run.
	Skipped bool
}

const (
	// LabelWidth is the room that the label of any Fact needs.
	LabelWidth = 11
	// WarningLabel is the label of a Fact that warns.
	WarningLabel = "warning"
)

// Facts writes what a target waits for, and each of its stages with the reason for it.
func Facts(plan event.Plan, target event.Target) (facts []Fact) {
	var awaited grouped
	for _, wait := range Waits(plan, target, plan.Verb.Steps()[0]) {
		awaited.add(wait.Reason, Name(hostOf(plan, wait.ID), wait.Name))
	}
	for _, reason := range awaited.keys {
		facts = append(facts, Fact{Label: "waits for", Text: Few(awaited.names[reason]) + Clean(words.Aside(reason))})
	}
	for _, stage := range target.Stages {
		what := abridge(stage.Action) + ", up to " + MS(stage.TimeoutMS)
		if stage.Skipped {
			what = "skipped"
		}
		facts = append(facts, Fact{Clean(string(stage.Stage)), Clean(what + words.Aside(stage.Reason)), stage.Skipped})
	}
	return facts
}

// abridge keeps both ends of a command as long as a JVM's, which would push all else off a screen.
func abridge(command string) string {
	const head, tail = 120, 80
	runes := []rune(command)
	if len(runes) <= head+tail {
		return command
	}
	return string(runes[:head]) + " … " + string(runes[len(runes)-tail:])
}

// Stages writes a target's stages on one line: "QUIT → TERM → KILL", or "TERM, never killed". A stage of many
// actions goes by its name, or it would push the kill off the line.
func Stages(target event.Target) string {
	const longestLabel = 20
	var labels []string
	var spared string
	for _, stage := range target.Stages {
		switch {
		case stage.Skipped && stage.Stage == report.Kill && target.Spared:
			spared = ", never killed"
		case stage.Skipped:
		case stage.Stage == event.StartStage && target.StartsAs != "":
			labels = append(labels, "start as "+target.StartsAs)
		case stage.Stage == event.StartStage:
			labels = append(labels, "start")
		case len(stage.Label) > longestLabel:
			labels = append(labels, string(stage.Stage))
		default:
			labels = append(labels, cmp.Or(stage.Label, stage.Action))
		}
	}
	if labels == nil {
		return "nothing to send"
	}
	return Clean(strings.Join(labels, " → ") + spared)
}

// grouped collects names under keys, and keeps the order in which the keys came.
type grouped struct {
	keys  []string
	names map[string][]string
}

func (g *grouped) add(key, name string) {
	if g.names == nil {
		g.names = map[string][]string{}
	}
	if g.names[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.names[key] = append(g.names[key], name)
}

func hostOf(plan event.Plan, id event.ID) string {
	if id < 1 || int(id) > len(plan.Targets) {
		return ""
	}
	return plan.Targets[id-1].Host
}

// Waits lists the targets that a step waits for. Starts go in the reverse order of stops, but in a roll each follows
// its own stop at once.
func Waits(plan event.Plan, target event.Target, step event.Step) (waits []event.Wait) {
	if step == event.StopStep {
		return slices.Clone(target.WaitsFor)
	}
	if plan.Roll {
		return nil
	}
	for _, other := range plan.Targets {
		for _, wait := range other.WaitsFor {
			if wait.ID == target.ID {
				waits = append(waits, event.Wait{ID: other.ID, Name: other.Name, Reason: wait.Reason})
			}
		}
	}
	return waits
}

// Few joins the first few names.
func Few(names []string) string { return Clean(words.Few(names, ", ")) }
