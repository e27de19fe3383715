package find

import (
	"slices"
	"sync"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
)

// Helpers lists what the starts of a service have made outside its main process's tree, as "helper & server" does:
// the topmost processes of each part. main is nil for a service that is not running.
func (f *Finder) Helpers(service *config.Service, main *proc.Process) []*proc.Process {
	if service == nil || service.Start == "" {
		return nil
	}
	owner := f.owners()[service]
	var helpers []*proc.Process
	if main == nil {
		helpers = f.markIndexOf(nil).of(owner, 0)
	} else {
		helpers = f.besides(main, owner)
	}
	roots, _ := f.ByTree(slices.DeleteFunc(helpers, func(p *proc.Process) bool { return !f.mayBeHelper(p) }))
	return slices.DeleteFunc(roots, func(p *proc.Process) bool { return main == nil && f.underMarked(p, owner) })
}

// besides looks among the other children of a process's ancestors. An orphan goes to one of those, so that is where all
// that began beside it can be.
func (f *Finder) besides(main *proc.Process, owner identity.Owner) (made []*proc.Process) {
	mark, marked := identity.MarkOf(main)
	// What a multiplexer or a supervisor has launched is other people's work, though it has the mark.
	if !marked || !mark.Same(owner) || main.Kind().Hosts() {
		return nil
	}
	// Only while the service is in it is the start's session known not to be a later one with that number.
	session := 0
	if main.Session() == mark.Origin {
		session = mark.Origin
	}
	line := f.Ancestors(main)
	for _, up := range line {
		// A supervisor that the start has launched gives its other programs the mark too.
		if _, launched := identity.Carried(up); launched && up.Kind().Hosts() {
			continue
		}
		made = append(made, f.markIndexOf(up).of(owner, session)...)
	}
	return slices.DeleteFunc(made, func(p *proc.Process) bool { return p == main || slices.Contains(line, p) })
}

// markIndex is some processes by the name in their mark, or if they have none by their session.
type markIndex struct {
	marked   map[uint32][]*proc.Process
	unmarked map[int][]*proc.Process
}

// markIndexOf sorts the children of a process, or for nil all processes, once for all the services of a plan.
func (f *Finder) markIndexOf(parent *proc.Process) markIndex {
	sort, _ := f.markIndexes.LoadOrStore(parent, sync.OnceValue(func() markIndex {
		var all []*proc.Process
		if parent != nil {
			all = f.ChildrenOf(parent)
		} else {
			all, _ = f.Scan(func(p *proc.Process) bool { return p.Getenv(identity.Variable) != "" })
		}
		b := markIndex{map[uint32][]*proc.Process{}, map[int][]*proc.Process{}}
		for _, p := range all {
			if mark, marked := identity.Carried(p); marked {
				b.marked[mark.Name] = append(b.marked[mark.Name], p)
			} else if p.Session() > 0 {
				b.unmarked[p.Session()] = append(b.unmarked[p.Session()], p)
			}
		}
		return b
	}))
	return sort.(func() markIndex)()
}

func (b markIndex) of(owner identity.Owner, session int) []*proc.Process {
	return slices.DeleteFunc(slices.Concat(b.marked[owner.Name], b.unmarked[session]), func(p *proc.Process) bool {
		mark, marked := identity.Carried(p)
		return marked && !mark.Same(owner)
	})
}

// mayBeHelper leaves out what is a service in its own right.
func (f *Finder) mayBeHelper(p *proc.Process) bool {
	if !p.Running() || f.Protected(p) != "" || p.Kind().Hosts() || f.ServiceOf(p) != nil {
		return false
	}
	profile := f.Profiles.Recognise(p)
	return profile == nil || profile.Role != config.Store
}

// underMarked reports whether a process belongs to something that has the mark and is no helper.
func (f *Finder) underMarked(p *proc.Process, owner identity.Owner) bool {
	return slices.ContainsFunc(f.Ancestors(p), func(up *proc.Process) bool {
		mark, marked := identity.Carried(up)
		return marked && mark.Same(owner)
	})
}
