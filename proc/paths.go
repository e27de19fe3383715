package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"softstop.example/softstop/proc/fault"
)

// FromCwd completes a relative path from the process's working folder.
func (p *Process) FromCwd(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Cwd(), path)
}

// Absolute completes a path that the process was launched with. If it has changed its folder since, PWD is the old one.
func (p *Process) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	here, launched := filepath.Join(p.Cwd(), path), p.Getenv("PWD")
	if !exists(here) && filepath.IsAbs(launched) && exists(filepath.Join(launched, path)) {
		return filepath.Join(launched, path)
	}
	return here
}

// runsFile reports whether the process's script or program is the file at path, by whatever path it was launched.
func (p *Process) runsFile(path string) bool {
	if len(p.Args()) == 0 {
		return false
	}
	for _, launched := range []string{p.Script(), p.Args()[0]} {
		if filepath.Base(launched) != filepath.Base(path) || p.Cwd() == "" {
			continue
		}
		theirs, err := os.Stat(p.Absolute(launched))
		meant, _ := os.Stat(path)
		if err == nil && os.SameFile(theirs, meant) || p.Absolute(launched) == path {
			return true
		}
	}
	return false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// paths lists the files that the selector's name may stand for, if it is a path.
func (s Selector) paths() (paths []string) {
	if !strings.Contains(s.Name, "/") {
		return nil
	}
	for _, folder := range s.folders() {
		path, _ := filepath.Abs(filepath.Join(folder, s.Name))
		paths = append(paths, path)
	}
	return paths
}

func (s Selector) folders() []string {
	if s.Folders == nil || filepath.IsAbs(s.Name) {
		return []string{""}
	}
	return s.Folders[:]
}

// checkName refuses a name that no process would have. It is asked only once nothing has matched, since a title can be
// any text.
func (s Selector) checkName() error {
	name := s.Name
	for _, folder := range s.folders() {
		if name == "" || exists(filepath.Join(folder, name)) {
			return nil
		}
	}
	refuse := func(what string) *fault.Error { return fault.New("%q can match nothing: %s", name, what) }
	words := strings.Fields(name)
	switch {
	case strings.HasPrefix(name, "~"):
		return refuse("~ is not expanded").Try("write the whole path, or just %s", filepath.Base(name))
	case strings.HasPrefix(name, "$"), strings.Contains(name, "${"), strings.Contains(name, "$("), strings.Contains(name, "/$"):
		return refuse("variables are not expanded").Try("write the name itself")
	case strings.ContainsAny(name, "*?"), strings.HasPrefix(name, "^"), strings.HasSuffix(name, "$"):
		return refuse("a name is exact, and no pattern").Try("write the name itself, or give a regular expression as match: or --match")
	case len(words) > 1 && isCommand(words):
		suggestion := words[0]
		if script := ScriptIn(words); script != "" {
			suggestion = script
		}
		return refuse("a name has no arguments").Try("write %s, or give a pattern for the command line as match: or --match", suggestion)
	}
	return nil
}

func isCommand(words []string) bool {
	_, err := exec.LookPath(words[0])
	return err == nil || ScriptIn(words) != "" || filepath.Ext(words[0]) != "" || strings.Contains(strings.Join(words, " "), " -")
}
