package policy

import (
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// Facts are all that a policy is decided from.
type Facts struct {
	Verb  event.Verb
	Flags Flags
	// Service is what the file says, and Profile what is known of the program. Either may be zero.
	Service, Profile Level
	Process          Process
	Listens          Listens
	// Supervisor is nil for a target that has none.
	Supervisor *Supervisor
	// Reports means that the app has a report socket, and TakesRequest that it drains when it is asked there.
	Reports, TakesRequest bool
	// Attach is nil until a JVM has been attached to.
	Attach *Attach
}

// Flags are the command line's settings.
type Flags struct {
	config.Rules
	MaxExtend           *time.Duration
	DrainOnly, NoAttach bool
}

// Level is the rules of a profile or of a service of the file.
type Level struct {
	// Name is the profile's, or the file's.
	Name string
	config.Rules
	// Warnings hold for as long as the level's own drain is used.
	Warnings []string
}

// Process is what has been read of the main process.
type Process struct {
	Name string
	// Init means PID 1.
	Init            bool
	Ignored, Caught procfs.Signals
	// DiesOfTerm is proof that TERM ends it at once.
	DiesOfTerm bool
	// CutBefore means that a recent stop of it has cut requests.
	CutBefore bool
	// Settled means that its masks could be read, and that it has had time to set its handlers.
	Settled   bool
	Suspended bool
	JVM       bool
	// FreesUSR2 marks a JVM that has left USR2 to the app, so that its masks tell the truth about it.
	FreesUSR2 bool
}

func (p Process) catches(sig proc.Signal) bool { return sig.In(p.Caught) }
func (p Process) ignores(sig proc.Signal) bool { return sig.In(p.Ignored) }

// Supervisor is what would start the target again.
type Supervisor struct {
	Name string
	// Once keeps it from doing so, and Stop has it stop the target. Either may be nil.
	Once *Take
	Stop *SupervisorStop
	// Wrapped means that Stop would signal a wrapper and not the target, so it runs only once that has gone.
	Wrapped bool
	// Signal is what Stop sends first, and KillsAfter when it kills. Each is 0 if it is not known.
	Signal     proc.Signal
	KillsAfter time.Duration
	Warnings   []string
}

// Attach is what attach has shown of a JVM.
type Attach struct {
	HandlesUSR2 bool
	// Failure is why USR2 could not be checked.
	Failure error
}
