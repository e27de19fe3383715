package find

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// mostTwins is how many processes of one name are told apart. More are copies of one thing.
const mostTwins = 16

// Namer names the processes of a finder that are not in the file.
type Namer struct {
	*Finder
	Supervisors *supervisor.Names
}

// Namer begins to name processes.
func (f *Finder) Namer() Namer { return Namer{f, supervisor.NewNames(f.Table)} }

// NameOf is what an operator would call a process. It does not depend on what else runs.
func (f Namer) NameOf(p *proc.Process) string {
	name := f.ownName(p)
	// A title such as "[celeryd" is no name, and nor is Solr's start.jar or a class with its package.
	isPlain := !isGeneric(p.Name()) && !strings.ContainsAny(p.Name(), "[:.")
	if !isPlain {
		if profile := f.Profiles.Recognise(p); profile != nil && !strings.Contains(p.Instance(), profile.Name) {
			return profile.Name
		}
	}
	return name
}

// ownName is NameOf without the profiles, which are dear to try on every process.
func (f Namer) ownName(p *proc.Process) string {
	if name := springName(p); name != "" {
		return name
	}
	if !isGeneric(p.Name()) {
		return p.Name()
	}
	if name, _ := f.Supervisors.Of(p); isUsable(name) {
		return name
	}
	return p.Name()
}

// isGeneric reports whether a name says nothing of what the program is for.
func isGeneric(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	switch stem {
	case "app", "application", "main", "index", "server", "service", "run", "start", "entrypoint",
		"java", "node", "python", "python3", "ruby", "perl", "php", "sh", "bash":
		return true
	}
	return strings.HasPrefix(name, "org.springframework.boot.loader.")
}

// isUsable reports whether a word would be read as a name on the command line.
func isUsable(word string) bool {
	selector, err := proc.ParseSelector(word)
	return err == nil && selector.Name == word && word[0] != '-' && len(word) <= 64 && !strings.ContainsAny(word, "/${")
}

// qualifiers are what can follow a name and a colon, the most telling first: the supervisor's name for the process,
// its folder, the folder of its script, and its ports.
func (f Namer) qualifiers(p *proc.Process) []string {
	supervised, _ := f.Supervisors.Of(p)
	words := []string{supervised, path.Base(p.Cwd()), path.Base(path.Dir(p.Script()))}
	listeners, _ := f.Network.Listeners([]*proc.Process{p})
	var ports []int
	for _, s := range listeners {
		if s.Path == "" {
			ports = append(ports, s.Port().Number)
		}
	}
	slices.Sort(ports)
	for _, port := range ports {
		words = append(words, strconv.Itoa(port))
	}
	name := f.NameOf(p)
	return slices.DeleteFunc(words, func(word string) bool { return slices.Contains([]string{"", ".", "..", "/", name}, word) })
}

// Distinct names some main processes so that each name selects as few of them as can be: "server.js:shop".
func (f Namer) Distinct(mains []*proc.Process) map[*proc.Process]string {
	names := make(map[*proc.Process]string, len(mains))
	twins := map[string][]*proc.Process{}
	for _, p := range mains {
		names[p] = f.NameOf(p)
		twins[names[p]] = append(twins[names[p]], p)
	}
	for name, group := range twins {
		if len(group) == 1 || len(group) > mostTwins {
			continue
		}
		qualifiers := make([][]string, len(group))
		for i, p := range group {
			qualifiers[i] = f.qualifiers(p)
		}
		for i, p := range group {
			if qualifier := rarest(qualifiers[i], qualifiers); qualifier != "" {
				names[p] = name + ":" + qualifier
			}
		}
	}
	return names
}

// List is proc.List with the names that tell the processes apart.
func (f Namer) List(processes []*proc.Process) string {
	names := f.Distinct(processes)
	return proc.ListBy(processes, func(p *proc.Process) string { return fmt.Sprintf("%s (%d)", names[p], p.PID) })
}

// MasterOf returns the topmost of the copies of one program that a process is among: a worker's master, or itself.
func (f *Finder) MasterOf(p *proc.Process) *proc.Process {
	master := p
	for _, up := range f.possibleOwners(p) {
		// A server gives its workers titles of their own.
		sameProgram := up.Name() == p.Name() || f.Profiles.RecogniseByName(up) != nil
		if up.Exe() != p.Exe() || !sameProgram {
			break
		}
		master = up
	}
	return master
}

// rarest returns the first of the words that the fewest of the lists hold, or "" if they all hold every one.
func rarest(words []string, lists [][]string) (best string) {
	fewest := len(lists)
	for _, word := range words {
		count := 0
		for _, list := range lists {
			if slices.Contains(list, word) {
				count++
			}
		}
		if count < fewest {
			best, fewest = word, count
		}
	}
	return best
}

// answersTo returns the test for the processes that NameOf or Distinct could call by a word, whether or not their twins
// run. A profile's name stands for all its processes.
func (f Namer) answersTo(word string) func(*proc.Process) bool {
	first, _, _ := strings.Cut(word, ":")
	alias, isProfile := f.aliasOf(first)
	return func(p *proc.Process) bool {
		name := f.ownName(p)
		if isProfile && alias.Names(p) && !strings.Contains(p.Instance(), first) {
			name = first
		}
		qualifier, found := strings.CutPrefix(word, name)
		if !found || qualifier == "" {
			return found
		}
		return qualifier[0] == ':' && slices.Contains(f.qualifiers(p), qualifier[1:])
	}
}

// profileAlias is a profile's name, which stands for all its processes.
type profileAlias struct {
	all *profile.Set
	own *config.Profile
}

func (f *Finder) aliasOf(name string) (alias profileAlias, found bool) {
	own := f.Profiles.Named(name)
	return profileAlias{f.Profiles, own}, own != nil
}

// Names implements proc.Alias.
func (a profileAlias) Names(p *proc.Process) bool {
	return mayFit(a.own, p) && a.all.Recognise(p) == a.own
}

// mayFit rules out most processes for a profile by what has been read of them already.
func mayFit(profile *config.Profile, p *proc.Process) bool {
	if len(profile.Process) == 0 {
		return profile.Match != nil && profile.Match.MatchString(p.Command())
	}
	return slices.ContainsFunc(profile.Process, func(name string) bool { return strings.Contains(p.Program(), name) || p.Is(name) })
}

// resolveName is Resolve for a word of the command line, which may also be a name that the list shows.
func (f Namer) resolveName(selector proc.Selector) ([]Match, error) {
	matches, err := f.Resolve(selector)
	if selector.Name == "" || err != nil && !fault.IsNoMatch(err) {
		return matches, err
	}
	answers := f.answersTo(selector.Name)
	shown, _ := f.Scan(func(p *proc.Process) bool {
		return len(p.Args()) > 0 && answers(p) && !p.Is(selector.Name) && f.Protected(p) == ""
	})
	if len(shown) == 0 {
		return matches, err
	}
	shown = slices.DeleteFunc(shown, func(p *proc.Process) bool {
		_, err := f.Select(proc.Selector{PID: p.PID, User: selector.User})
		return err != nil
	})
	for _, match := range matches {
		shown = slices.Concat(shown, []*proc.Process{match.Root}, match.under)
	}
	if len(shown) == 0 {
		return nil, err
	}
	roots, under := f.ByTree(shown)
	matches = nil
	for _, root := range roots {
		matches = append(matches, Match{Root: root, Mains: f.lookThrough(root), under: under[root]})
	}
	return matches, nil
}

// name gives each target that is not in the file the name that the operator has used for it, or else one that tells
// it from the others.
func (f Namer) name(targets []Found, choices []Choice) {
	var mains []*proc.Process
	for _, t := range targets {
		if t.Service == nil {
			mains = append(mains, t.Main)
		}
	}
	names := f.Distinct(mains)
	for _, c := range choices {
		if len(c.Matches) != 1 || len(c.Matches[0].Mains) != 1 || c.Matches[0].Mains[0] != c.Matches[0].Root {
			continue
		}
		main := c.Matches[0].Root
		switch {
		case c.shownAs != "":
			names[main] = c.shownAs
		case strings.Contains(c.Selector.Name, ":") && f.answersTo(c.Selector.Name)(main):
			names[main] = c.Selector.Name
		}
	}
	for i, t := range targets {
		targets[i].name = names[t.Main]
	}
}
