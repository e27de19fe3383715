// Package orchestrate is what a user interface talks to: hosts that list processes and prepare plans, and the run
// that carries a plan out.
package orchestrate

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/event"
)

// Host is this machine (package local) or several others (package remote). Its methods are safe to call together,
// and their errors are of package fault. Every string that it returns is untrusted text.
type Host interface {
	// Find returns a row for each target of a selection. With status, a selector that matches nothing gives a row
	// with no PID in place of an error, and rows have their ports and their activity. An empty selection finds the
	// host's services.
	Find(ctx context.Context, selection Selection, status bool) ([]Row, error)
	// List returns the processes for the console: those of the selection, or all if it is empty. since is the
	// Version of the listing that the caller has.
	List(ctx context.Context, selection Selection, since uint64) (Listing, error)
	// Measure returns the figures that are too dear to read for every row. It leaves out what has exited. With
	// settings, it also says how each would be stopped under them.
	Measure(ctx context.Context, refs []Ref, settings *Settings) ([]Figures, error)
	// Details describes one process. With inspect it also gets the stacks, and attaches to a JVM for that.
	Details(ctx context.Context, ref Ref, settings Settings, inspect bool) (Details, error)
	// Activity says what one target is doing now. It is cheap enough to ask every second.
	Activity(ctx context.Context, ref Ref) (Activity, error)
	// Log reads a target's log. It goes on after the target has exited.
	Log(ctx context.Context, ref Ref, query LogQuery) (Log, error)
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
	// Names are those that the list has shown for Refs, by PID. The host that made the list fills them in.
	Names map[int]string `json:"-"`
}

// Empty reports whether nothing is selected. A user alone only narrows.
func (s Selection) Empty() bool {
	return len(s.Words)+len(s.Patterns)+len(s.Pidfiles)+len(s.Refs) == 0 && !s.Stack
}

// Settings are the flags that say how to stop. What is left zero comes from the file, a profile or the defaults.
type Settings struct {
	// Drain is a signal or "none", Term a signal, and Kill auto, always or never, all as typed.
	Drain string `json:"drain,omitempty"`
	Term  string `json:"term,omitempty"`
	Kill  string `json:"kill,omitempty"`
	// Until is the condition that ends the drain.
	Until        string         `json:"until,omitempty"`
	DrainTimeout *time.Duration `json:"drain_timeout,omitempty"`
	TermTimeout  *time.Duration `json:"term_timeout,omitempty"`
	MaxExtend    *time.Duration `json:"max_extend,omitempty"`
	OKExit       []int          `json:"ok_exit,omitempty"`
	DrainOnly    bool           `json:"drain_only,omitempty"`
	NoAttach     bool           `json:"no_attach,omitempty"`
	UpdateEnv    bool           `json:"update_env,omitempty"`
	Parallel     int            `json:"parallel,omitempty"`
	// Hold is how long new clients wait for the new process in a restart.
	Hold      *time.Duration `json:"hold,omitempty"`
	Delay     *time.Duration `json:"delay,omitempty"`
	KeepGoing bool           `json:"keep_going,omitempty"`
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
