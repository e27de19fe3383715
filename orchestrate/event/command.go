package event

// Op is what a command asks.
type Op string

// The operator's commands.
const (
	// Next ends the wait or the drain. It never enters the kill stage: that takes Kill.
	Next Op = "next"
	// Extend adds 10 s, outside --max-extend.
	Extend Op = "extend"
	// Pause freezes the deadline, and nothing is sent until Resume.
	Pause  Op = "pause"
	Resume Op = "resume"
	// Kill enters the kill stage. It reaches a spared target only by its ID.
	Kill Op = "kill"
	// Abort sends nothing more and leaves the target as it is.
	Abort Op = "abort"
	// Detach says that the operator has gone. The plan goes on, and what is paused or held is left running.
	Detach Op = "detach"
)

// The scheduler's commands. Each step of each target waits for one of them.
const (
	Begin Op = "begin"
	Skip  Op = "skip"
)

// Command is an order to the engine.
type Command struct {
	Op Op `json:"op"`
	// ID is the target, or 0 for all.
	ID ID `json:"id,omitempty"`
	// Step is for Begin and Skip, and Reason for Skip.
	Step   Step   `json:"step,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Followed marks the Begin of a start after which a roll has more to stop.
	Followed bool `json:"followed,omitempty"`
}
