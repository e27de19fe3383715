package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"softstop.example/softstop/proc/fault"
)

// Selector chooses processes. All the fields that are set must hold.
type Selector struct {
	PID     int
	Name    string
	Match   *regexp.Regexp
	Port    Port
	Pidfile string
	User    string
	// Folders are where a Name that is a relative path starts from, in place of softstop's own folder.
	Folders *[2]string
	// Alias, if set, knows of more processes that go by Name.
	Alias Alias
}

// Alias is a name that some processes have from elsewhere than their command line.
type Alias interface{ Names(*Process) bool }

// ParseSelector reads a word of the command line: a PID, a port or a name.
func ParseSelector(word string) (Selector, error) {
	word = strings.TrimSpace(word)
	pid, err := strconv.ParseInt(word, 10, 32)
	switch {
	case word == "":
		return Selector{}, fault.New("a selector is empty").Try("give a name, a PID or a :port; is a shell variable unset?")
	case word[0] == ':':
		port, err := ParsePort(word)
		return Selector{Port: port}, err
	case errors.Is(err, strconv.ErrRange), err == nil && pid <= 0:
		return Selector{}, fault.New("%s is not the PID of one process", word).Try("give a PID above 1; softstop never signals a process group")
	case err == nil:
		return Selector{PID: int(pid)}, nil
	}
	return Selector{Name: word}, nil
}

// ParsePattern reads a regular expression for whole command lines.
func ParsePattern(text string) (*regexp.Regexp, error) {
	if strings.TrimSpace(text) == "" {
		return nil, fault.New("the pattern is empty, and would match every process").Try("give a pattern; is a shell variable unset?")
	}
	pattern, err := regexp.Compile(text)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fault.New("bad pattern %q: %s", text, bad.Code).Try(`patterns are RE2; put \ before a character such as ( [ * or +`)
	}
	return pattern, err
}

// LookupUID reads a user's name or number.
func LookupUID(name string) (int, error) {
	if found, err := user.Lookup(name); err == nil {
		name = found.Uid
	}
	uid, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return 0, fault.New("unknown user %q", name).Try("give a user's name or number")
	}
	return int(uid), nil
}

func (s Selector) String() string {
	var parts []string
	add := func(set bool, format string, value any) {
		if set {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(s.PID != 0, "PID %d", s.PID)
	add(s.Name != "", "%q", s.Name)
	add(s.Match != nil, "pattern %q", s.Match)
	add(s.Port.Number != 0, "%s", s.Port)
	add(s.Pidfile != "", "pidfile %s", s.Pidfile)
	add(s.User != "", "of user %s", s.User)
	return strings.Join(parts, " ")
}

// Select returns the running processes that a selector matches, or an error that says why there are none.
// A name or a pattern never matches a protected process. A PID, pidfile or port can, and the caller must refuse it.
func (t *Table) Select(s Selector) ([]*Process, error) {
	if pinnable() <= 0 {
		return nil, ErrDescriptors
	}
	uid := -1
	if s.User != "" {
		var err error
		if uid, err = LookupUID(s.User); err != nil {
			return nil, err
		}
	}
	found, err := t.selectFitting(s, s.test(uid))
	if len(found) > 0 || err != nil && !fault.IsNoMatch(err) {
		return found, err
	}
	if err := cmp.Or(s.checkName(), err); err != nil {
		return nil, err
	}
	switch {
	case t.Get(1).hidden() && uid >= 0 && uid != os.Geteuid() && s.Pidfile == "" && s.PID == 0:
		// A service that cannot be seen must not pass for one that has stopped.
		return nil, fault.New("the processes of user %s are hidden from this user", s.User).Try("/proc is mounted with hidepid; run softstop as that user, or with sudo")
	case t.Get(1).hidden():
		return nil, fault.NoMatch("nothing that this user can see matches %s", s).Try("/proc is mounted with hidepid; run softstop with sudo to see all")
	}
	return nil, fault.NoMatch("nothing matches %s", s).Try("names are exact; --match takes a pattern for the whole command line")
}

// test returns the test for the selector's name and pattern, and for a user unless that is -1.
func (s Selector) test(uid int) func(*Process) bool {
	paths := s.paths()
	named := func(p *Process) bool {
		return p.Is(s.Name) || slices.ContainsFunc(paths, p.runsFile) || s.Alias != nil && s.Alias.Names(p)
	}
	return func(p *Process) bool {
		if s.Name != "" && !named(p) {
			return false
		}
		if s.Match != nil && (len(p.Args()) == 0 || !s.Match.MatchString(p.Command())) {
			return false
		}
		return (uid < 0 || p.UID() == uid) && p.Running()
	}
}

func (t *Table) selectFitting(s Selector, fits func(*Process) bool) (found []*Process, err error) {
	var file *pidfile
	port := s.Port
	switch {
	case s.PID != 0:
		found, err = t.byPID(s.PID)
	case s.Pidfile != "":
		if file, err = readPidfile(s.Pidfile); err == nil {
			found, err = t.byPidfile(file, s.Port.Number != 0)
		}
	case s.Name != "" || s.Match != nil:
		found, err = t.Scan(func(p *Process) bool {
			return fits(p) && t.Protected(p) == "" && !t.isSubshell(p) && (s.Match == nil || !t.echoes(p, s.Match))
		})
	case s.Port.Number != 0:
		found, err = t.byPort(s.Port)
		port = Port{}
	default:
		err = fault.New("a user alone selects nothing").Try("add a name, a port or a pattern; the user narrows them")
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(p *Process) bool { return !fits(p) })
	if port.Number != 0 && len(found) > 0 {
		found, err = t.serving(found, port)
	}
	if file == nil || len(found) == 0 {
		return found, err
	}
	// Only now, so that a file whose process the other selectors rule out is no match, and no refusal.
	main, err := t.serverAmong(found, file)
	if err != nil {
		return nil, err
	}
	if err := file.checkOwner(main); err != nil {
		return nil, err
	}
	return []*Process{main}, nil
}

func (t *Table) byPID(pid int) ([]*Process, error) {
	p := t.Get(pid)
	switch {
	case p.Stat().Zombie:
		return nil, fault.NoMatch("PID %d has already exited", pid).Try("it is a zombie until its parent, %s, collects it", t.Get(p.Stat().PPID))
	case p.hidden():
		return nil, fault.New("PID %d is hidden from this user", pid).Try("run softstop as its user, or with sudo")
	case !p.Running():
		err := fault.NoMatch("no process has PID %d", pid).Try("select it by name or by :port")
		if t.IsPort(pid) {
			err.Text += fmt.Sprintf(", but something listens on port %d", pid)
			err.Hint = fmt.Sprintf("write :%d to select by port", pid)
		}
		return nil, err
	case p.isThread():
		return nil, fault.New("%d is a thread of %s", pid, t.Get(p.Status().TGID)).Try("give the PID of the process, %d", p.Status().TGID)
	}
	return []*Process{p}, nil
}
