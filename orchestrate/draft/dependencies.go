package draft

import (
	"regexp"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/profile"
)

// dependency is a service that another needs, with the evidence for that.
type dependency struct {
	*Service
	why string
}

// findDependencies takes the evidence in the order of its strength, since a later dependency is left out if it makes a circle.
// A connection may last for one request only, and the services of a file are ordered by nothing but depends_on, so a
// guess is safer than none.
func findDependencies(services []*Service) {
	named := map[*Service][]string{}
	for _, s := range services {
		named[s] = s.namedPorts()
	}
	each := func(why string, needs func(client, server *Service) bool) {
		for _, client := range services {
			var servers []*Service
			for _, server := range services {
				if server != client && needs(client, server) {
					servers = append(servers, server)
				}
			}
			client.dependOn(servers, why)
		}
	}
	each("connected", func(client, server *Service) bool { return slices.Contains(client.running.Calls, server.main.PID) })
	each("its port is in the settings", func(client, server *Service) bool {
		inOrder := client.role() != config.Store && server.role() != config.Proxy
		return inOrder && slices.ContainsFunc(server.running.Ports, func(port string) bool { return slices.Contains(named[client], port) })
	})
	each("a guess: proxies stop before apps", func(client, server *Service) bool {
		return client.role() == config.Proxy && client.dependencies == nil && server.role() == config.App && server.running.Ports != nil
	})
	each("a guess: apps stop before stores", func(client, server *Service) bool {
		return client.role() == config.App && server.role() == config.Store
	})
}

func (s *Service) role() config.Role {
	if s.profile == nil || s.profile.Role == "" {
		return config.App
	}
	return s.profile.Role
}

// namedPorts finds the ports of this host that its arguments, its own variables and its configuration name.
func (s *Service) namedPorts() (ports []string) {
	text := []string{s.main.Command(), profile.Configuration(s.profile, s.main)}
	for _, value := range s.Env {
		text = append(text, value)
	}
	address := regexp.MustCompile(`(?:localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)`)
	for _, found := range address.FindAllStringSubmatch(strings.Join(text, "\n"), -1) {
		ports = append(ports, found[1])
	}
	return ports
}

func (s *Service) dependOn(servers []*Service, why string) {
	for _, server := range servers {
		if !slices.Contains(s.DependsOn, server.Name) && !server.needs(s, map[*Service]bool{}) {
			s.DependsOn = append(s.DependsOn, server.Name)
			s.dependencies = append(s.dependencies, dependency{server, why})
		}
	}
}

// needs reports whether a service depends on another, directly or not.
func (s *Service) needs(other *Service, visited map[*Service]bool) bool {
	if visited[s] {
		return false
	}
	visited[s] = true
	return s == other || slices.ContainsFunc(s.dependencies, func(d dependency) bool { return d.needs(other, visited) })
}
