// Package find turns selectors into the main processes of targets. It pins nothing.
package find

import (
	"slices"
	"sync"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// Finder turns selectors into the main processes of targets, from one look at the system.
type Finder struct {
	*proc.Table
	File     *config.File
	Profiles *profile.Set
	Network  *source.Network

	services func() serviceIndex
	// owners has the file's services as marks name them, and byMarkName is the way back.
	owners     func() map[*config.Service]identity.Owner
	byMarkName func() map[uint32]*config.Service
	// markIndexes has, for a parent, the function that returns its markIndex.
	markIndexes sync.Map
}

// New begins a look at the system. file may be nil.
func New(sys proc.Backend, file *config.File, profiles *profile.Set) *Finder {
	f := &Finder{Table: proc.NewTable(sys), File: file, Profiles: profiles, Network: source.NewNetwork(sys)}
	f.services = sync.OnceValue(f.indexServices)
	f.owners, f.byMarkName = sync.OnceValue(f.listOwners), sync.OnceValue(f.listMarkNames)
	return f
}

// Match is a process that a selector has matched, with the main processes that it stands for.
type Match struct {
	Root *proc.Process
	// Mains is Root alone, unless that is a wrapper.
	Mains []*proc.Process
	// under are the selector's other matches in Root's tree.
	under []*proc.Process
}

// Resolve returns the matches of a selector. Those inside one tree are one match.
func (f *Finder) Resolve(selector proc.Selector) ([]Match, error) {
	found, err := f.Select(selector)
	if err != nil {
		return nil, err
	}
	if selector.Port.Number != 0 && selector.PID == 0 && selector.Pidfile == "" {
		found = f.withMasters(withoutSupervisors(found))
	}
	roots, under := f.ByTree(found)
	matches := make([]Match, len(roots))
	for i, root := range roots {
		matches[i] = Match{root, f.lookThrough(root), under[root]}
	}
	return matches, nil
}

// withoutSupervisors leaves out a supervisor that holds a port only to hand it down, as systemd --user does.
func withoutSupervisors(holders []*proc.Process) []*proc.Process {
	supervises := func(p *proc.Process) bool { return p.Kind() == proc.Supervisor }
	if served := slices.DeleteFunc(slices.Clone(holders), supervises); len(served) > 0 {
		return served
	}
	return holders
}

// withMasters adds the masters of the workers that hold a port. haproxy's master does not hold it itself.
func (f *Finder) withMasters(holders []*proc.Process) []*proc.Process {
	for _, p := range holders {
		profile, parent := f.Profiles.Recognise(p), f.Get(p.Stat().PPID)
		if profile != nil && parent.Exe() == p.Exe() && f.Profiles.Recognise(parent) == profile &&
			f.Protected(parent) == "" && !slices.Contains(holders, parent) {
			holders = append(holders, parent)
		}
	}
	return holders
}

// ByTree sets apart the processes that run under another of the list, each by the topmost of those.
func (f *Finder) ByTree(processes []*proc.Process) (roots []*proc.Process, under map[*proc.Process][]*proc.Process) {
	if len(processes) < 2 {
		return processes, nil
	}
	listed := make(map[*proc.Process]bool, len(processes))
	for _, p := range processes {
		listed[p] = true
	}
	under = map[*proc.Process][]*proc.Process{}
	for _, p := range processes {
		root := p
		for _, up := range f.possibleOwners(p) {
			if listed[up] {
				root = up
			}
		}
		if root == p {
			roots = append(roots, p)
		} else {
			under[root] = append(under[root], p)
		}
	}
	return roots, under
}

// possibleOwners lists the ancestors whose tree a process could belong to, the parent first.
func (f *Finder) possibleOwners(p *proc.Process) []*proc.Process {
	line := f.Ancestors(p)
	if end := slices.IndexFunc(line, func(up *proc.Process) bool { return f.Protected(up) != "" || up.Kind().Hosts() }); end >= 0 {
		return line[:end]
	}
	return line
}
