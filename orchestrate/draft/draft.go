// Package draft writes a softstop.yaml from what runs.
package draft

import (
	"fmt"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/proc"
)

// Running is a service as the host's list has it.
type Running struct {
	Name string
	// Tree is its processes, the main one first.
	Tree []*proc.Process
	// Ports are its own, the busiest first.
	Ports []string
	// Calls are the main processes of the services that it is connected to.
	Calls []int
}

// Service is one entry of the file.
type Service struct {
	config.Service
	// Todo says what could not be worked out.
	Todo []string

	running  Running
	main     *proc.Process
	profile  *config.Profile
	original *launch.Original
	// guess is a start command that is not to be run unread.
	guess string
	// dependencies are DependsOn with the evidence for each.
	dependencies []dependency
}

// Make describes each service.
func Make(finder *find.Finder, running []Running) (services []*Service) {
	for _, r := range running {
		s := &Service{running: r, main: r.Tree[0], profile: finder.Profiles.Recognise(r.Tree[0])}
		listeners, _ := finder.Network.Listeners(r.Tree)
		s.Name, s.original = freeName(r.Name, services), launch.ReadOriginal(s.main, listeners)
		s.describeStart(finder, listeners)
		services = append(services, s)
	}
	for _, s := range services {
		s.chooseSelector(finder, services)
	}
	findDependencies(services)
	return services
}

// Remember notes which process each service of the written file is, since nothing else tells identical copies apart.
func Remember(file *config.File, services []*Service) error {
	for _, s := range services {
		if err := identity.Remember(file, file.Service(s.Name), s.main, s.original.User.UID, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) todo(format string, args ...any) {
	s.Todo = append(s.Todo, fmt.Sprintf(format, args...))
}

// freeName makes a name that the file accepts and that no service has yet.
func freeName(shown string, taken []*Service) string {
	const longest = 48
	plain := func(c rune) rune {
		if c < 0x80 && config.FitsName(c) {
			return c
		}
		return '-'
	}
	base := strings.Map(plain, shown)
	base = strings.Trim(base[:min(len(base), longest)], "-.")
	if strings.Trim(base, "0123456789") == "" {
		base = "service" + base
	}
	name := base
	for n := 2; slices.ContainsFunc(taken, func(s *Service) bool { return s.Name == name }); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return name
}
