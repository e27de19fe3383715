package orchestrate

import (
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// Listing is the console's list.
type Listing struct {
	// Version changes when the rows do. Rows is nil if it equals the version that the caller has.
	Version uint64 `json:"version"`
	Rows    []Row  `json:"rows"`
	// Partial marks the first listing of a crowded host, which has the services but not the other processes. Ask
	// again at once.
	Partial bool `json:"partial,omitempty"`
	// Loads has one for each host, even when Rows is nil.
	Loads []Load `json:"loads,omitempty"`
}

// Load is how busy a host is.
type Load struct {
	Host string `json:"host,omitempty"`
	// Average is over a minute, and Memory is the percentage that is in use.
	Average float64 `json:"average"`
	Memory  float64 `json:"memory"`
}

// Row is a process, or a service of the file that is not running.
type Row struct {
	Ref
	// Parent is the PID of the process whose target this one is a part of, such as a worker's master, or 0.
	Parent  int       `json:"parent,omitempty"`
	Name    string    `json:"name"`
	User    string    `json:"user,omitempty"`
	Command string    `json:"command,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Ports has the busiest first.
	Ports []string `json:"ports,omitempty"`
	// InFile marks a service of softstop.yaml, and Reports an app with a report socket.
	InFile  bool `json:"in_file,omitempty"`
	Reports bool `json:"reports,omitempty"`
	// Worker marks a service that need not listen: a JVM, a program with a profile, a supervised process, or a steady
	// client of a service on its host.
	Worker bool `json:"worker,omitempty"`
	// Unknown says why softstop cannot tell whether a service of the file runs.
	Unknown string `json:"unknown,omitempty"`
	// Protected says why it can never be stopped from here.
	Protected string `json:"protected,omitempty"`
	// Activity is set by Find, with status.
	Activity
}

// IsService reports whether the row is in the file, instrumented, listening or a worker.
func (r Row) IsService() bool { return r.InFile || r.Reports || len(r.Ports) > 0 || r.Worker }

// Activity is what a target is doing.
type Activity struct {
	// App is set for an app that reports.
	App      *App           `json:"app,omitempty"`
	Progress event.Progress `json:"progress,omitzero"`
	// Busy counts the requests and tasks in hand. It is nil if they cannot be seen.
	Busy   *int   `json:"busy,omitempty"`
	Health Health `json:"health,omitzero"`
}

// Health says whether a running target can take work. It is zero where there is nothing to judge by.
type Health struct {
	State  HealthState `json:"state"`
	Reason string      `json:"reason,omitempty"`
}

// HealthState is the verdict of a Health.
type HealthState string

// The states of health.
const (
	Ready     HealthState = "ready"
	Unready   HealthState = "unready"
	Suspended HealthState = "suspended"
	Stopping  HealthState = "stopping"
)

// OK is false for a target that runs and does not do its work. One that is stopping is finishing its work.
func (h Health) OK() bool { return h.State != Unready && h.State != Suspended }

// LogQuery asks for the end of a log, or for what it has gained.
type LogQuery struct {
	// Lines is how many to begin with.
	Lines int `json:"lines,omitempty"`
	// After is the Next of the last answer, or "" to begin. It lapses after a minute.
	After string `json:"after,omitempty"`
}

// Log is some lines of a log.
type Log struct {
	// Source is its path, or names the journal. Others are the paths of the target's other logs.
	Source string   `json:"source"`
	Others []string `json:"others,omitempty"`
	Lines  []string `json:"lines,omitempty"`
	Next   string   `json:"next"`
	// More says that there are further lines already.
	More bool `json:"more,omitempty"`
}

// App is the present state of an app that reports.
type App struct {
	Phase report.Phase  `json:"phase"`
	Pools []report.Pool `json:"pools"`
	Hooks []report.Hook `json:"hooks"`
}

// Figures are the changing facts of a row.
type Figures struct {
	Ref
	// CPU is a percentage of one core, since the last Measure of this process or else over its life.
	CPU    float64 `json:"cpu"`
	Memory uint64  `json:"memory"`
	// StopsBy is set if Measure is given settings: "QUIT, TERM, KILL", or "reports: 2 pools, 3 hooks".
	StopsBy string `json:"stops_by,omitempty"`
	// Busy and Health are as in an Activity, and are set with StopsBy.
	Busy   *int   `json:"busy,omitempty"`
	Health Health `json:"health,omitzero"`
}

// Details is all that is known of one process.
type Details struct {
	Row Row `json:"row"`
	// Tree is the target's processes, parents first.
	Tree       []Member       `json:"tree"`
	Progress   event.Progress `json:"progress"`
	Supervisor string         `json:"supervisor,omitempty"`
	// Serves and DependsOn name its clients and its servers, from the file and from live connections on its host.
	Serves    []string `json:"serves,omitempty"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Targets says how it would be stopped, unless Refusal says why it would not be.
	Targets []event.Target `json:"targets,omitempty"`
	Refusal string         `json:"refusal,omitempty"`
	// Stacks is set with inspect.
	Stacks string `json:"stacks,omitempty"`
}

// Member is a process in a tree.
type Member struct {
	PID     int    `json:"pid"`
	Depth   int    `json:"depth"`
	Command string `json:"command"`
}
