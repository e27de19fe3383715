package proc

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"softstop.example/softstop/proc/procfs"
)

// Own lists softstop and its ancestors.
func (t *Table) Own() []*Process { return t.own() }

// Protected says why a process is never signalled, or returns "".
func (t *Table) Protected(p *Process) string {
	at := slices.Index(t.own(), p)
	switch {
	case p.PID == 1:
		return "the system's init process"
	case p.Stat().Kernel:
		return "a kernel thread"
	case at == 0:
		return "softstop itself"
	case at > 0:
		return "a process that softstop runs under"
	}
	return ""
}

// isSubshell reports whether a process is a fork of a shell that softstop runs under, as the other parts of its
// pipeline are. It has that shell's name and command line.
func (t *Table) isSubshell(p *Process) bool {
	if !isShell(p.Program()) {
		return false
	}
	for _, up := range t.Ancestors(p) {
		if !slices.Equal(up.Args(), p.Args()) {
			return false
		}
		if slices.Contains(t.own(), up) {
			return true
		}
	}
	return false
}

// echoes reports whether a process fits a pattern only because it is part of a call of softstop: it is another
// softstop with the pattern among its arguments, a wrapper over one, or the reader of this one's output.
func (t *Table) echoes(p *Process, pattern *regexp.Regexp) bool {
	return t.callsSoftstop(p, pattern) || readsOutput(p)
}

func (t *Table) callsSoftstop(p *Process, pattern *regexp.Regexp) bool {
	if p.Program() == t.own()[0].Program() {
		return pattern.MatchString(p.Command())
	}
	if !p.Kind().Wraps() {
		return false
	}
	children := slices.DeleteFunc(t.ChildrenOf(p), func(child *Process) bool { return child.Kind() == Logger })
	return len(children) == 1 && t.callsSoftstop(children[0], pattern)
}

func readsOutput(p *Process) bool {
	input, _ := procfs.Link(p.PID, "fd/0")
	return strings.HasPrefix(input, "pipe:") && slices.ContainsFunc([]string{"fd/1", "fd/2"}, func(fd string) bool {
		output, _ := procfs.Link(os.Getpid(), fd)
		return output == input
	})
}
