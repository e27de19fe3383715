// Package profile recognises the servers that have a profile, and fits a profile to a server's own configuration.
package profile

import (
	"cmp"
	"path"
	"slices"
	"strings"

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
	if profile := s.RecogniseByName(p); profile != nil || !isProgram(p) {
		return profile
	}
	if name := renamedStore(p); name != "" {
		return s.Named(name)
	}
	return nil
}

// isProgram is false for a script called etcd, which starts the server and is not it.
func isProgram(p *proc.Process) bool { return p.Kind() == proc.Ordinary && len(p.Args()) > 0 }

// RecogniseByName reads no more than the command line, and so misses a store that runs under another name.
func (s *Set) RecogniseByName(p *proc.Process) *config.Profile {
	for _, profile := range s.own {
		if !profile.InheritsProcess && describes(profile, p) {
			return profile
		}
	}
	if !isProgram(p) {
		return nil
	}
	names := namesOf(p)
	called := func(name string) bool { return slices.Contains(names, name) }
	for _, b := range config.Builtins() {
		if !slices.ContainsFunc(b.Process, called) {
			continue
		}
		own := s.ownNamed(b.Name)
		if profile := cmp.Or(own, b.Profile()); (own == nil || own.InheritsProcess) && commandFits(profile, p) {
			return profile
		}
	}
	return nil
}

// namesOf lists the names by which a built-in profile may know a process.
func namesOf(p *proc.Process) []string {
	script := path.Base(p.Script())
	if p.IsJava() {
		// Only the whole name of a main class or jar counts: postgres.jar is someone's app.
		if !strings.Contains(script, ".") {
			return nil
		}
		return []string{script}
	}
	program, exe := p.Program(), path.Base(p.Exe())
	return []string{program, unversioned(program), exe, unversioned(exe), script}
}

// unversioned turns mongod-7.0 into mongod.
func unversioned(name string) string { return strings.TrimRight(name, "0123456789.-_") }

func describes(profile *config.Profile, p *proc.Process) bool {
	if len(profile.Process) == 0 {
		return profile.Match != nil && len(p.Args()) > 0 && commandFits(profile, p)
	}
	return slices.ContainsFunc(profile.Process, p.Is) && commandFits(profile, p)
}

func commandFits(profile *config.Profile, p *proc.Process) bool {
	return (profile.Match == nil || profile.Match.MatchString(p.Command())) &&
		(profile.Except == nil || !profile.Except.MatchString(p.Command()))
}
