package find

import (
	"cmp"
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Found is the main process of a target.
type Found struct {
	Main *proc.Process
	// Service is nil for a process that is not in the file. Main is nil for a service that is not running.
	Service *config.Service
	// Wrapper is the selected wrapper that it runs under, or nil.
	Wrapper *proc.Process
	// Unknown says why a service with no Main may be running all the same.
	Unknown error

	name string
}

// Name is the service's name, or else the process's.
func (f Found) Name() string {
	if f.Service != nil {
		return f.Service.Name
	}
	return cmp.Or(f.name, f.Main.Name())
}

// Targets lists what the choices match, once each, and the services among them that are not running. A process that
// belongs to the tree of another is left out.
func (f *Finder) Targets(choices []Choice) (targets []Found) {
	at := map[*proc.Process]int{}
	for _, c := range choices {
		if c.Service != nil && c.Matches == nil {
			targets = append(targets, Found{Service: c.Service, Unknown: f.Unknown(c.Service)})
		}
		for _, match := range c.Matches {
			for _, main := range match.Mains {
				i, known := at[main]
				if !known {
					i, at[main] = len(targets), len(targets)
					targets = append(targets, Found{Main: main, Service: cmp.Or(c.Service, f.ServiceOf(main))})
				}
				// Of two selected wrappers, the outer one takes in the other.
				if w := &targets[i].Wrapper; main != match.Root && (*w == nil || slices.Contains(f.Ancestors(*w), match.Root)) {
					*w = match.Root
				}
			}
		}
	}
	if len(choices) > 1 {
		targets = slices.DeleteFunc(targets, func(t Found) bool { return t.Main != nil && f.ownerAmong(t.Main, at) })
	}
	f.Namer().name(targets, choices)
	return targets
}

// ownerAmong reports whether a process belongs to the tree of one of the mains.
func (f *Finder) ownerAmong(p *proc.Process, mains map[*proc.Process]int) bool {
	line := []*proc.Process{p}
	for _, up := range f.possibleOwners(p) {
		if _, ok := mains[up]; ok {
			return !slices.ContainsFunc(line, f.ForeignTo(up))
		}
		line = append(line, up)
	}
	return false
}
