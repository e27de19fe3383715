package find

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// serviceIndex is what the file's services are now.
type serviceIndex struct {
	matches map[*config.Service][]Match
	// errs says why a service has no match. Unless that is fault.NoMatch, it may be running all the same.
	errs  map[*config.Service]error
	byPID map[int][]*config.Service
	// passedOver words the processes that fit a service's selectors and are not taken for it.
	passedOver map[*config.Service][]string
}

// claim is a match of a service's selectors.
type claim struct {
	Match
	evidence
	service *config.Service
}

func (f *Finder) indexServices() serviceIndex {
	x := f.index(f.File.Here())
	for _, service := range f.File.Here() {
		if !fault.IsNoMatch(x.errs[service]) {
			continue
		}
		if p := f.survivor(service); p != nil && x.byPID[p.PID] == nil {
			x.add(service, Match{Root: p, Mains: f.lookThrough(p)})
		}
	}
	return x
}

// Identify returns the matches of a service's selectors that are that service. A start asks this often, so the other
// services are looked for only if they could have a better claim.
func (f *Finder) Identify(service *config.Service) ([]Match, error) {
	services := []*config.Service{service}
	x := f.index(services)
	if x.matches[service] == nil || isAddressed(service) {
		return x.matches[service], x.errs[service]
	}
	if mark, marked := identity.MarkOf(x.matches[service][0].Root); !marked || !mark.Same(f.owners()[service]) {
		x = f.index(f.File.Here())
	}
	return x.matches[service], x.errs[service]
}

func isAddressed(service *config.Service) bool {
	return service.Selector.Port.Number != 0 || service.Selector.Pidfile != ""
}

// index shares out what their selectors match among some services.
func (f *Finder) index(services []*config.Service) serviceIndex {
	x := serviceIndex{
		matches: map[*config.Service][]Match{}, errs: map[*config.Service]error{},
		byPID: map[int][]*config.Service{}, passedOver: map[*config.Service][]string{},
	}
	ports := 0
	for _, service := range services {
		if service.Selector.Port.Number != 0 {
			ports++
		}
	}
	f.ManyPorts = f.ManyPorts || ports > 1
	claims, rivals := map[*config.Service][]claim{}, map[*proc.Process][]claim{}
	for _, service := range services {
		matches, err := f.Resolve(f.SelectorOf(service))
		x.errs[service] = err
		if younger, ok := errors.AsType[proc.YoungerError](err); ok {
			x.passedOver[service] = []string{younger.Process.String() + " is younger than the pidfile that has its PID"}
		}
		for _, match := range matches {
			c := claim{match, candidate{match.Root, service, f}.weigh(), service}
			claims[service] = append(claims[service], c)
			rivals[match.Mains[0]] = append(rivals[match.Mains[0]], c)
		}
	}
	for _, service := range services {
		for i, c := range claims[service] {
			claims[service][i].evidence = c.against(rivals[c.Mains[0]])
		}
		x.settle(service, claims[service])
	}
	return x
}

// SelectorOf is the service's selector, with the folders that a relative path in it may start from, and the
// profile that its name may be that of.
func (f *Finder) SelectorOf(service *config.Service) proc.Selector {
	selector := service.Selector
	selector.Folders = &[2]string{filepath.Dir(f.File.Path), service.Dir}
	if alias, found := f.aliasOf(selector.Name); found {
		selector.Alias = alias
	}
	return selector
}

// against weighs a claim against those of the other services on the same process.
func (c claim) against(rivals []claim) evidence {
	found := c.evidence
	for _, rival := range rivals {
		switch {
		case rival.service == c.service, c.strength == byAddress:
		case rival.strength > max(c.strength, doubtful):
			return evidence{strength: namesake, why: "is service " + rival.service.Name, sibling: true}
		case rival.strength == c.strength && c.strength > doubtful:
			found = evidence{strength: doubtful, why: "fits service " + rival.service.Name + " as well"}
		}
	}
	return found
}

// settle takes for a service the claims that stand, or says why there are none.
func (x serviceIndex) settle(service *config.Service, claims []claim) {
	if len(claims) == 0 {
		return
	}
	best := slices.MaxFunc(claims, func(a, b claim) int { return cmp.Compare(a.strength, b.strength) })
	enough := byName
	if service.Start != "" { // which makes one process
		enough = max(byName, min(best.strength, byCommand))
	}
	for _, c := range claims {
		switch {
		case best.strength == byMark && c.Root.UID() != best.Root.UID():
			x.passedOver[service] = append(x.passedOver[service], c.Root.String()+" is another user's")
		case c.strength >= enough:
			x.add(service, c.Match)
		case !c.sibling:
			x.passedOver[service] = append(x.passedOver[service], c.Root.String()+" "+cmp.Or(c.why, "has less in common with it"))
		}
	}
	switch best.strength {
	case namesake:
		x.errs[service] = fault.NoMatch("service %s is not running: %s %s", service.Name, best.Root, best.why).
			Try("if that is the service, give it a port: or a pidfile:")
	case doubtful:
		x.errs[service] = fault.New("cannot tell whether it is %s, which %s", best.Root, best.why).
			Try("give the service a port: or a pidfile:, a match: for its own command line, or the dir: that it runs in")
	}
}

func (x serviceIndex) add(service *config.Service, match Match) {
	x.matches[service], x.errs[service] = append(x.matches[service], match), nil
	for _, main := range match.Mains {
		x.byPID[main.PID] = append(x.byPID[main.PID], service)
	}
}

// survivor returns the process of a service that its selectors no longer find, or do not yet: one that has closed its
// port or removed its pidfile, and is still saving.
func (f *Finder) survivor(service *config.Service) *proc.Process {
	owner := f.owners()[service]
	if p := identity.Recall(f.File, service).Survivor(f.Table, owner); p != nil {
		return p
	}
	if service.Start == "" || !isAddressed(service) {
		return nil
	}
	// Another operator, or a plain kill, may have begun the stop.
	found, _ := f.Scan(func(p *proc.Process) bool {
		c := candidate{p, service, f}
		mayBeIt := p.Session() == p.PID || strings.Contains(service.Start, p.Name())
		if !mayBeIt || p.Kind() != proc.Ordinary || !c.trusted() {
			return false
		}
		mark, marked := identity.Carried(p)
		switch {
		case marked && !mark.Same(owner):
			return false
		case marked && mark.Origin == p.PID:
			return true
		}
		return service.Selector.Port.Number != 0 && f.isClosedCopy(c, marked)
	})
	for _, p := range found {
		if _, err := f.Select(proc.Selector{PID: p.PID, User: service.Selector.User}); err == nil && len(found) == 1 && f.Protected(p) == "" {
			return p
		}
	}
	return nil
}

// isClosedCopy reports whether a process runs the service's command and listens on nothing. Without the service's mark
// that must be the whole of its start, in its folder.
func (f *Finder) isClosedCopy(c candidate, marked bool) bool {
	if !c.runsLastCommand() || slices.Equal(f.Get(c.Stat().PPID).Args(), c.Args()) {
		return false
	}
	twin := func(other *config.Service) bool {
		return other != c.service && other.Start == c.service.Start && other.Dir == c.service.Dir
	}
	atHome := len(c.startCommands()) == 1 && c.Cwd() == resolve(c.service.Dir) && !c.inContainer()
	if !marked && (!atHome || slices.ContainsFunc(f.File.Services, twin)) {
		return false
	}
	listeners, known := f.Network.Listeners([]*proc.Process{c.Process})
	return known && len(listeners) == 0
}

// Unknown says why softstop cannot tell whether a service runs, or returns nil if it can.
func (f *Finder) Unknown(service *config.Service) error {
	if err := f.services().errs[service]; !fault.IsNoMatch(err) {
		return err
	}
	return nil
}

// PassedOver words the namesakes of a service, other than the file's own services.
func (f *Finder) PassedOver(service *config.Service) []string {
	return f.services().passedOver[service]
}

// ServiceOf returns the service of the file whose main process this is, or nil.
func (f *Finder) ServiceOf(p *proc.Process) *config.Service {
	if services := f.services().byPID[p.PID]; len(services) > 0 {
		return services[0]
	}
	return nil
}

// Services maps the PIDs of the file's running services to them.
func (f *Finder) Services() map[int]*config.Service {
	running := map[int]*config.Service{}
	for pid, services := range f.services().byPID {
		running[pid] = services[0]
	}
	return running
}

// ProfileOf returns the profile that applies to a main process, or nil.
func (f *Finder) ProfileOf(p *proc.Process, service *config.Service) *config.Profile {
	switch {
	case service == nil || service.Profile == "":
		return f.Profiles.Recognise(p)
	case service.Profile == config.NoProfile:
		return nil
	}
	return f.Profiles.Named(service.Profile)
}

// ForeignTo returns the test for the descendants of a main process that are services in their own right.
func (f *Finder) ForeignTo(main *proc.Process) func(*proc.Process) bool {
	return func(p *proc.Process) bool {
		own := f.ServiceOf(main)
		if service := f.ServiceOf(p); service != nil && service != own && f.Get(p.PID).Stat().Started.Equal(p.Stat().Started) {
			return true
		}
		profile := f.Profiles.Recognise(p)
		return profile != nil && profile.Role == config.Store && profile != f.Profiles.Recognise(main) && profile != f.ProfileOf(main, own)
	}
}

// MatchesOf returns what a service's selectors match, or nil if it is not running.
func (f *Finder) MatchesOf(service *config.Service) []Match { return f.services().matches[service] }

// ServicesOf returns every service of the file whose selectors match a main process.
func (f *Finder) ServicesOf(p *proc.Process) []*config.Service { return f.services().byPID[p.PID] }

func (f *Finder) listOwners() map[*config.Service]identity.Owner {
	owners := map[*config.Service]identity.Owner{}
	for _, service := range f.File.Services {
		owners[service] = identity.OwnerOf(f.File, service)
	}
	return owners
}

func (f *Finder) listMarkNames() map[uint32]*config.Service {
	services := map[uint32]*config.Service{}
	for service, owner := range f.owners() {
		services[owner.Name] = service
	}
	return services
}
