package event

// Outcome is how a step ended.
type Outcome string

// The outcomes. docs/stages.md defines them.
const (
	Stopped    Outcome = "stopped"
	Drained    Outcome = "drained"
	Incomplete Outcome = "incomplete"
	Killed     Outcome = "killed"
	Held       Outcome = "held"
	Survived   Outcome = "survived"
	Respawned  Outcome = "respawned"
	Aborted    Outcome = "aborted"
	Skipped    Outcome = "skipped"
	Denied     Outcome = "denied"
	// Unknown means that the link to the target's host was lost.
	Unknown Outcome = "unknown"

	Started Outcome = "started"
	// Running means that there was nothing to start.
	Running Outcome = "running"
	Failed  Outcome = "failed"
)

// The exit codes.
const (
	ExitDone       = 0
	ExitNoMatch    = 1
	ExitRefused    = 2
	ExitNotRunning = 3
	ExitLostWork   = 4
	ExitUnfinished = 5
)

// Exit is the exit code that an outcome gives a command.
func (o Outcome) Exit(verb Verb) int {
	switch {
	case o == Stopped, o == Drained, o == Started, o == Running, verb == VerbKill && (o == Killed || o == Incomplete):
		return ExitDone
	case o == Incomplete, o == Killed:
		return ExitLostWork
	}
	return ExitUnfinished
}

// Reached reports whether the step did its job, with or without loss, so that what waits for it may go on.
func (o Outcome) Reached() bool { return o.Exit(VerbStop) != ExitUnfinished }
