// Package event is the engine's public face: the events that it emits and the commands that it takes. The console,
// the line and JSON output, the history and the link between hosts all consume this one stream.
//
// Every string in an event may come from a process, an app or another host, and is untrusted text.
package event

import (
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// ID tells the targets of one plan apart. It counts from 1, in the plan's order.
type ID int

// Event is something that happened. Those about the whole run have no ID.
type Event struct {
	Time   time.Time
	Host   string
	ID     ID
	Target string
	PID    int
	Body   Body
}

// Body is one of Plan, Countdown, Signal, Phase, Pool, Hook, Progress, Note, Result and Summary.
type Body interface{ kind() string }

// StartStage is the wait for a started service to be ready. The other stages are in package report.
const StartStage report.Stage = "start"

// Countdown says that a target has entered a stage, or that its deadline has changed. In JSON it is "stage".
type Countdown struct {
	Stage  report.Stage `json:"stage"`
	Action string       `json:"action"`
	// Label is Action without arguments, which may hold secrets.
	Label string `json:"label"`
	// Deadline is zero where it is unknown, as in a watch, and while the target is paused or held.
	Deadline time.Time `json:"deadline,omitzero"`
	// Paused freezes the stage with LeftMS to go.
	Paused bool  `json:"paused,omitempty"`
	LeftMS int64 `json:"left_ms,omitempty"`
	// Held means that time is up, the target may not be killed, and the engine waits for the operator to extend,
	// kill or abort.
	Held bool `json:"held,omitempty"`
}

// Signal records a signal that was sent.
type Signal struct {
	Signal string `json:"signal"`
	// To says who got it, if that was not the main process.
	To string `json:"to,omitempty"`
}

// Phase is what an app says of its lifecycle.
type Phase struct {
	Phase report.Phase `json:"phase"`
}

// Pool replaces the target's earlier pool of that name.
type Pool report.Pool

// Hook replaces the target's earlier hook of that name.
type Hook struct {
	report.Hook
	// Action marks a command or call of the plan. Its detail is that command's output, which may hold secrets.
	Action bool `json:"action,omitempty"`
}

// Progress is what can be seen of a target from outside. A nil count could not be read.
type Progress struct {
	Listener Listener `json:"listener"`
	// Connections counts the clients that the target has accepted, and Clients says who they are.
	Connections *int     `json:"connections"`
	Clients     []string `json:"clients,omitempty"`
	// Queue counts the clients that wait to be accepted.
	Queue *int `json:"queue"`
	// OnlyStreams marks a draining proxy whose last clients only the app behind it can end.
	OnlyStreams bool `json:"only_streams,omitempty"`
	Workers     int  `json:"workers"`
	// WriteRate is in bytes a second, to disk.
	WriteRate *int64 `json:"write_rate"`
}

// Listener is the state of a target's listening sockets.
type Listener string

// The states of a listener.
const (
	ListenerNone    Listener = "none"
	ListenerOpen    Listener = "open"
	ListenerClosed  Listener = "closed"
	ListenerUnknown Listener = "unknown"
)

// Note is a skipped stage, a warning or the reason for a stall.
type Note struct {
	Text string `json:"text"`
}

// Step is a half of a restart.
type Step string

// The steps.
const (
	StopStep  Step = "stop"
	StartStep Step = "start"
)

// Result ends a step. A target gets exactly one for each of its steps, but a run leaves out the start of a restart
// whose stop was not reached. That of a start carries the new PID.
type Result struct {
	Step      Step    `json:"step"`
	Outcome   Outcome `json:"outcome"`
	ElapsedMS int64   `json:"elapsed_ms"`
	Reason    string  `json:"reason"`
	// Losses and Saw are set for a stop. An empty Saw means that the target's work could not be seen.
	Losses []Loss   `json:"losses,omitzero"`
	Saw    []Source `json:"saw,omitzero"`
	// ExitCode is the main process's, as a shell gives it, if it could be read.
	ExitCode *int `json:"exit_code,omitempty"`
	// Left is the last stage that a target which still runs has been through, or "" if nothing was sent to it.
	Left report.Stage `json:"left,omitempty"`
	// DownMS is for how long a restart left a port refusing clients. It is set for the start.
	DownMS int64 `json:"down_ms,omitempty"`
	// AlreadyStopped marks the Stopped of a service that was not running.
	AlreadyStopped bool `json:"already_stopped,omitempty"`
	// Evidence is the file, on the target's host, that says why it was stuck.
	Evidence string `json:"evidence,omitempty"`
	// Log is the end of the log of a start that failed.
	Log []string `json:"log,omitempty"`
}

// Add adds to the result's reason.
func (r *Result) Add(text string) {
	if r.Reason != "" {
		r.Reason += "; "
	}
	r.Reason += text
}

// Unseen reports whether a target has stopped with no loss only as far as anyone could tell.
func (r Result) Unseen() bool {
	return r.Outcome == Stopped && !r.AlreadyStopped && r.Saw != nil && len(r.Saw) == 0
}

// Source names something that sees a target's work.
type Source string

// The sources.
const (
	SawReports Source = "reports"
	SawJVM     Source = "jvm"
	SawTraffic Source = "traffic"
	SawJobs    Source = "jobs"
)

// Summary is the last event.
type Summary struct {
	Counts map[Outcome]int `json:"counts"`
	// AlreadyStopped is how many of those counted as Stopped were not running.
	AlreadyStopped int   `json:"already_stopped,omitempty"`
	ElapsedMS      int64 `json:"elapsed_ms"`
	Exit           int   `json:"exit"`
}

func (Plan) kind() string      { return "plan" }
func (Countdown) kind() string { return "stage" }
func (Signal) kind() string    { return "signal" }
func (Phase) kind() string     { return "phase" }
func (Pool) kind() string      { return "pool" }
func (Hook) kind() string      { return "hook" }
func (Progress) kind() string  { return "progress" }
func (Note) kind() string      { return "note" }
func (Result) kind() string    { return "result" }
func (Summary) kind() string   { return "summary" }
