// Package orchestrate is what a user interface talks to: hosts that list processes and prepare plans, and the run
// that carries a plan out.
package orchestrate

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// Host is this machine (package local) or several others (package remote). Its methods are safe to call together,
// and their errors are of package fault. Every string that it returns is untrusted text.
type Host interface {
	// Find returns a row for each target of a selection. With status, a selector that matches nothing gives a row
	// with no PID in place of an error, and rows have their ports and reports.
	Find(ctx context.Context, selection Selection, status bool) ([]Row, error)
	// List returns the processes for the console: those of the selection, or all if it is empty. since is the
	// Version of the listing that the caller has.
	List(ctx context.Context, selection Selection, since uint64) (Listing, error)
	// Measure returns the figures that are too dear to read for every row. It leaves out what has exited. With
	// settings, it also says how each would be stopped under them.
	Measure(ctx context.Context, refs []Ref, settings *Settings) ([]Figures, error)
	// Details describes one process. With inspect it also gets the stacks, and attaches to a JVM for that.
	Details(ctx context.Context, ref Ref, settings Settings, inspect bool) (Details, error)
	// Evidence returns the text of a file that a result has named.
	Evidence(ctx context.Context, host, path string) (string, error)
	// Prepare pins the targets and makes the plan. It sends nothing.
	Prepare(ctx context.Context, request Request) (Job, error)
}

// Job is a plan with its targets pinned.
type Job interface {
	Plan() event.Plan
	// Start claims the targets and begins to follow them, or refuses. Each step then waits for its Begin or Skip,
	// and ends with one Result. emit is called from any goroutine, and does not block.
	Start(emit func(event.Event)) error
	// Send never blocks, and never calls emit itself.
	Send(event.Command)
	// Close lets go of the targets. It is for a job that was never started, or whose results have all come.
	Close()
}

// Ref names a process for as long as it lives.
type Ref struct {
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid"`
	// Stamp tells the process from a later one with its PID. Only its host can read it.
	Stamp int64 `json:"stamp,omitempty"`
	// Service names a service of the file that is not running, and so has no PID.
	Service string `json:"service,omitempty"`
}

// Selection is the selectors of a command line, as typed, or the rows that were marked in the console.
type Selection struct {
	Words    []string `json:"words,omitempty"`
	Patterns []string `json:"patterns,omitempty"`
	Pidfiles []string `json:"pidfiles,omitempty"`
	User     string   `json:"user,omitempty"`
	Stack    bool     `json:"stack,omitempty"`
	Refs     []Ref    `json:"refs,omitempty"`
}

// Empty reports whether nothing is selected. A user alone only narrows.
func (s Selection) Empty() bool {
	return len(s.Words)+len(s.Patterns)+len(s.Pidfiles)+len(s.Refs) == 0 && !s.Stack
}

// Settings are the flags that say how to stop. What is left zero comes from the file, a profile or the defaults.
type Settings struct {
	// Drain is a signal or "none", Term a signal, and Kill auto, always or never, all as typed.
	Drain        string         `json:"drain,omitempty"`
	Term         string         `json:"term,omitempty"`
	Kill         string         `json:"kill,omitempty"`
	DrainTimeout *time.Duration `json:"drain_timeout,omitempty"`
	TermTimeout  *time.Duration `json:"term_timeout,omitempty"`
	MaxExtend    *time.Duration `json:"max_extend,omitempty"`
	OKExit       []int          `json:"ok_exit,omitempty"`
	DrainOnly    bool           `json:"drain_only,omitempty"`
	NoAttach     bool           `json:"no_attach,omitempty"`
	Parallel     int            `json:"parallel,omitempty"`
}

// Request asks for a plan.
type Request struct {
	Verb      event.Verb `json:"verb"`
	Selection Selection  `json:"selection"`
	Settings  Settings   `json:"settings"`
	// All accepts a selector that matches several targets.
	All       bool `json:"all,omitempty"`
	IfRunning bool `json:"if_running,omitempty"`
	// Attended means that an operator is there to answer for a held target, until Detach.
	Attended bool `json:"attended,omitempty"`
}

// Listing is the console's list.
type Listing struct {
	// Version changes when the rows do. Rows is nil if it equals the version that the caller has.
	Version uint64 `json:"version"`
	Rows    []Row  `json:"rows"`
	// Partial marks the first listing of a crowded host, which has only some rows and no ports. Ask again at once.
	Partial bool `json:"partial,omitempty"`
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
	Ports   []string  `json:"ports,omitempty"`
	// InFile marks a service of softstop.yaml, and Reports an app with a report socket.
	InFile  bool `json:"in_file,omitempty"`
	Reports bool `json:"reports,omitempty"`
	// Protected says why it can never be stopped from here.
	Protected string `json:"protected,omitempty"`
	// App is set by Find, with status, for an app that reports.
	App *App `json:"app,omitempty"`
}

// IsService reports whether the row is in the file, instrumented or listening.
func (r Row) IsService() bool { return r.InFile || r.Reports || len(r.Ports) > 0 }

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
}

// Details is all that is known of one process.
type Details struct {
	Row Row `json:"row"`
	// Tree is the target's processes, parents first.
	Tree       []Member       `json:"tree"`
	Progress   event.Progress `json:"progress"`
	Supervisor string         `json:"supervisor,omitempty"`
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
