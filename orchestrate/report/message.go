// Package report is the protocol between an app and softstop: lines of JSON on a unix socket.
// docs/protocol.md specifies it. Apps link this package, so it imports only the standard library.
package report

import (
	"fmt"
	"path/filepath"
)

const (
	// Version is the protocol version that a hello names.
	Version = 1
	// MaxLine is the longest message, in bytes.
	MaxLine = 1 << 20
	// SocketVariable names the environment variable that moves an app's socket.
	SocketVariable = "SOFTSTOP_SOCKET"
)

// SocketDir is the private folder for the sockets of one user's apps.
func SocketDir(euid int) string { return fmt.Sprintf("/tmp/softstop-%d", euid) }

// SocketPath is where an app listens by default. Both numbers are as the app sees them.
func SocketPath(euid, pid int) string {
	return filepath.Join(SocketDir(euid), fmt.Sprintf("%d.sock", pid))
}

// Type says what a message is.
type Type string

// The types of message. Stacks goes both ways, and the last three only to the app. Note, Quiesce and Resume are for
// softstop's JVM agent.
const (
	TypeHello   Type = "hello"
	TypePhase   Type = "phase"
	TypePool    Type = "pool"
	TypeHook    Type = "hook"
	TypeExtend  Type = "extend"
	TypeNote    Type = "note"
	TypeStacks  Type = "stacks"
	TypeStage   Type = "stage"
	TypeQuiesce Type = "quiesce"
	TypeResume  Type = "resume"
)

// What an app may list in its hello's "can".
const (
	CanDrain  = "drain"
	CanStacks = "stacks"
	// CanQuiesce is the agent's offer of a drain that it undoes at Resume, or when the connection ends.
	CanQuiesce = "quiesce"
)

// Phase is how far an app's lifecycle has come.
type Phase string

// The phases, in order.
const (
	PhaseRunning     Phase = "running"
	PhaseDraining    Phase = "draining"
	PhaseDrained     Phase = "drained"
	PhaseTerminating Phase = "terminating"
	PhaseDone        Phase = "done"
)

// State is the state of a pool or of a hook.
type State string

// The states. Done belongs to both pools and hooks.
const (
	Open       State = "open"
	Draining   State = "draining"
	Cancelling State = "cancelling"
	Stuck      State = "stuck"

	Pending State = "pending"
	Running State = "running"
	Failed  State = "failed"
	Timeout State = "timeout"

	Done State = "done"
)

// Stage is a step of a stop. An app is told of the first two.
type Stage string

// The stages, in order.
const (
	Drain     Stage = "drain"
	Terminate Stage = "terminate"
	Kill      Stage = "kill"
)

// Pool is the present state of a set of tasks.
type Pool struct {
	Name      string `json:"name"`
	State     State  `json:"state"`
	Active    int64  `json:"active"`
	Queued    int64  `json:"queued"`
	Completed int64  `json:"completed"`
	Dropped   int64  `json:"dropped"`
	// Detail names the task that keeps a stuck pool from ending.
	Detail string `json:"detail,omitempty"`
}

// Hook is the present state of a step of an app's shutdown.
type Hook struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Done   int64  `json:"done"`
	Total  int64  `json:"total"`
	Detail string `json:"detail,omitempty"`
	// MS is how long the hook had run when this was sent, or 0 if the app does not say.
	MS int64 `json:"ms,omitempty"`
}

// Message is one line, in either direction. Type says which fields count.
type Message struct {
	Type    Type     `json:"type"`
	Version int      `json:"version,omitempty"`
	Name    string   `json:"name,omitempty"`
	Can     []string `json:"can,omitempty"`
	// PauseMS is how long an app goes on serving once it has turned unready, if its hello says.
	PauseMS *int64 `json:"pause_ms,omitempty"`
	// Agent is set in the hello of a JVM in which softstop's agent runs.
	Agent bool `json:"agent,omitempty"`
	// Handles lists the signals for which a JVM's app has a handler that is safe to trigger, such as "USR2".
	Handles []string `json:"handles,omitempty"`
	// Serves is set in the hello of an agent that can turn away the clients of the JVM's servers.
	Serves bool `json:"serves,omitempty"`
	// Gated tells the agent that new connections are held from outside, and After names a signal whose handler goes first.
	Gated     bool   `json:"gated,omitempty"`
	After     string `json:"after,omitempty"`
	Phase     Phase  `json:"phase,omitempty"`
	Stage     Stage  `json:"stage,omitempty"`
	State     State  `json:"state,omitempty"`
	Active    int64  `json:"active,omitempty"`
	Queued    int64  `json:"queued,omitempty"`
	Completed int64  `json:"completed,omitempty"`
	Dropped   int64  `json:"dropped,omitempty"`
	Done      int64  `json:"done,omitempty"`
	Total     int64  `json:"total,omitempty"`
	Detail    string `json:"detail,omitempty"`
	MS        int64  `json:"ms,omitempty"`
	Text      string `json:"text,omitempty"`
}

// Pool reads a pool message.
func (m Message) Pool() Pool {
	return Pool{m.Name, m.State, m.Active, m.Queued, m.Completed, m.Dropped, m.Detail}
}

// Hook reads a hook message.
func (m Message) Hook() Hook { return Hook{m.Name, m.State, m.Done, m.Total, m.Detail, m.MS} }

// Message is the line that reports p.
func (p Pool) Message() Message {
	return Message{Type: TypePool, Name: p.Name, State: p.State, Active: p.Active, Queued: p.Queued, Completed: p.Completed, Dropped: p.Dropped, Detail: p.Detail}
}

// Message is the line that reports h.
func (h Hook) Message() Message {
	return Message{Type: TypeHook, Name: h.Name, State: h.State, Done: h.Done, Total: h.Total, Detail: h.Detail, MS: h.MS}
}
