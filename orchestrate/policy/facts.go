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
	// Pause is how long such an app serves on after it turns unready, or nil if it does not say.
	Pause *time.Duration
	// Rolling means that the restart is part of a roll.
	Rolling bool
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

// Attach is what attach has shown of a JVM.
type Attach struct {
	HandlesUSR2 bool
	// Quiesces means that the agent can drain it, and Serves that the agent knows its servers.
	Quiesces, Serves bool
	// Failure is why USR2 could not be checked.
	Failure error
}
