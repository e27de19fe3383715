package find

import (
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// lookThrough returns the main processes that a selected process stands for. A script with no server under it stands
// for itself: if its command were stopped first, it would go on to the next.
func (f *Finder) lookThrough(p *proc.Process) []*proc.Process {
	if !p.Kind().Wraps() || f.Protected(p) != "" {
		return []*proc.Process{p}
	}
	mains := f.serversUnder(p)
	if len(mains) > 0 {
		mains = f.withoutReaders(p, mains)
	}
	if len(mains) == 0 && p.Kind() == proc.Wrapper {
		mains = f.commandsOf(p)
	}
	if len(mains) == 0 {
		return []*proc.Process{p}
	}
	return mains
}

// commandsOf returns what a wrapper runs, looking through the shell that many put in between.
func (f *Finder) commandsOf(wrapper *proc.Process) (commands []*proc.Process) {
	for _, child := range f.ChildrenOf(wrapper) {
		switch {
		case child.Kind() == proc.Logger:
		case runsOneCommand(child) && len(f.ChildrenOf(child)) == 1:
			commands = append(commands, f.lookThrough(f.ChildrenOf(child)[0])...)
		default:
			commands = append(commands, f.lookThrough(child)...)
		}
	}
	return commands
}

func runsOneCommand(shell *proc.Process) bool {
	return shell.Kind() == proc.Script && shell.Script() == "" && !strings.ContainsAny(shell.Command(), ";&|`(\n")
}

func (f *Finder) serversUnder(p *proc.Process) (servers []*proc.Process) {
	for _, child := range f.ChildrenOf(p) {
		kind := child.Kind()
		// Maven can run the server in its own JVM.
		standsAlone := !kind.Wraps() || kind == proc.Wrapper && len(f.ChildrenOf(child)) == 0
		switch {
		case kind == proc.Logger:
		case standsAlone && f.isServer(child):
			servers = append(servers, child)
		case stopsItsChildren(child) && len(f.serversUnder(child)) > 0:
			servers = append(servers, child)
		case !kind.Hosts():
			servers = append(servers, f.serversUnder(child)...)
		}
	}
	return servers
}

// stopsItsChildren tells a program that has its own way with what it runs from one that only starts it.
func stopsItsChildren(p *proc.Process) bool {
	return p.Kind() == proc.Ordinary && !p.IsShim() && p.Handles(proc.TERM) && !p.DiesOfTerm()
}

func (f *Finder) isServer(p *proc.Process) bool {
	if f.Profiles.Recognise(p) != nil || p.IsJVM() || source.SocketOf(p) != "" || p.Kind() == proc.Supervisor {
		return true
	}
	listeners, _ := f.Network.Listeners([]*proc.Process{p})
	return len(listeners) > 0
}

// withoutReaders leaves out a server that reads the output of a service under the same wrapper, as a log shipper does.
// It is left to reach the end of that. One that is only fed its input, as by tail -f, stays.
func (f *Finder) withoutReaders(wrapper *proc.Process, servers []*proc.Process) []*proc.Process {
	return slices.DeleteFunc(slices.Clone(servers), func(server *proc.Process) bool {
		if !server.ReadsPipe() {
			return false
		}
		input, above := server.Pipes(), f.Ancestors(server)
		for queue := f.ChildrenOf(wrapper); len(queue) > 0; queue = queue[1:] {
			other := queue[0]
			if other == server {
				continue
			}
			isService := slices.Contains(servers, other) || other.Kind() == proc.Ordinary && other.Handles(proc.TERM)
			if isService && !slices.Contains(above, other) && other.Pipes().Feed(input) {
				return true
			}
			queue = append(queue, f.ChildrenOf(other)...)
		}
		return false
	})
}
