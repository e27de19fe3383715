// Package program recognises the servers that have a profile, and fits a profile to a server's own configuration.
package program

import (
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

// Set is the file's profiles and then the built-in ones. It is safe for concurrent use.
type Set struct{ own []*config.Profile }

// NewSet returns the profiles that apply with a file, which may be nil.
func NewSet(file *config.File) *Set {
	if file == nil {
		return &Set{}
	}
	return &Set{own: file.Profiles}
}

// Named returns the profile of that name, or nil.
func (s *Set) Named(name string) *config.Profile {
	if own := s.ownNamed(name); own != nil {
		return own
	}
	return config.BuiltinNamed(name)
}

func (s *Set) ownNamed(name string) *config.Profile {
	for _, profile := range s.own {
		if profile.Name == name {
			return profile
		}
	}
	return nil
}

// Recognise returns the first profile that describes a process, or nil. A server's workers match as its master does.
func (s *Set) Recognise(p *proc.Process) *config.Profile {
	for _, profile := range s.own {
		if describes(profile, p) {
			return profile
		}
	}
	for _, b := range config.Builtins() {
		if slices.ContainsFunc(b.Process, p.Is) && s.ownNamed(b.Name) == nil && describes(b.Profile(), p) {
			return b.Profile()
		}
	}
	return nil
}

func describes(profile *config.Profile, p *proc.Process) bool {
	if len(p.Args()) == 0 || len(profile.Process) == 0 && profile.Match == nil {
		return false
	}
	return (len(profile.Process) == 0 || slices.ContainsFunc(profile.Process, p.Is)) &&
		(profile.Match == nil || profile.Match.MatchString(p.Command())) &&
		(profile.Except == nil || !profile.Except.MatchString(p.Command()))
}
