package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"

	"softstop.example/softstop/proc"
)

const defaultReadyTimeout = 60 * time.Second

// Parse reads the bytes of the file at path. It looks up no file and no user, so another host gets the same result.
func Parse(path string, source []byte) (*File, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	r := &reader{name: filepath.Clean(path), dir: filepath.Dir(absolute)}
	if len(source) > maxBytes {
		return nil, r.fail(&yaml.Node{}, "the file is larger than %d KiB", maxBytes>>10).try("share settings through anchors, or split it into several files").err
	}
	f := &File{Path: absolute, Source: source}
	var refs references
	r.read(r.document(source), fields{
		"services": func(e entry) {
			for _, item := range r.named(e, "service") {
				f.Services = append(f.Services, r.service(item, &refs))
			}
		},
		"profiles": func(e entry) {
			for _, item := range r.named(e, "profile") {
				f.Profiles = append(f.Profiles, r.fileProfile(item, &refs))
			}
		},
	})
	if r.err == nil {
		r.checkReferences(f, refs)
	}
	if r.err != nil {
		return nil, r.err
	}
	return f, nil
}

// FitsName reports whether the name of a service or a profile may hold a character.
func FitsName(c rune) bool {
	return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("_-.@", c)
}

// named lists the services or the profiles. A name is typed on command lines and used in file names.
func (r *reader) named(e entry, what string) []entry {
	if isNull(e.value) {
		return nil
	}
	list := r.entries(e)
	if len(list) > maxEntries {
		r.fail(list[maxEntries].at, "there are over %d %s", maxEntries, e.key).try("split them into several files")
	}
	foreign := func(c rune) bool { return !FitsName(c) }
	for _, item := range list {
		switch name := item.key; {
		case name != "" && strings.Trim(name, "0123456789") == "", strings.HasPrefix(name, ":"):
			r.fail(item.at, "the %s name %.70q would be read as a PID or a port", what, name).try("start it with a letter, as in web-8080")
		case name == "", len(name) > maxName, strings.ContainsFunc(name, foreign), name[0] == '-', name[0] == '.':
			r.fail(item.at, "%.70q cannot be the name of a %s", name, what).
				try("use up to %d letters, digits and _ - . @, and do not start with - or .", maxName)
		}
		if r.err != nil {
			return nil
		}
	}
	return list
}

func (r *reader) service(e entry, refs *references) *Service {
	s := &Service{Name: e.key, Dir: r.dir, Ready: Ready{Timeout: defaultReadyTimeout}}
	known := fields{
		"process": func(e entry) { s.Selector.Name = r.line(e) },
		"match":   func(e entry) { s.Selector.Match = r.pattern(e) },
		"port":    func(e entry) { s.Selector.Port = parsed(r, e, proc.ParsePort) },
		"pidfile": func(e entry) { s.Selector.Pidfile = r.path(e) },
		"user":    func(e entry) { s.Selector.User = r.line(e) },
		"depends_on": func(e entry) {
			s.DependsOn = r.words(e, func(name string, at *yaml.Node) {
				refs.dependencies = append(refs.dependencies, reference{s.Name, name, at})
			})
		},
		"hosts": func(e entry) {
			s.Hosts, s.Elsewhere = r.words(e, r.checkHost), true
			if len(s.Hosts) == 0 {
				r.fail(e.at, "hosts is empty").try("name a host, or remove the key for a service on this machine")
			}
		},
		"profile": func(e entry) {
			s.Profile = r.line(e)
			if strings.EqualFold(s.Profile, NoProfile) {
				s.Profile = NoProfile
			} else {
				refs.profiles = append(refs.profiles, reference{s.Name, s.Profile, e.value})
			}
		},
		"start":       func(e entry) { s.Start = r.command(e) },
		"start_user":  func(e entry) { s.StartUser = r.line(e) },
		"dir":         func(e entry) { s.Dir = r.path(e) },
		"env":         func(e entry) { s.Env = r.env(e) },
		"log":         func(e entry) { s.Log = r.path(e) },
		"ready":       func(e entry) { r.ready(e, &s.Ready) },
		"check":       func(e entry) { s.Check = r.commands(e, "GET") },
		"after_start": func(e entry) { s.AfterStart = r.commands(e, "POST") },
	}
	maps.Copy(known, r.ruleFields(&s.Rules))
	e.key = "service " + s.Name
	r.read(e, known)
	if s.Selector == (proc.Selector{User: s.Selector.User}) {
		r.fail(e.at, "service %s does not say how to find its process", s.Name).try("give it process, match, port or pidfile")
	}
	return s
}

// words reads a word or a list of them, without repeats.
func (r *reader) words(e entry, check func(word string, at *yaml.Node)) (list []string) {
	seen := map[string]bool{}
	for _, item := range r.items(e) {
		word := r.line(item)
		if r.err != nil {
			return nil
		}
		if !seen[word] {
			check(word, item.value)
			seen[word], list = true, append(list, word)
		}
	}
	return list
}

func (r *reader) checkHost(host string, at *yaml.Node) {
	if strings.HasPrefix(host, "-") {
		r.fail(at, "the host %.70q would be read as an option of ssh", host).try("put options in ~/.ssh/config, or pass --ssh")
	} else if strings.ContainsFunc(host, func(c rune) bool { return c == ',' || unicode.IsSpace(c) }) {
		r.fail(at, "%.70q is not one host", host).try("write a list, as in [web-1, web-2]")
	}
}

func (r *reader) env(e entry) map[string]string {
	env := map[string]string{}
	for _, item := range r.entries(e) {
		if item.key == "" || strings.ContainsFunc(item.key, func(c rune) bool { return c == '=' || unicode.IsControl(c) }) {
			r.fail(item.at, "%.70q cannot be the name of a variable", item.key).try("write NAME: value")
		}
		env[item.key] = r.verbatim(item)
	}
	return env
}

func (r *reader) ready(e entry, ready *Ready) {
	given := r.read(e, fields{
		"port":    func(e entry) { ready.Port = parsed(r, e, proc.ParsePort) },
		"http":    func(e entry) { ready.HTTP = r.http(e, "GET") },
		"exec":    func(e entry) { ready.Exec = r.command(e) },
		"timeout": func(e entry) { ready.Timeout = parsed(r, e, ParseDuration) },
	})
	r.atMostOne(given, "keep one check; an exec can test several things", "port", "http", "exec")
	if ready.Timeout == 0 && r.err == nil {
		r.fail(given["timeout"].value, "no service can be ready in no time").try("give the longest that a start may take, as in 60s")
	}
}

func (r *reader) profile(e entry) *Profile {
	p := &Profile{Name: e.key}
	known := fields{
		"process": func(e entry) { p.Process = r.words(e, func(string, *yaml.Node) {}) },
		"match":   func(e entry) { p.Match = r.pattern(e) },
		"except":  func(e entry) { p.Except = r.pattern(e) },
		"check":   func(e entry) { p.Check = r.command(e) },
		"jobs":    func(e entry) { p.Jobs = r.jobs(e) },
	}
	maps.Copy(known, r.ruleFields(&p.Rules))
	e.key = "profile " + p.Name
	r.read(e, known)
	return p
}

func (r *reader) jobs(e entry) *Jobs {
	if strings.EqualFold(r.line(e), "children") {
		return &Jobs{}
	}
	return &Jobs{Title: r.pattern(e)}
}

func (r *reader) fileProfile(e entry, refs *references) *Profile {
	p := r.profile(e)
	p.Own = p.Rules
	if base := BuiltinNamed(p.Name); base != nil {
		if p.Process == nil {
			p.Process, p.InheritsProcess = base.Process, true
		}
		p.Check = cmp.Or(p.Check, base.Check)
		p.Match, p.Except, p.Rules = cmp.Or(p.Match, base.Match), cmp.Or(p.Except, base.Except), p.Over(base.Rules)
	}
	switch {
	case strings.EqualFold(p.Name, NoProfile):
		r.fail(e.at, "a profile cannot be called %q, which turns detection off", p.Name).try("give it another name")
	case p.Drain.Until == Idle && p.Idle == nil:
		r.fail(e.at, "profile %s waits until idle, and does not say what idle is", p.Name).try("give idle a pattern for the process's title")
	case p.Process == nil && p.Match == nil:
		refs.unrecognisable = append(refs.unrecognisable, reference{to: p.Name, at: e.at})
	}
	return p
}
