package remote

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// here is the name of this machine.
const here = ""

// checkHost keeps out what ssh would read as an option, or hand to the shell of a ProxyCommand.
func checkHost(name string) error {
	foreign := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("._-@:/%+[]", c)
	}
	switch {
	case name == "":
		return fault.New("a host is empty").Try("give a name that ssh knows; is a shell variable unset?")
	case name[0] == '-', strings.Contains(name, "@-"), strings.Contains(name, "/-"), strings.Contains(name, "[-"):
		return fault.New("the host %.70q would be read as an option of ssh", name).Try("put options in ~/.ssh/config, or pass --ssh")
	case strings.ContainsFunc(name, foreign):
		return fault.New("%.70q is not the name of a host", name).
			Try("write HOST, USER@HOST or ssh://USER@HOST:PORT, or give it a name in ~/.ssh/config")
	}
	return nil
}

// shares is a selection divided among hosts, in the order in which they come up.
type shares struct {
	hosts []string
	of    map[string]*orchestrate.Selection
	user  string
}

func (s *shares) on(host string) *orchestrate.Selection {
	if s.of[host] == nil {
		s.hosts, s.of[host] = append(s.hosts, host), &orchestrate.Selection{User: s.user}
	}
	return s.of[host]
}

// hostsOf says where a service is looked for, or with nil any other selector.
func (f *Fleet) hostsOf(service *config.Service) []string {
	switch {
	case service != nil && len(service.Hosts) > 0:
		return slices.DeleteFunc(slices.Clone(service.Hosts), func(host string) bool {
			return len(f.named) > 0 && !slices.Contains(f.named, host)
		})
	case len(f.named) > 0:
		return f.named
	}
	return []string{here}
}

// stack lists the services that are on any of the hosts.
func (f *Fleet) stack() (names []string) {
	if f.file != nil {
		for _, service := range f.file.Services {
			if len(f.hostsOf(service)) > 0 {
				names = append(names, service.Name)
			}
		}
	}
	return names
}

// divide gives each host its part of a selection. An empty one is for a list of everything.
func (f *Fleet) divide(all orchestrate.Selection) (*shares, error) {
	s := &shares{of: map[string]*orchestrate.Selection{}, user: all.User}
	for _, text := range slices.Concat(all.Words, all.Patterns, all.Pidfiles, []string{all.User}) {
		// JSON would replace the bad bytes, and so select something else.
		if !utf8.ValidString(text) {
			return nil, fault.New("the selector %.70q is not UTF-8, and cannot be sent to a host", text).
				Try("select it by port, or with . in a pattern")
		}
	}
	words := all.Words
	switch {
	case all.Stack && len(f.stack()) == 0:
		return nil, fault.New("--stack finds no service for these hosts").
			Try("run softstop beside softstop.yaml or pass --config, and check its hosts")
	case all.Stack:
		for _, name := range f.stack() {
			for _, host := range f.hostsOf(f.file.Service(name)) {
				s.on(host).Stack = true
			}
		}
	case all.Empty() && len(f.named) == 0:
		words = f.stack()
	}
	if all.Empty() {
		for _, host := range f.hostsOf(nil) {
			s.on(host)
		}
	}
	for _, word := range words {
		hosts, err := f.hostsFor(word)
		if err != nil {
			return nil, err
		}
		for _, host := range hosts {
			share := s.on(host)
			listsEverything := host == here && all.Empty()
			if !listsEverything && !slices.Contains(share.Words, word) {
				share.Words = append(share.Words, word)
			}
		}
	}
	if len(all.Patterns)+len(all.Pidfiles) > 0 {
		for _, host := range f.hostsOf(nil) {
			s.on(host).Patterns, s.on(host).Pidfiles = all.Patterns, all.Pidfiles
		}
	}
	for _, ref := range all.Refs {
		share := s.on(ref.Host)
		ref.Host = here
		share.Refs = append(share.Refs, ref)
	}
	return s, nil
}

func (f *Fleet) hostsFor(word string) ([]string, error) {
	selector, err := proc.ParseSelector(word)
	if err != nil {
		return nil, err
	}
	service := f.file.Service(selector.Name)
	hosts := f.hostsOf(service)
	switch {
	case len(hosts) == 0:
		return nil, fault.New("service %s is not on %s", service.Name, strings.Join(f.named, " or ")).
			Try("its hosts are %s", strings.Join(service.Hosts, ", "))
	case len(hosts) > 1 && selector.PID != 0:
		return nil, fault.New("PID %d is another process on each of the %d hosts", selector.PID, len(hosts)).
			Try("give one --host, or select by name or by :port")
	}
	return hosts, nil
}

// singly splits a selection into one for each selector.
func (f *Fleet) singly(all orchestrate.Selection) (each []orchestrate.Selection) {
	if stack := f.stack(); all.Stack && stack != nil {
		all.Words, all.Stack = append(stack, all.Words...), false
	}
	for _, word := range all.Words {
		each = append(each, orchestrate.Selection{User: all.User, Words: []string{word}})
	}
	for _, pattern := range all.Patterns {
		each = append(each, orchestrate.Selection{User: all.User, Patterns: []string{pattern}})
	}
	for _, path := range all.Pidfiles {
		each = append(each, orchestrate.Selection{User: all.User, Pidfiles: []string{path}})
	}
	if all.Stack || len(all.Refs) > 0 || each == nil {
		each = append(each, orchestrate.Selection{User: all.User, Stack: all.Stack, Refs: all.Refs})
	}
	return each
}

// needs finds what the services of a start depend on and is not running. No host can do that for another.
func (f *Fleet) needs(ctx context.Context, all orchestrate.Selection) (down []orchestrate.Ref, err error) {
	var queue []*config.Service
	add := func(name string) {
		if service := f.file.Service(strings.TrimSpace(name)); service != nil && !all.Stack {
			queue = append(queue, service)
		}
	}
	for _, word := range all.Words {
		add(word)
	}
	for _, ref := range all.Refs {
		add(ref.Service)
	}
	seen := slices.Clone(queue)
	for ; len(queue) > 0; queue = queue[1:] {
		for _, name := range queue[0].DependsOn {
			needed := f.file.Service(name)
			// --host must not move a service of this machine to a host because something there depends on it.
			moved := len(f.named) > 0 && len(needed.Hosts) == 0 && len(queue[0].Hosts) > 0
			if moved || len(f.hostsOf(needed)) == 0 || slices.Contains(seen, needed) {
				continue
			}
			seen = append(seen, needed)
			rows, err := f.Find(ctx, orchestrate.Selection{Words: []string{name}}, true)
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				if row.PID == 0 {
					down = append(down, orchestrate.Ref{Host: row.Host, Service: name})
					add(name)
				}
			}
		}
	}
	return down, nil
}
