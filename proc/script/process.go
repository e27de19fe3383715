package script

import (
	"path/filepath"
	"slices"
	"strings"

	"softstop.example/softstop/proc"
)

const maxSize = 1 << 18

// Of reads what a process runs. That is empty for one that is no shell.
func Of(shell *proc.Process) Script {
	switch {
	case shell.Kind() == proc.Shell:
		// What an interactive shell runs cannot be read, but it forks itself for a loop in the background.
		parent := shell.Parent()
		return Script{unreadable: parent != nil && slices.Equal(parent.Args(), shell.Args())}
	case shell.Kind() != proc.Script:
		return Script{}
	case shell.Script() == "":
		return Parse(inline(shell.Args()))
	}
	path := shell.Script()
	if !filepath.IsAbs(path) {
		path = filepath.Join(shell.Cwd(), path)
	}
	text, err := shell.View().ReadFile(path, maxSize)
	if err != nil {
		return Script{unreadable: true}
	}
	return Parse(string(text))
}

// inline returns the script that follows -c, or a group of options such as -ec.
func inline(args []string) string {
	sawC := false
	for _, arg := range args[1:] {
		isOption := strings.HasPrefix(arg, "-")
		if sawC && !isOption {
			return arg
		}
		if isOption && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c") {
			sawC = true
		}
	}
	return ""
}
