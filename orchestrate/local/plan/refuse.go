package plan

import (
	"os"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// accept refuses the choices that match nothing, too much, or what must not be stopped.
func (p *planner) accept(choices []find.Choice) error {
	var missing error
	for _, c := range choices {
		if err := p.namesOwn(c); err != nil {
			return err
		}
		if c.Service == nil && !c.RuledOut && p.Verb == event.VerbStart {
			return p.notAService(c)
		}
		if c.Matches == nil && c.Service == nil && !p.IfRunning && missing == nil {
			missing = c.Missing
		}
		if len(c.Matches) > 1 && !p.All && p.acts() {
			roots := make([]*proc.Process, len(c.Matches))
			for i, match := range c.Matches {
				roots[i] = match.Root
			}
			return fault.New("%s matches %d processes: %s", c.Label, len(roots), p.Namer().List(roots)).Try("name one of them, or pass --all")
		}
	}
	return missing
}

// acts reports whether the plan sends anything to running processes.
func (p *planner) acts() bool { return p.Verb != event.VerbWatch && p.Verb != event.VerbStart }

func (p *planner) notAService(c find.Choice) error {
	if p.File == nil {
		return fault.New("cannot start %s: there is no softstop.yaml here", c.Label).Try("name the file with --config")
	}
	err := fault.New("%s is not a service of %s", c.Label, p.File.Path).Try("add it there, with a start command")
	if near := p.File.Suggest(c.Selector.Name); near != "" {
		err.Hint = "did you mean " + near + "?"
	}
	return err
}

// namesOwn refuses a name of the sshd or multiplexer that softstop runs under. The name cannot match that one, but it
// would match everyone else's sessions, or nothing, and neither is what was meant.
func (p *planner) namesOwn(c find.Choice) error {
	if c.Selector.Name == "" || !p.acts() {
		return nil
	}
	for _, own := range p.Own() {
		if own.Kind() == proc.Login && own.Is(c.Selector.Name) {
			return lockOut(own)
		}
	}
	return nil
}

func lockOut(login *proc.Process) error {
	return fault.New("%s carries this session, and stopping it would lock you out", login).
		Try("stop it from another way in, such as the machine's console")
}

// mayStop refuses a main process that is never signalled.
func (p *planner) mayStop(main *proc.Process) error {
	why := p.Protected(main)
	switch {
	case main.PID == 1 && p.Settings.DrainOnly, !p.acts() && main.PID != os.Getpid():
	case main.Kind() == proc.Login && (why != "" || p.carriesSession(main)):
		return lockOut(main)
	case why != "":
		return fault.New("%s is %s, and is never signalled", main, why).Try("select the service itself, by name, PID or :port")
	}
	return nil
}

// carriesSession reports whether the operator depends on an sshd or multiplexer that is not an ancestor: the
// listener that they came in by, or the client and the sshd in front of their multiplexer.
func (p *planner) carriesSession(login *proc.Process) bool {
	if connection := strings.Fields(os.Getenv("SSH_CONNECTION")); len(connection) == 4 {
		listeners, _ := p.Network.Listeners([]*proc.Process{login})
		if slices.ContainsFunc(listeners, func(s proc.Socket) bool { return s.Name() == ":"+connection[3] }) {
			return true
		}
	}
	for _, own := range p.Own() {
		if own.Kind() != proc.Login || strings.HasPrefix(own.Name(), "sshd") {
			continue
		}
		clients, _ := p.Scan(func(other *proc.Process) bool {
			return other.Exe() == own.Exe() && other.Stat().Terminal && other.Status().UID == own.Status().UID
		})
		for _, client := range clients {
			if client == login || slices.Contains(p.Ancestors(client), login) {
				return true
			}
		}
	}
	return false
}
