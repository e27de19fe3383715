package config

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed profiles.yaml
var builtinSource string

// Builtin is a built-in profile that has not been parsed yet. Most stops need none, and parsing them all would take
// longer than the rest of the stop.
type Builtin struct {
	Name string
	// Process is the profile's Process.
	Process []string

	source  string
	once    sync.Once
	profile *Profile
}

// Builtins lists the built-in profiles.
func Builtins() []*Builtin { return builtins() }

var builtins = sync.OnceValue(func() (list []*Builtin) {
	_, body, _ := strings.Cut(builtinSource, "\nprofiles:\n")
	for source := range strings.SplitSeq(body, "\n\n") {
		name, rest, _ := strings.Cut(source, ":\n    process: [")
		names, _, _ := strings.Cut(rest, "]\n")
		b := &Builtin{Name: strings.TrimSpace(name), Process: strings.Split(names, ", "), source: source}
		for i, name := range b.Process {
			b.Process[i] = strings.Trim(name, "'")
		}
		list = append(list, b)
	}
	return list
})

// Profile parses the profile, once.
func (b *Builtin) Profile() *Profile {
	b.once.Do(func() {
		r := &reader{name: "built-in profile " + b.Name}
		for _, e := range r.entries(r.document([]byte(b.source))) {
			b.profile = r.profile(e)
		}
		if r.err != nil {
			panic(r.err) // the source is part of the program
		}
	})
	return b.profile
}

// BuiltinNamed returns the built-in profile of that name, or nil.
func BuiltinNamed(name string) *Profile {
	for _, b := range builtins() {
		if b.Name == name {
			return b.Profile()
		}
	}
	return nil
}

func builtinNames() (names []string) {
	for _, b := range builtins() {
		names = append(names, b.Name)
	}
	return names
}
