package text

import (
	"fmt"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/event"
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

// Plan writes a plan as lines: a heading, then each target with its details indented under it.
func Plan(plan event.Plan) []string {
	heading := fmt.Sprintf("Plan: %s %s", plan.Verb, words.Count(len(plan.Targets), "target"))
	if plan.Parallel > 0 {
		heading += fmt.Sprintf(", %d at a time", plan.Parallel)
	}
	if plan.WorstMS > 0 {
		heading += ", " + MS(plan.WorstMS) + " at worst"
	}
	if plan.WorstMS > 0 && (plan.Verb == event.VerbStop || plan.Verb == event.VerbRestart) {
		heading += " unless extended"
	}
	lines := []string{Clean(heading)}
	for _, warning := range plan.Warnings {
		lines = append(lines, Clean("  warning: "+warning))
	}
	for _, target := range plan.Targets {
		facts := []string{"not running"}
		if target.PID != 0 {
			facts = []string{fmt.Sprintf("PID %d", target.PID), "user " + target.User}
		}
		if target.Role != "app" {
			facts = append(facts, target.Role)
		}
		lines = append(lines, Clean(fmt.Sprintf("%d. %s (%s)", target.ID, Name(target.Host, target.Name), strings.Join(facts, ", "))))
		for _, line := range Target(plan, target) {
			lines = append(lines, "   "+line)
		}
	}
	return lines
}

// TargetColumn is where the second of the two columns of Target begins.
const TargetColumn = 11

// Target writes what one target waits for, its stages and its warnings.
func Target(plan event.Plan, target event.Target) (lines []string) {
	add := func(head, rest string) { lines = append(lines, Clean(fmt.Sprintf("%-*s%s", TargetColumn, head, rest))) }
	waits := Waits(plan, target, plan.Verb.Steps()[0])
	for len(waits) > 0 {
		reason := waits[0].Reason
		var names []string
		waits = slices.DeleteFunc(waits, func(w event.Wait) bool {
			if w.Reason == reason {
				names = append(names, Name(hostOf(plan, w.ID), w.Name))
			}
			return w.Reason == reason
		})
		add("waits for", Few(names)+" ("+reason+")")
	}
	for _, stage := range target.Stages {
		what := stage.Action + ", up to " + MS(stage.TimeoutMS)
		if stage.Skipped {
			what = "skipped"
		}
		if stage.Reason != "" {
			what += " (" + stage.Reason + ")"
		}
		add(string(stage.Stage), what)
	}
	for _, warning := range target.Warnings {
		add("warning", warning)
	}
	return lines
}

func hostOf(plan event.Plan, id event.ID) string {
	if id < 1 || int(id) > len(plan.Targets) {
		return ""
	}
	return plan.Targets[id-1].Host
}

// Waits lists the targets that a step waits for. Starts go in the reverse order of stops.
func Waits(plan event.Plan, target event.Target, step event.Step) (waits []event.Wait) {
	if step == event.StopStep {
		return slices.Clone(target.WaitsFor)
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
