package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// reference is a name that can only be checked once the whole file is read.
type reference struct {
	from, to string
	at       *yaml.Node
}

type references struct {
	dependencies, profiles []reference
	// unrecognisable profiles apply only where a service names them.
	unrecognisable []reference
}

func (r *reader) checkReferences(f *File, refs references) {
	profiles := builtinNames()
	for _, p := range f.Profiles {
		profiles = append(profiles, p.Name)
	}
	for _, ref := range refs.profiles {
		if !slices.Contains(profiles, ref.to) {
			r.fail(ref.at, "there is no profile %.70q", ref.to).try("%s", offer(ref.to, append(profiles, NoProfile)))
			return
		}
	}
	for _, ref := range refs.unrecognisable {
		if !slices.ContainsFunc(refs.profiles, func(use reference) bool { return use.to == ref.to }) {
			err := r.fail(ref.at, "profile %s applies to nothing", ref.to).try("give it process or match, or name it in a service's profile")
			if near := Nearest(ref.to, builtinNames()); near != "" {
				err.try("did you mean the built-in %q?", near)
			}
			return
		}
	}
	r.checkOrder(f, refs.dependencies)
}

func (r *reader) checkOrder(f *File, dependencies []reference) {
	var names []string
	needs := map[string][]reference{}
	for _, s := range f.Services {
		names, needs[s.Name] = append(names, s.Name), nil
	}
	for _, ref := range dependencies {
		if _, exists := needs[ref.to]; !exists {
			err := r.fail(ref.at, "%s depends on %.70q, which is not a service", ref.from, ref.to).try("%s", offer(ref.to, names))
			if strings.ContainsAny(ref.to, ", ") {
				err.try("write a list, as in [db, cache]")
			}
			return
		}
		needs[ref.from] = append(needs[ref.from], ref)
	}
	var (
		trail []string
		visit func(name string)
	)
	onTrail := map[string]bool{}
	visit = func(name string) {
		trail, onTrail[name] = append(trail, name), true
		for _, ref := range needs[name] {
			if r.err != nil {
				break
			}
			if onTrail[ref.to] {
				cycle := slices.Concat(trail[slices.Index(trail, ref.to):], []string{ref.to})
				r.fail(ref.at, "depends_on goes in a circle: %s", strings.Join(cycle, " -> ")).try("remove one of these dependencies, so that one service can start first")
				break
			}
			visit(ref.to)
		}
		trail, onTrail[name], needs[name] = trail[:len(trail)-1], false, nil
	}
	for _, name := range names {
		visit(name)
	}
}
