package engine

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// KillTimeout is the length of the kill stage.
const KillTimeout = 5 * time.Second

// Spec is one target, as the engine needs to know it.
type Spec struct {
	event.Target
	// System is nil for a service of the file that is not running.
	System    System
	Terminate Stage
	DrainOnly bool
	MaxExtend time.Duration
	// Start starts the service and waits until it is ready, for a verb with a start step.
	Start func(context.Context) (pid int, result event.Result)
}

// Stage is what the drain or the terminate stage does.
type Stage struct {
	// Skipped is the reason why there is nothing to do.
	Skipped string
	Actions []Action
	Timeout time.Duration
	Until   config.Condition
	// Limit is how long the program itself waits before it cuts its clients.
	Limit *time.Duration
	// Cuts means that the stage after this one cuts the clients that are still connected.
	Cuts bool
}

// Action is one step of a stage: a signal, a function to run, or else a drain request on the app's socket.
type Action struct {
	Text, Label string
	Signal      proc.Signal
	Run         func(ctx context.Context, detail func(string)) error
	// Begins marks a function that only sets the app's own drain going, as a signal does.
	Begins bool
	// Essential marks a supervisor's command. It runs even if the target has gone, and nothing follows its failure.
	Essential bool
	// Fallback marks an action that is taken only if an earlier one has failed.
	Fallback bool
	// AfterExit marks an action that waits for the main process to exit, if an earlier one has asked it to.
	AfterExit bool
	// Needless, if set, is asked as the terminate stage begins, and leaves the action out.
	Needless func() bool
}

// System is all that the engine can do to one target. The methods with a context, and Sample, may be slow, and are
// called on goroutines of their own.
type System interface {
	// Follow sets what is called, from any goroutine, when a process of the target exits.
	Follow(exited func())
	// Life lists the target's processes again.
	Life() (proc.Life, error)
	// App returns the connection to the app's reports, or nil. It can change at Attach.
	App() App

	// Attach gets ready for the first signal, and returns what the operator should know. It is nil if there is
	// nothing to do.
	Attach() func(context.Context) (notes []string)
	// Drain decides the drain from what is known now.
	Drain() Stage

	// Signal reaches the main process.
	Signal(proc.Signal) error
	// Sweep sends TERM to what has newly outlived the main process, and names those.
	Sweep() []string
	// Kill returns how many processes it reached.
	Kill() (int, error)

	Sample() Sample
	// Evidence says why the target is stuck. With a context that has ended it asks only the kernel, which is quick.
	Evidence(context.Context) Evidence
	// Save stores evidence and returns its path.
	Save(Evidence) (string, error)
	// CanRespawn reports whether there is any point in asking Respawned.
	CanRespawn() bool
	// Respawned says what has taken the place of a target that has gone, or returns "".
	Respawned(context.Context) string
	// Release is called once, when the stop has ended.
	Release(gone bool)
}

// App is an app that reports. report.Client is one.
type App interface {
	Notify(func(urgent bool))
	Take() report.News
	Status() report.Status
	Tell(report.Stage, time.Duration)
	Ended() bool
}

// Sample is a look at a target from outside.
type Sample struct {
	event.Progress
	// Idle means that the main process's title says that it has no work.
	Idle bool
}

// Evidence is why a target is stuck, in one line and in full.
type Evidence struct{ Line, Text string }
