package proc

import (
	"slices"
	"strings"

	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/procfs"
)

// pipelineTo lists a process and the parts of a shell's pipeline that come before it. In "server | tee log &", it is
// tee that the shell's $! names.
func (t *Table) pipelineTo(last *Process) []*Process {
	parts := []*Process{last}
	for i := 0; i < len(parts); i++ {
		input, _ := procfs.Link(parts[i].PID, "fd/0")
		if !strings.HasPrefix(input, "pipe:") {
			continue
		}
		writers, _ := t.Scan(func(p *Process) bool {
			if p.Session() != last.Session() || p.Stat().PPID != last.Stat().PPID || slices.Contains(parts, p) {
				return false
			}
			output, _ := procfs.Link(p.PID, "fd/1")
			return output == input && p.Running()
		})
		parts = append(parts, writers...)
	}
	return parts
}

// serverAmong picks the part of a pipeline that a pidfile stands for: the one that is no logger, or else that listens.
func (t *Table) serverAmong(parts []*Process, file *pidfile) (*Process, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	programs := slices.DeleteFunc(slices.Clone(parts), func(p *Process) bool { return p.Kind() == Logger })
	if len(programs) > 1 {
		listeners, _ := t.tcp()
		programs = slices.DeleteFunc(programs, func(p *Process) bool {
			return !t.serves(p, listeners)
		})
	}
	if len(programs) == 1 {
		return programs[0], nil
	}
	return nil, fault.New("pidfile %s names the end of a pipeline, and the service could be any of %s", file.path, List(parts)).
		Try("select it by name or port; in softstop.yaml, add process: or port: beside the pidfile")
}
