package profile

import (
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Options returns the arguments that a server was launched with, for its profile's check. Some servers have put a
// title in their place, which says enough.
func Options(profile *config.Profile, p *proc.Process) []string {
	switch profile.Name {
	case "nginx":
		launch, _ := nginxLaunch(p)
		return launch.Args[min(1, len(launch.Args)):]
	case "php-fpm":
		if name, named := phpFPMFile(p); named {
			return []string{"-y", name}
		}
		return nil
	}
	return p.Args()[min(1, len(p.Args())):]
}

// phpFPMFile reads the title, which may have been cut short.
func phpFPMFile(p *proc.Process) (name string, named bool) {
	_, name, _ = strings.Cut(p.Command(), "master process (")
	return strings.CutSuffix(name, ")")
}
