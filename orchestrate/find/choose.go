package find

import (
	"cmp"
	"fmt"
	"slices"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Choice is one selector of a selection, with what it matches.
type Choice struct {
	// Label is the selector in the operator's words.
	Label    string
	Selector proc.Selector
	// Service is set if the selector names one of the file.
	Service *config.Service
	Matches []Match
	// Missing says why there is no match.
	Missing error

	// RuledOut marks a selector of services that --user has left with none.
	RuledOut bool
	// Stamp is that of a row of the console.
	Stamp int64
	// shownAs is that row's name.
	shownAs string
}

// Stamp tells a process from a later one with its PID.
func Stamp(p *proc.Process) int64 { return p.Stat().Started.UnixMilli() }

// Choose resolves each selector of a selection. Its error is a refusal, and never that nothing matches.
func (f *Finder) Choose(selection orchestrate.Selection) ([]Choice, error) {
	choices, err := f.Survey(selection)
	for _, c := range choices {
		if c.Unknown() {
			return nil, fmt.Errorf("service %s: %w", c.Service.Name, c.Missing)
		}
	}
	return choices, err
}

// Unknown reports whether the choice is a service of which softstop cannot tell whether it runs.
func (c Choice) Unknown() bool {
	return c.Service != nil && c.Missing != nil && !fault.IsNoMatch(c.Missing)
}

// Survey is Choose for a listing, in which an unknown service is one row among the others.
func (f *Finder) Survey(selection orchestrate.Selection) ([]Choice, error) {
	choices, err := parseSelection(selection, f.File)
	if err != nil {
		return nil, err
	}
	namer := f.Namer()
	for i := range choices {
		c := &choices[i]
		if c.Service != nil {
			f.chooseService(c, selection.User)
		} else {
			c.Matches, c.Missing = namer.resolveName(c.Selector)
		}
		switch {
		case c.Missing == nil && c.Stamp != 0 && Stamp(c.Matches[0].Root) != c.Stamp:
			c.Matches, c.Missing = nil, fault.NoMatch("the process that had PID %d has exited", c.Selector.PID)
		case c.Missing == nil, c.Unknown():
		case !fault.IsNoMatch(c.Missing):
			return nil, c.Missing
		case c.Service == nil && c.Selector.Name != "" && !c.RuledOut && f.File.Suggest(c.Selector.Name) != "":
			c.Missing = fault.Of(c.Missing).Try("did you mean the service %s?", f.File.Suggest(c.Selector.Name))
		}
	}
	if !selection.Stack || selection.User == "" {
		return choices, nil
	}
	choices = slices.DeleteFunc(choices, func(c Choice) bool { return c.RuledOut && !slices.Contains(selection.Words, c.Selector.Name) })
	if len(choices) == 0 {
		missing := fault.NoMatch("no service of the file is of user %s", selection.User).Try(UserNarrows)
		choices = []Choice{{Label: "services of user " + selection.User, Missing: missing, RuledOut: true}}
	}
	return choices, nil
}

// UserNarrows is the hint for a --user that was meant to change whom a service runs as.
const UserNarrows = "--user only narrows; a service's own user is set in softstop.yaml"

// chooseService finds a service. One that is another user's than the one given is no match, and is not taken for
// stopped.
func (f *Finder) chooseService(c *Choice, user string) {
	selector := c.Selector
	c.Matches, c.Missing = f.services().matches[c.Service], f.services().errs[c.Service]
	switch {
	case user == "":
	case selector.User != "":
		c.RuledOut = !sameUser(selector.User, user)
	case c.Matches != nil:
		uid, _ := proc.LookupUID(user)
		c.Matches = slices.DeleteFunc(slices.Clone(c.Matches), func(m Match) bool { return m.Root.UID() != uid && m.Mains[0].UID() != uid })
		c.RuledOut = len(c.Matches) == 0
	}
	if c.RuledOut {
		c.Missing = fault.NoMatch("%s is not of user %s", c.Label, user).Try(UserNarrows)
		c.Selector, c.Service, c.Matches = proc.Selector{Name: c.Service.Name}, nil, nil
	} else if fault.IsNoMatch(c.Missing) {
		c.Missing = cmp.Or(f.beyondReach(selector), c.Missing)
	}
}

// beyondReach refuses a service that is PID 1 or that softstop runs under. No name matches those, so it would pass for
// stopped. A shell or a wrapper of that name is only the script that has called softstop.
func (f *Finder) beyondReach(selector proc.Selector) error {
	if selector.Name == "" || selector.Pidfile != "" {
		return nil
	}
	for _, p := range append([]*proc.Process{f.Get(1)}, f.Own()[1:]...) {
		selector.PID = p.PID
		if !p.Is(selector.Name) || p.Kind().Wraps() || p.Kind() == proc.Shell {
			continue
		}
		if _, err := f.Select(selector); err == nil {
			return fault.New("%s is %s, which no name selects", p, f.Protected(p)).Try("run softstop from outside it, or give its PID to status or to stop --drain-only")
		}
	}
	return nil
}

// parseSelection reads the selectors, and looks at no process.
func parseSelection(s orchestrate.Selection, file *config.File) (choices []Choice, err error) {
	if s.User != "" {
		if _, err := proc.LookupUID(s.User); err != nil {
			return nil, fault.In("--user", err)
		}
	}
	add := func(selector proc.Selector) {
		selector.User = s.User
		choices = append(choices, Choice{Label: selector.String(), Selector: selector})
	}
	addService := func(service *config.Service) {
		if !slices.ContainsFunc(choices, func(c Choice) bool { return c.Service == service }) {
			choices = append(choices, Choice{Label: "service " + service.Name, Selector: service.Selector, Service: service})
		}
	}
	if s.Stack {
		if file == nil {
			return nil, fault.New("--stack needs a softstop.yaml, and there is none here").Try("name the file with --config")
		}
		for _, service := range file.Here() {
			addService(service)
		}
	}
	for _, word := range s.Words {
		selector, err := proc.ParseSelector(word)
		if err != nil {
			return nil, err
		}
		if service := file.Service(selector.Name); service != nil {
			addService(service)
		} else {
			add(selector)
		}
	}
	for _, text := range s.Patterns {
		pattern, err := proc.ParsePattern(text)
		if err != nil {
			return nil, err
		}
		add(proc.Selector{Match: pattern})
	}
	for _, path := range s.Pidfiles {
		if path == "" {
			return nil, fault.New("--pidfile is empty").Try("give a path; is a shell variable unset?")
		}
		add(proc.Selector{Pidfile: path})
	}
	for _, ref := range s.Refs {
		if service := file.Service(ref.Service); service != nil && ref.PID == 0 {
			addService(service)
		} else if ref.PID > 0 {
			add(proc.Selector{PID: ref.PID})
			choices[len(choices)-1].Stamp = ref.Stamp
			choices[len(choices)-1].shownAs = s.Names[ref.PID]
		}
	}
	return choices, nil
}

func sameUser(a, b string) bool {
	first, _ := proc.LookupUID(a)
	second, _ := proc.LookupUID(b)
	return first == second
}

// Processes lists all that a selector stands for, apart from the wrappers that it looks through.
func (c Choice) Processes() (list []*proc.Process) {
	for _, match := range c.Matches {
		list = append(list, match.Mains...)
		list = append(list, match.under...)
	}
	return list
}
