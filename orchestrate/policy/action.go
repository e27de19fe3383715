package policy

import (
	"strings"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Action is one step of a stage: one of the types of this file.
type Action interface{ words() Words }

// Words say what an action does. Label leaves out the arguments, which may hold secrets. An action that goes without
// saying has none.
type Words struct{ Text, Label string }

func (w Words) words() Words { return w }

// Say is the words of an action that has no arguments.
func Say(text string) Words { return Words{text, text} }

// LabelOf names an action without its arguments.
func LabelOf(a Action) string { return a.words().Label }

// Signal goes to the main process.
type Signal struct{ proc.Signal }

func (s Signal) words() Words { return Say(s.String()) }

// Fallback is a signal that goes only if an earlier action of the stage has failed.
type Fallback struct{ proc.Signal }

func (Fallback) words() Words { return Words{} }

// Request asks the app to drain, on its report socket.
type Request struct{}

func (Request) words() Words { return Say("socket request") }

// Await waits until a source says that a condition holds.
type Await struct{ Until config.Condition }

func (a Await) words() Words {
	switch a.Until {
	case config.Drained:
		return Words{}
	case config.Answered:
		return Say("finish requests")
	case config.Accepted:
		return Say("empty the queue")
	}
	return Say("until " + strings.ReplaceAll(string(a.Until), "-", " "))
}

// Command is a shell command.
type Command struct {
	Words
	Script string
	// AsTarget marks a profile's command, which belongs to the program. The operator's own keep the operator's rights.
	AsTarget bool
}

// Call is an HTTP request.
type Call struct {
	Words
	Request config.HTTP
}

// Write puts a text in a named pipe of the target. Like a signal, it only sets the app's own drain going.
type Write struct {
	Words
	Pipe config.FIFO
}

// PowerButton asks the guest of a virtual machine to shut down.
type PowerButton struct {
	Words
	Monitor config.Monitor
}

// SupervisorStop has the supervisor stop the target. It runs even if the target has gone, and nothing follows its failure.
type SupervisorStop struct{ Words }

// Take takes a guard, unless an earlier stage has.
type Take struct {
	Words
	Guard Guard
	// Required means that the drain and the terminate stage do not go on without it.
	Required bool
	// Instant means that it is too quick to be worth showing as a hook.
	Instant bool
}

// Guard names something that is held for a while and always given back.
type Guard string

// Once keeps a supervisor from starting the target again.
const Once Guard = "once"

// Kill sends KILL to the whole tree.
type Kill struct{}

func (Kill) words() Words { return Say(proc.KILL.String()) }

// fromRules turns an action of the flags, the file or a profile into one of a stage.
func fromRules(a config.Action, from origin) Action {
	var w Words
	w.Text, w.Label = action.Describe(a)
	switch {
	case a.Exec != "":
		return Command{Words: w, Script: a.Exec, AsTarget: !from.operator}
	case a.HTTP != nil:
		return Call{w, *a.HTTP}
	case a.PowerButton != nil:
		return PowerButton{w, *a.PowerButton}
	case a.FIFO != nil:
		return Write{w, *a.FIFO}
	}
	return Signal{a.Signal}
}

// afterOnce puts what keeps the supervisor from starting the target again, if it has that, before the actions.
func afterOnce(f Facts, actions ...Action) []Action {
	if f.Supervisor == nil || f.Supervisor.Once == nil {
		return actions
	}
	return append([]Action{*f.Supervisor.Once}, actions...)
}
