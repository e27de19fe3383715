package script

import (
	"slices"

	"softstop.example/softstop/proc"
)

// Of reads what a process runs. That is empty for one that is no shell.
func Of(shell *proc.Process) Script {
	switch shell.Kind() {
	case proc.Shell:
		// What an interactive shell runs cannot be read, but it forks itself for a loop in the background.
		parent := shell.Parent()
		return Script{unreadable: parent != nil && slices.Equal(parent.Args(), shell.Args())}
	case proc.Script:
		text, readable := shell.ShellSource()
		if !readable {
			return Script{unreadable: true}
		}
		return Parse(text)
	}
	return Script{}
}
