package find

import (
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// serviceIndex is what the file's selectors match now.
type serviceIndex struct {
	matches map[*config.Service][]Match
	errs    map[*config.Service]error
	byPID   map[int][]*config.Service
}

func (f *Finder) indexServices() serviceIndex {
	x := serviceIndex{map[*config.Service][]Match{}, map[*config.Service]error{}, map[int][]*config.Service{}}
	services, ports := f.File.Here(), 0
	for _, service := range services {
		if service.Selector.Port.Number != 0 {
			ports++
		}
	}
	f.ManyPorts = ports > 1
	for _, service := range services {
		x.matches[service], x.errs[service] = f.Resolve(service.Selector)
		for _, match := range x.matches[service] {
			for _, main := range match.Mains {
				x.byPID[main.PID] = append(x.byPID[main.PID], service)
			}
		}
	}
	return x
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
