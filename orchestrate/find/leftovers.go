package find

import (
	"slices"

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
	owner := identity.OwnerOf(f.File, service)
	var candidates []*proc.Process
	session := -1
	if main == nil {
		candidates, _ = f.Scan(func(p *proc.Process) bool { return p.Getenv(identity.Variable) != "" })
	} else {
		mark, marked := identity.MarkOf(main)
		// What a multiplexer or a supervisor has launched is other people's work, though it has the mark.
		if !marked || !mark.Same(owner) || main.Kind().Hosts() {
			return nil
		}
		session, candidates = mark.Origin, f.besides(main)
	}
	helpers := slices.DeleteFunc(candidates, func(p *proc.Process) bool {
		mark, marked := identity.Carried(p)
		made := marked && mark.Same(owner)
		if !marked && main != nil {
			// Only while the service is in it is the session known not to be a later one with that number.
			made = p.Session() == session && main.Session() == session
		}
		return !made || !f.mayBeHelper(p)
	})
	roots, _ := f.ByTree(helpers)
	return slices.DeleteFunc(roots, func(p *proc.Process) bool { return main == nil && f.underMarked(p, owner) })
}

// besides lists the other children of a process's ancestors. An orphan goes to one of those, so this is where all that
// began beside it can be.
func (f *Finder) besides(main *proc.Process) (others []*proc.Process) {
	line := append(f.Ancestors(main), main)
	for _, up := range line[:len(line)-1] {
		for _, child := range f.ChildrenOf(up) {
			if !slices.Contains(line, child) {
				others = append(others, child)
			}
		}
	}
	return others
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
