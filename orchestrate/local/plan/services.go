package plan

import (
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

// stopsHelpers reports whether the plan ends what a service's start has made besides its main process.
func (p *planner) stopsHelpers() bool { return p.acts() && !p.Settings.DrainOnly }

// helpersOf leaves out what stops as another part of the plan.
func (p *planner) helpersOf(found find.Found) []*proc.Process {
	if found.Service == nil || !p.stopsHelpers() {
		return nil
	}
	if matches := p.MatchesOf(found.Service); len(matches) > 0 && matches[0].Mains[0] != found.Main {
		return nil
	}
	return slices.DeleteFunc(p.Helpers(found.Service, found.Main), func(helper *proc.Process) bool {
		line := append(p.Ancestors(helper), helper)
		return slices.ContainsFunc(p.found, func(other find.Found) bool { return other.Main == helper || slices.Contains(line, other.Wrapper) })
	})
}

// hasOwnSession reports whether a service is in the session that softstop made to start it.
func (p *planner) hasOwnSession(found find.Found) bool {
	if found.Service == nil || !p.stopsHelpers() {
		return false
	}
	mark, marked := identity.MarkOf(found.Main)
	return marked && mark.Origin == found.Main.Session() && mark.Same(identity.OwnerOf(p.File, found.Service))
}

// addLeftovers brings into a stop what remains of the services that their selectors do not find. A start command that
// still runs stands for its service, which may be starting, or saving with its port closed.
func (p *planner) addLeftovers() {
	if !p.stopsHelpers() || p.Selection.User != "" {
		return
	}
	for i, found := range p.found {
		if found.Main != nil {
			continue
		}
		// What is left could be the service itself, so it does not get the default stages in place of its own.
		spared := found.Service.Kill == config.KillNever || found.Service.Role == config.Store
		for _, left := range p.helpersOf(found) {
			matches, _ := p.Resolve(proc.Selector{PID: left.PID})
			targets := p.Targets([]find.Choice{{Matches: matches}})
			mark, _ := identity.Carried(left)
			switch {
			case mark.Origin == left.PID && len(targets) == 1 && p.found[i].Main == nil:
				p.found[i].Main, p.found[i].Wrapper = targets[0].Main, targets[0].Wrapper
			case p.Verb != event.VerbRestart && !spared:
				p.found = append(p.found, targets...)
			}
		}
	}
}

// warnOfIdentity names what stops with a service though it is outside its tree, and what is not taken for it.
func (p *planner) warnOfIdentity(found find.Found) (warnings []string) {
	if found.Service == nil {
		return nil
	}
	if others := p.PassedOver(found.Service); len(others) > 0 && (found.Main == nil || p.All) {
		warnings = append(warnings, "not taken for it: "+words.Few(others, "; "))
	}
	helpers := p.helpersOf(found)
	switch {
	case len(helpers) == 0:
	case found.Main != nil:
		warnings = append(warnings, "its start also made "+proc.List(helpers)+", which stops with it")
	default:
		warnings = append(warnings, "an earlier start has left "+proc.List(helpers)+" running")
	}
	return warnings
}

// keepTrack has the run note a service's process before it is stopped, and clear up after it.
func (p *planner) keepTrack(found find.Found, t *pinned.System) {
	if found.Service == nil || !p.acts() {
		return
	}
	service := launch.Service{Service: found.Service, File: p.File}
	note := service.NoteOf(t.Main, t.Control != nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.notes = append(p.plan.notes, note)
	p.plan.services = append(p.plan.services, service)
}

// Begin is called once the targets are claimed. It holds up no signal.
func (p *Plan) Begin() {
	p.begun = true
	p.noting.Go(func() {
		for _, save := range p.notes {
			save()
		}
	})
}

func (p *Plan) closeServices() {
	p.noting.Wait()
	for _, service := range p.services {
		if p.begun {
			service.Tidy()
		}
		service.Close()
	}
}
