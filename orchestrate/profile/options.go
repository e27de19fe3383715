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
		return nginxOptions(p.Command())
	case "php-fpm":
		if name, named := phpFPMFile(p); named {
			return []string{"-y", name}
		}
		return nil
	}
	return p.Args()[min(1, len(p.Args())):]
}

// nginxOptions takes apart "nginx: master process /usr/sbin/nginx -c /my site/nginx.conf -g daemon off;".
func nginxOptions(title string) (args []string) {
	for _, part := range strings.Split(title, " -")[1:] {
		flag, value, valued := strings.Cut(part, " ")
		args = append(args, "-"+flag)
		if valued {
			args = append(args, value)
		}
	}
	return args
}

// phpFPMFile reads the title, which may have been cut short.
func phpFPMFile(p *proc.Process) (name string, named bool) {
	_, name, _ = strings.Cut(p.Command(), "master process (")
	return strings.CutSuffix(name, ")")
}
