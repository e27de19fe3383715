package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/procfs"
)

// DefaultTimeout is for the start of a target that is not in the file.
const DefaultTimeout = time.Minute

// repeat is what it takes to launch a process again with no start command.
type repeat struct {
	rights                *rights
	stdin, stdout, stderr stream
	ignoresHUP            bool
}

// Again returns the service that launches a process again as it was launched, or refuses. tree is what stops with
// the process, and port is the one that it was selected by, if any. The caller closes the service.
func Again(name string, old *Original, tree []*proc.Process, port proc.Port) (Service, error) {
	port = cmp.Or(port, cmp.Or(old.SteadyPorts()...))
	described := &config.Service{Name: name, Selector: proc.Selector{Name: old.Process.Name()}, Ready: config.Ready{Port: port, Timeout: DefaultTimeout}}
	s, err := Service{Service: described, Old: old}.repeating(tree)
	if err != nil {
		return s, fault.New("cannot restart %s as it was launched: %v", old.Process, err).Try("%s", old.entry(port))
	}
	return s, nil
}

// AsLaunched is Again for a service of the file that has no start command. Its env, selectors and checks still count.
func (s Service) AsLaunched(tree []*proc.Process) (Service, error) {
	again, err := s.repeating(tree)
	if err != nil {
		return again, fault.New("service %s has no start command, and cannot be restarted as it was launched: %v", s.Name, err).
			Try("add start: to it in %s", s.File.Path)
	}
	if s.Ready.HTTP == nil && s.Ready.Exec == "" {
		again.Ready.Port = cmp.Or(s.port(), cmp.Or(s.Old.SteadyPorts()...))
	}
	return again, nil
}

// repeating returns a copy of the service that has its old process's folder and output.
func (s Service) repeating(tree []*proc.Process) (Service, error) {
	old, copied := s.Old, *s.Service
	s.Service, s.repeat = &copied, &repeat{ignoresHUP: old.Process.Ignores(proc.Signal(syscall.SIGHUP))}
	forTerminal := cmp.Or(s.Log, filepath.Join(old.Dir, filepath.Base(s.Name)+".out"))
	s.Dir, s.Log = old.Dir, cmp.Or(old.Stderr, old.Stdout, os.DevNull)
	err := old.obstacle()
	if err == nil {
		err = s.takeOver(tree, forTerminal)
	}
	if err != nil {
		s.Close()
		return Service{}, err
	}
	return s, nil
}

// entry says what to put in the file. It leaves out the arguments, which may hold secrets.
func (o *Original) entry(port proc.Port) string {
	keys := "process: " + o.Process.Name()
	if port.Number != 0 {
		keys = "port: " + strings.TrimPrefix(port.String(), ":")
	}
	if o.User.UID != 0 {
		keys += ", user: " + proc.UserName(o.User.UID)
	}
	if o.DroppedRoot {
		keys += ", start_user: root"
	}
	return fmt.Sprintf("give it a start command in softstop.yaml, as in services: {app: {%s, start: COMMAND}}; softstop init %d makes a draft", keys, o.Process.PID)
}

// obstacle says why the process's arguments, run in its folder as its user, would not give the same process.
func (o *Original) obstacle() error {
	switch {
	case o.unread != nil:
		return o.unread
	case o.DroppedRoot:
		return errors.New("it was launched as root and has given that up, so root cannot trust its command line")
	case o.Args == nil:
		return errors.New("it has put a title in place of its command line")
	case o.Env == nil:
		return errors.New("it has wiped its environment")
	}
	if err := o.Foreign(); err != nil {
		return err
	}
	if o.program == "" {
		return fmt.Errorf("%s is no longer a program that it can run", o.Args[0])
	}
	return nil
}

// Foreign says what the process has been handed, or where it has been put, that no command of its own would give it.
func (o *Original) Foreign() error {
	if o.unread != nil {
		return o.unread
	}
	if o.inheritsSockets() {
		return errInheritedSocket
	}
	if err := checkPlace(o.Process); err != nil {
		return err
	}
	for _, arg := range o.Args {
		if strings.HasPrefix(arg, "/dev/fd/") || strings.HasPrefix(arg, "/proc/self/fd/") {
			return fmt.Errorf("it was handed %s by what launched it", arg)
		}
	}
	return nil
}

func (o *Original) inheritsSockets() bool {
	if getenv(o.Env, "LISTEN_PID") == strconv.Itoa(o.Process.PID) {
		return true
	}
	parents, _ := proc.Default().SocketsOf(o.Process.Stat().PPID)
	return slices.ContainsFunc(o.listeners, func(s proc.Socket) bool { return slices.Contains(parents, s.ID) })
}

// SteadyPorts lists the TCP ports that the new process will listen on too: first those that are named in its arguments
// or its environment, and then those that the kernel would not have picked at random.
func (o *Original) SteadyPorts() (ports []proc.Port) {
	notDigit := func(c rune) bool { return c < '0' || c > '9' }
	named := strings.FieldsFunc(strings.Join(slices.Concat(o.Args, o.Env), " "), notDigit)
	ranges, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	firstRandom := int(procfs.Decimal(ranges))
	for _, s := range o.listeners {
		switch number := s.Port().Number; {
		case s.Path != "" || s.UDP:
		case slices.Contains(named, strconv.Itoa(number)):
			ports = slices.Insert(ports, 0, s.Port())
		case number < firstRandom:
			ports = append(ports, s.Port())
		}
	}
	return ports
}

// takeOver reads the old process's rights and streams. What went to a terminal will go to the file forTerminal.
func (s *Service) takeOver(tree []*proc.Process, forTerminal string) (err error) {
	old, r := s.Old, s.repeat
	if r.rights, err = rightsOf(old.Process); err != nil {
		return err
	}
	if r.stdin, err = old.takeInput(); err != nil {
		return err
	}
	if r.stdout, err = old.takeOutput(1, tree); err != nil {
		return err
	}
	if r.stderr, err = old.takeOutput(2, tree); err != nil {
		return err
	}
	for _, output := range []*stream{&r.stdout, &r.stderr} {
		if output.terminal {
			output.log, s.Log = forTerminal, forTerminal
		}
	}
	if !old.Process.StillRuns() {
		return proc.ErrGone
	}
	return nil
}

// Close lets go of the old process's files.
func (s Service) Close() {
	if s.repeat == nil {
		return
	}
	for _, stream := range []stream{s.repeat.stdin, s.repeat.stdout, s.repeat.stderr} {
		if stream.file != nil {
			stream.file.Close()
		}
	}
}

// byHand is the line that would launch the process again, but for its environment.
func (o *Original) byHand() string {
	line := action.Command{Argv: o.Args, Dir: o.Dir}.String()
	for i, path := range []string{o.Stdout, o.Stderr} {
		if path != "" {
			line += fmt.Sprintf(" %d>>%s", i+1, action.Command{Argv: []string{path}})
		}
	}
	return line
}

// findCopy returns what a repeated launch has made: the process itself, or the daemon that it has forked.
func (w *wait) findCopy(originRuns bool) (pid int) {
	if originRuns {
		return w.origin.PID
	}
	proc.WithFreshTable(func(table *proc.Table) {
		found, _ := table.Scan(func(p *proc.Process) bool {
			alike := slices.Equal(p.Args(), w.Old.Process.Args()) && p.UID() == w.as.UID
			return alike && p.Running() && !w.predatesOrigin(p) && !w.isAnothers(table, p)
		})
		for _, p := range found {
			if !slices.Contains(found, table.Get(p.Stat().PPID)) {
				pid = p.PID
			}
		}
	})
	return pid
}
