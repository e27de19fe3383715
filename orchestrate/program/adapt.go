package program

import (
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Adapt returns a profile's rules, fitted to the configuration of the server whose main process is p.
func Adapt(profile *config.Profile, p *proc.Process) (rules config.Rules, warnings []string) {
	if profile == nil {
		return config.Rules{}, nil
	}
	return profile.Rules, nil
}
