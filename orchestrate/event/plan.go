package event

import "softstop.example/softstop/orchestrate/report"

// Verb is what a plan does.
type Verb string

// The verbs.
const (
	VerbStop    Verb = "stop"
	VerbKill    Verb = "kill"
	VerbStart   Verb = "start"
	VerbRestart Verb = "restart"
	VerbWatch   Verb = "watch"
)

// Steps lists what the verb does to each target.
func (v Verb) Steps() []Step {
	switch v {
	case VerbStart:
		return []Step{StartStep}
	case VerbRestart:
		return []Step{StopStep, StartStep}
	}
	return []Step{StopStep}
}

// Plan is the first event: what will be done, before anything is.
type Plan struct {
	Verb Verb `json:"verb"`
	// Targets are in the order in which they stop, or start for VerbStart. Target i has ID i+1.
	Targets []Target `json:"targets"`
	// Parallel is the most targets at a time, or 0 for all.
	Parallel int `json:"parallel,omitempty"`
	// Roll marks a restart with a limit. Each target then restarts in place, after those that it waits for are back.
	Roll bool `json:"roll,omitempty"`
	// DelayMS is the pause before a target takes the place of one that has finished.
	DelayMS int64 `json:"delay_ms,omitempty"`
	// KeepGoing lets a roll go on after a stop that has lost work.
	KeepGoing bool `json:"keep_going,omitempty"`
	// WorstMS is how long the plan takes if every stage runs to its deadline and none is extended.
	WorstMS  int64    `json:"worst_ms"`
	Warnings []string `json:"warnings,omitempty"`
}

// Target is one target of a plan.
type Target struct {
	ID   ID     `json:"id"`
	Host string `json:"host,omitempty"`
	Name string `json:"name"`
	// PID is 0 for a service of the file that is not running.
	PID int `json:"pid"`
	// Stamp tells the process from a later one with its PID, to its own host.
	Stamp int64  `json:"stamp,omitempty"`
	User  string `json:"user,omitempty"`
	// StartsAs is the user that its start runs as.
	StartsAs string `json:"starts_as,omitempty"`
	// Service is the name in softstop.yaml, if it has one.
	Service string `json:"service,omitempty"`
	// Role is proxy, app or store.
	Role string `json:"role"`
	// Spared means that it is not killed unless the operator names it: a data store, or --kill never.
	Spared bool           `json:"spared,omitempty"`
	Stages []PlannedStage `json:"stages"`
	// Clients are the PIDs of the plan's targets on this host that are connected to it, or write to its input.
	Clients []int `json:"clients,omitempty"`
	// WaitsFor must stop before this one stops, and start after it. In a roll they must be back before it stops.
	WaitsFor []Wait   `json:"waits_for"`
	Warnings []string `json:"warnings"`
}

// Name tells a target from those of its name on other hosts.
func Name(host, name string) string {
	if host != "" {
		return name + "@" + host
	}
	return name
}

// Wait is a target that stops first.
type Wait struct {
	ID     ID     `json:"id"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// PlannedStage is what a stage will do.
type PlannedStage struct {
	Stage  report.Stage `json:"stage"`
	Action string       `json:"action"`
	// Label is Action without arguments, which may hold secrets.
	Label     string `json:"label"`
	TimeoutMS int64  `json:"timeout_ms"`
	Skipped   bool   `json:"skipped,omitempty"`
	// Reason says where the action comes from, or why the stage is skipped.
	Reason string `json:"reason,omitempty"`
}
