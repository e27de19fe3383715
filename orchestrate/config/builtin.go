package config

import (
	"embed"
	"sync"
)

//go:generate go test -run TestTheIndexOfBuiltinsIsCurrent -update

// builtinFiles has a file for each profile, which holds what would stand under its name in softstop.yaml.
//
//go:embed profiles/*.yaml
var builtinFiles embed.FS

// Builtin is a built-in profile that has not been parsed yet. Most stops need none, and parsing them all would take
// longer than the rest of the stop, so their names are generated into builtin_index.go.
type Builtin struct {
	Name string
	// Process is the profile's Process.
	Process []string

	once    sync.Once
	profile *Profile
}

// Builtins lists the built-in profiles.
func Builtins() []*Builtin { return builtins }

// Profile parses the profile, once.
func (b *Builtin) Profile() *Profile {
	b.once.Do(func() {
		var err error
		if b.profile, err = parseBuiltin(b.Name); err != nil {
			panic(err) // the file is part of the program
		}
	})
	return b.profile
}

func parseBuiltin(name string) (*Profile, error) {
	r := &reader{name: "profiles/" + name + ".yaml"}
	source, err := builtinFiles.ReadFile(r.name)
	if err != nil {
		return nil, err
	}
	root := r.document(source)
	root.key = name
	profile := r.profile(root)
	if r.err != nil {
		return nil, r.err
	}
	return profile, nil
}

// BuiltinNamed returns the built-in profile of that name, or nil.
func BuiltinNamed(name string) *Profile {
	for _, b := range builtins {
		if b.Name == name {
			return b.Profile()
		}
	}
	return nil
}

func builtinNames() (names []string) {
	for _, b := range builtins {
		names = append(names, b.Name)
	}
	return names
}
