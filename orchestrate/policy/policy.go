// Package policy decides how a target is stopped. Decide is a pure function: it reads no process and no clock, so the
// plan, the list and the engine get the same answer from the same facts.
package policy

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/fault"
)

const (
	defaultTimeout   = 10 * time.Second
	defaultMaxExtend = 5 * time.Minute
	killTimeout      = 5 * time.Second
)

// Policy is how one target is stopped.
type Policy struct {
	// A stage that the command does not have is zero.
	Drain, Terminate, Kill Stage
	Role                   config.Role
	// Idle matches the title of a process that has no work in hand. It may be nil.
	Idle    *regexp.Regexp
	Clients Clients
	// Jobs is nil unless the target is a worker whose jobs can be counted.
	Jobs *Jobs
	// Rest is how long it must stay down before it is started again.
	Rest time.Duration
	// OKExit lists the exit codes that are clean, besides 0 and those of the signals that are sent.
	OKExit    []int
	MaxExtend time.Duration
	DrainOnly bool
	// Hold is how long the gate outlasts the target in a restart, or 0.
	Hold time.Duration
	// Spared is why the target is not killed unless the operator names it, or "".
	Spared   string
	Warnings []string
	// Refusal is why the stop must not begin, or nil.
	Refusal error
}

// Decide chooses the stages of a stop.
func Decide(f Facts) Policy {
	r := merge(f)
	p := Policy{
		Role: r.Role, Clients: clients(f, r), Idle: r.Idle, OKExit: r.OKExit, Spared: r.spared(),
		MaxExtend: *cmp.Or(f.Flags.MaxExtend, new(defaultMaxExtend)), DrainOnly: f.Flags.DrainOnly,
	}
	if f.Verb == event.VerbWatch {
		return p
	}
	if f.Verb != event.VerbKill {
		p.Drain = drain(f, r)
	}
	if f.Verb != event.VerbKill && !p.DrainOnly {
		p.Terminate = terminate(f, r)
	}
	if !p.DrainOnly {
		p.Kill = kill(f, p.Spared)
	}
	p.Jobs, p.Rest = jobs(f, r, p.Drain), r.Rest
	p.Warnings, p.Refusal = warnings(f, r, p), refusal(f, r, p)
	holdForRestart(f, r, &p)
	return p
}

// Spares reports whether a target is not to be killed. That does not depend on its supervisor.
func Spares(f Facts) bool { return merge(f).spared() != "" }

// kill keeps its actions when it is skipped, for the operator may still order it.
func kill(f Facts, spared string) Stage {
	return Stage{Name: report.Kill, Skipped: spared, Timeout: killTimeout, Actions: afterOnce(f, Kill{})}
}

func refusal(f Facts, r rules, p Policy) error {
	for _, a := range slices.Concat(r.Drain.Actions, r.Terminate.Actions) {
		if harm, ok := r.Harmful[a.Signal]; ok {
			return fault.New("%s would harm %s: %s", a.Signal, f.Process.Name, harm).
				Try("leave the signal out, and its profile picks the right one")
		}
	}
	if f.Process.Init && p.Drain.Skipped != "" {
		return fault.New("%s", p.Drain.Skipped).Try("add a softstop library to the app, or run it under an init such as tini")
	}
	return nil
}

// Planned lists the stages as the plan shows them.
func (p Policy) Planned() []event.PlannedStage {
	planned := []event.PlannedStage{}
	for _, stage := range []Stage{p.Drain, p.Terminate, p.Kill} {
		if stage.Name != "" {
			planned = append(planned, stage.planned())
		}
	}
	return planned
}
