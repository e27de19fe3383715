package proc

import (
	"path"
	"strings"

	"softstop.example/softstop/proc/jvm"
)

// names are what a process is called, apart from its executable.
type names struct {
	// program is argv[0] without its folder, or the first word of a title.
	program string
	// runs is the script, module, main class or jar that the program runs, as launched.
	runs string
	// java is set for a program that is launched as a JVM.
	java bool
}

func (p *Process) called() names {
	return p.names.get(func() names {
		args := p.Args()
		if len(args) == 0 {
			return names{}
		}
		n := names{program: p.programName(args)}
		n.java = n.program == "java" || path.Base(p.Exe()) == "java"
		if n.java {
			n.runs = jvm.Main(p.PID, args)
		} else if syntax, ok := interpreterOf(n.program); ok {
			n.runs, _ = syntax.script(args[1:])
			// pm2 gives its apps the title "node /path/app.js".
			if script, titled := strings.CutPrefix(args[0], n.program+" /"); titled && len(args) == 1 {
				n.runs = "/" + script
			}
		}
		return n
	})
}

func (p *Process) programName(args []string) string {
	name := path.Base(args[0])
	if word, _, spaced := strings.Cut(args[0], " "); spaced && p.isTitle(args, word) {
		// rq puts its worker's ID after the colon.
		name, _, _ = strings.Cut(path.Base(word), ":")
	}
	if name == "[celeryd" {
		return "celery"
	}
	return strings.TrimPrefix(name, "-") // a login shell
}

// isTitle tells a server's title from a path with spaces in it. Each is one argument, which begins with word.
func (p *Process) isTitle(args []string, word string) bool {
	// npm's title is its comm too, as if a program had that name.
	if strings.HasSuffix(word, ":") || word == "npm" {
		return true
	}
	name, comm := path.Base(args[0]), p.Stat().Comm
	if len(args) > 1 || name == path.Base(p.Exe()) || name == comm {
		return false
	}
	// The kernel takes comm from the start of the file's name.
	endsInComm := comm != "" && strings.HasPrefix(name, comm) && !strings.HasPrefix(path.Base(word), comm)
	return !endsInComm || !strings.Contains(args[0], "/")
}

// Program is argv[0] without its folder, or the first word of a title.
func (p *Process) Program() string { return p.called().program }

// Name is what an operator would call the process: what it runs, or else the program.
func (p *Process) Name() string {
	switch n := p.called(); {
	case n.java && p.Instance() != "":
		return p.Instance()
	case n.runs != "":
		return path.Base(n.runs)
	case n.program != "":
		return n.program
	}
	return p.Stat().Comm
}

// IsJava reports whether the process is launched as a JVM. jvm.Is tells whether it really is one.
func (p *Process) IsJava() bool { return p.called().java }

// IsJVM errs towards yes, since USR2 crashes a JVM that is taken for something else.
func (p *Process) IsJVM() bool {
	if p.IsJava() && (p.Exe() == "" || path.Base(p.Exe()) == "java") {
		return true
	}
	return (p.IsJava() || p.Handles(USR2)) && jvm.Is(p.PID)
}

// Is reports whether the process is a program of exactly this name or path.
func (p *Process) Is(name string) bool {
	n := p.called()
	if n.program == "" || name == "" {
		return false
	}
	if name == n.program || name == p.Args()[0] {
		return true
	}
	if exe := p.Exe(); exe != "" && (name == exe || name == path.Base(exe)) {
		return true
	}
	if n.runs == "" {
		return false
	}
	base := path.Base(n.runs)
	if name == n.runs || name == base {
		return true
	}
	if !n.java {
		return false
	}
	if name == p.Instance() {
		return true
	}
	switch ending := path.Ext(base); strings.ToLower(ending) {
	case ".jar", ".war", ".java":
		return name == strings.TrimSuffix(base, ending)
	default: // a class, by its simple name
		return ending != "" && name == ending[1:]
	}
}

// Script is the script, module, main class or jar that the program runs, as launched, or "".
func (p *Process) Script() string { return p.called().runs }
