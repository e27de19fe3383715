package engine

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
)

// Spec is one target, as the engine needs to know it.
type Spec struct {
	event.Target
	// System is nil for a service of the file that is not running.
	System  System
	Sources []Source
	Guards  map[policy.Guard]Guard
	// Start starts the service and waits until it is ready, for a verb with a start step. say adds a note.
	Start func(ctx context.Context, say func(string)) (pid int, result event.Result)
	// Rejoin, if set, follows Start, and may change its result.
	Rejoin func(context.Context, *Started)
	// Close, if set, is called as the start step ends, however it does.
	Close func()
}

// Started is how a start has ended so far.
type Started struct {
	event.Result
	PID int
	// Followed means that a roll has more to stop after this target.
	Followed bool
	Emit     func(event.Body)
}

// System is all that the engine can do to a target's processes. Whatever takes a context may be slow, here and in a
// source or a guard, and is called beside the target's goroutine for as long as a signal may
// follow. Nothing else may block.
type System interface {
	// Follow sets what is called, from any goroutine, when a process of the target exits.
	Follow(exited func())
	// Life lists the target's processes again.
	Life() (proc.Life, error)

	// Attach returns the work that brings the facts up to date before the first signal, or nil if there is none.
	Attach() func(context.Context) (notes []string)
	// Policy decides from the facts as they are known now.
	Policy() policy.Policy

	// Signal reaches the main process.
	Signal(proc.Signal) error
	// Sweep sends TERM to what has outlived the main process. It names those, and those that it leaves to finish by
	// themselves. The last sweep before a kill spares none.
	Sweep(last bool) (reached, spared []string)
	// Kill returns how many processes it reached.
	Kill() (int, error)
	// Perform takes a Command, Call, Write or SupervisorStop, and passes on its lines of output.
	Perform(ctx context.Context, action policy.Action, detail func(string)) error

	// Explain says why the target is stuck: at once, and again if it learns more.
	Explain(ctx context.Context, found func(Evidence))
	// Save stores evidence and returns its path.
	Save(context.Context, Evidence) (string, error)
	// RespawnWatch returns the work that says what has taken the place of a target that has gone, or nil if nothing can.
	RespawnWatch() func(context.Context) (successor string)
	// Release is called once, when the stop has ended.
	Release(context.Context)
}

// Evidence is why a target is stuck, in one line and in full.
type Evidence struct{ Line, Text string }

// Source sees a target's work: how much is in hand, and what was lost.
type Source interface {
	// Follow sets what is called, from any goroutine, when there is news to take.
	Follow(changed func())
	// Tell is called when the target's turn comes, and whenever the situation changes.
	Tell(Situation)
	// Take returns what is new. It is also called when a deadline is due, for the source to earn more time.
	Take() News
	// Meets reports whether the source has seen a condition hold.
	Meets(config.Condition) bool
	// Settle ends the watch, and gives the source's account. gone says whether the target has.
	Settle(ctx context.Context, gone bool) Account
}

// Situation is where a stop stands.
type Situation struct {
	// Stage has no name before the first one, and no actions in a watch.
	Stage policy.Stage
	// Deadline is zero in a watch, and while the target is paused or held. Frozen is the time left while it is paused.
	Deadline time.Time
	Frozen   *time.Duration
	// Requested means that the app has been asked to drain on its socket.
	Requested bool
	// Awaits is the condition that the stage is waiting for, or "".
	Awaits config.Condition
}

// News is what a source has seen since it was last asked.
type News struct {
	Events []event.Body
	// Needs is the deadline that the target has asked for or earned, or zero.
	Needs time.Time
}

// Account is what a source has to say at the end.
type Account struct {
	// Saw is empty if the source could not see the target's work.
	Saw []event.Source
	// Lost is what was given up while the target ran, and Cut what it still had in hand when it ended.
	Lost, Cut []event.Loss
	// Busy says what a target that still runs has yet to finish.
	Busy []string
}

// Guard is something that is held for a while and always given back.
type Guard interface {
	Take(context.Context) error
	// Release follows every Take, even one that has failed. gone says whether the target has.
	Release(ctx context.Context, gone bool)
}
