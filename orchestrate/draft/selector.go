package draft

import (
	"regexp"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/proc"
)

// chooseSelector takes the name, and the whole command line only where that is needed to leave a namesake out. A port
// is added wherever there is one, since a namesake may be started later.
func (s *Service) chooseSelector(finder *find.Finder, all []*Service) {
	isAlone := func(selector proc.Selector) bool {
		return slices.Equal(mainsOf(finder, selector), []*proc.Process{s.main})
	}
	if port := s.port(); port.Number != 0 && isAlone(proc.Selector{Port: port}) {
		s.Selector.Port, s.Ready.Port = port, port
	}
	if name := s.main.Name(); isLine(name) {
		s.Selector.Name = name
	}
	if command := s.main.Command(); s.original.Args != nil && !isAlone(s.Selector) {
		s.Selector.Name, s.Selector.Match = "", exactly(command)
	}
	strangers := slices.DeleteFunc(mainsOf(finder, s.Selector), func(p *proc.Process) bool {
		return slices.ContainsFunc(all, func(other *Service) bool { return other.main == p })
	})
	if len(strangers) > 0 {
		s.todo("give it a pidfile, since its selectors also fit %s", proc.List(strangers))
	}
}

func mainsOf(finder *find.Finder, selector proc.Selector) (mains []*proc.Process) {
	matches, _ := finder.Resolve(selector)
	for _, match := range matches {
		mains = append(mains, match.Mains...)
	}
	return mains
}

// exactly is the pattern for one command line.
func exactly(command string) *regexp.Regexp {
	var pattern strings.Builder
	for _, c := range regexp.QuoteMeta(command) {
		if isAwkward(c) {
			pattern.WriteString("(?s:.)")
		} else {
			pattern.WriteRune(c)
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$")
}

// port is the busiest of those that it will listen on again.
func (s *Service) port() proc.Port {
	steady := s.original.SteadyPorts()
	for _, text := range s.running.Ports {
		if port, _ := proc.ParsePort(text); slices.Contains(steady, port) {
			return port
		}
	}
	return proc.Port{}
}

// isLine reports whether the file can hold a text as a name or a path.
func isLine(text string) bool {
	return text != "" && text == strings.TrimSpace(text) && strings.IndexFunc(text, isAwkward) < 0 && !strings.Contains(text, "${")
}
