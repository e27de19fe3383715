package proc

import (
	"path"
	"slices"
	"strings"
)

// interpreter says how to find the script among an interpreter's arguments.
type interpreter struct {
	// Short options: those after which the code itself follows, that take a value, and that name the script.
	inline, valued, naming string
	// Long options that take the next argument, and words that come before the script.
	long, verbs []string
}

func isShell(program string) bool {
	switch program {
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh":
		return true
	}
	return false
}

func interpreterOf(program string) (interpreter, bool) {
	if isShell(program) {
		return interpreter{inline: "cs", valued: "oO", long: []string{"--rcfile", "--init-file"}}, true
	}
	switch strings.TrimRight(program, "0123456789.") {
	case "python", "Python", "pypy":
		return interpreter{inline: "c", valued: "WX", naming: "m", long: []string{"--check-hash-based-pycs"}}, true
	case "node", "nodejs", "bun", "deno":
		return interpreter{inline: "ep", valued: "rC", verbs: []string{"run"}, long: []string{
			"--require", "--import", "--loader", "--experimental-loader", "--conditions", "--env-file", "--title", "--inspect-port",
		}}, true
	case "ruby":
		return interpreter{inline: "e", valued: "IrCE"}, true
	case "perl":
		return interpreter{inline: "eE", valued: "IMm"}, true
	case "php":
		return interpreter{inline: "r", valued: "cdStz", naming: "f"}, true
	}
	return interpreter{}, false
}

// script returns the script or module, or else the option letter that stands in for one.
func (syntax interpreter) script(args []string) (script string, inline byte) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-", arg == "--eval", arg == "--print", strings.HasPrefix(arg, "--eval="):
			return "", 0
		case slices.Contains(syntax.long, arg), arg == "+o":
			i++
		case strings.HasPrefix(arg, "--"), strings.HasPrefix(arg, "+"), slices.Contains(syntax.verbs, arg):
		case !strings.HasPrefix(arg, "-"):
			return arg, 0
		default:
			at := strings.IndexAny(arg, syntax.inline+syntax.valued+syntax.naming)
			if at < 0 {
				continue
			}
			letter, value := arg[at], arg[at+1:]
			if strings.IndexByte(syntax.inline, letter) >= 0 {
				return "", letter
			}
			if value == "" && i+1 < len(args) {
				i++
				value = args[i]
			}
			if strings.IndexByte(syntax.naming, letter) >= 0 {
				return value, 0
			}
		}
	}
	return "", 0
}

// IsInterpreter reports whether a program runs scripts.
func IsInterpreter(program string) bool {
	_, is := interpreterOf(program)
	return is
}

// ScriptIn returns the script, module or jar that a command line would run, or "".
func ScriptIn(args []string) (script string) {
	if len(args) == 0 {
		return ""
	}
	program := path.Base(args[0])
	if at := slices.Index(args, "-jar"); program == "java" && at > 0 && at+1 < len(args) {
		return args[at+1]
	}
	if syntax, ok := interpreterOf(program); ok {
		script, _ = syntax.script(args[1:])
	}
	return script
}
