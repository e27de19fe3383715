package supervisor

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Detect returns nil for a process that nothing supervises, and an error for one that has no safe way to stop.
// A spared target may not be killed. Detect changes nothing, and may be called for many targets at once.
func Detect(t *proc.Table, main *proc.Process, spared bool) (*Control, error) {
	if err := refuseShared(t, main); err != nil {
		return nil, err
	}
	s := sessionOf(t)
	x := &target{session: s, main: main, spared: spared, line: append([]*proc.Process{main}, t.Ancestors(main)...)}
	var in place
	if x.mayBePlaced() {
		in = placeOf(main.PID)
	}
	if in.pod != "" && in.pod != s.own().pod {
		return nil, refusePod(main, in)
	}
	for at := 1; at < len(x.line); at++ {
		if ask := askerOf(x.line[at]); ask != nil {
			return x.under(at, ask, in)
		}
		// What runs in someone's session or from cron belongs to no service further up.
		if kind := x.line[at].Kind(); kind.Hosts() && kind != proc.Supervisor {
			return nil, nil
		}
	}
	switch {
	case in.unit != "":
		return x.systemd(in)
	case in.container != "" && in.container != s.own().container:
		return x.container(in)
	}
	return nil, nil
}

// target is one call of Detect.
type target struct {
	*session
	main   *proc.Process
	spared bool
	// line is main and its ancestors.
	line []*proc.Process
}

// mayBePlaced reports whether the target's control group can matter, which saves most targets the read.
func (x *target) mayBePlaced() bool {
	above := x.line[x.top()+1:]
	return len(above) > 0 && isSystemd(above[0]) || !isLocal(x.main) ||
		slices.ContainsFunc(above, func(p *proc.Process) bool { return p.Kind() == proc.Supervisor })
}

// asker asks the supervisor line[at] about its child.
type asker func(x *target, at int) (*Control, error)

func askerOf(p *proc.Process) asker {
	switch name := p.Name(); {
	case name == "supervisord", name == "supervisor.supervisord":
		return (*target).supervisord
	case isPM2Daemon(p), name == "pm2-runtime", name == "pm2-docker":
		return (*target).pm2
	case name == "runsv":
		return (*target).runit
	case name == "s6-supervise", name == "supervise":
		return (*target).watchUnder
	}
	return nil
}

func (x *target) under(at int, ask asker, in place) (*Control, error) {
	if slices.Contains(x.Own(), x.line[at-1]) {
		return nil, nil
	}
	if !isLocal(x.line[at]) {
		return nil, x.refuseForeign(x.line[at], in)
	}
	return ask(x, at)
}

// isLocal reports whether a process counts PIDs as softstop does.
func isLocal(p *proc.Process) bool { return p.Status().InnerPID == p.PID }

func (x *target) refuseForeign(supervisor *proc.Process, in place) error {
	err := fault.New("%s is supervised by %s inside a container, which would start it again", x.main, supervisor)
	if in.container == "" {
		return err.Try("run softstop inside that container")
	}
	return err.Try("run softstop inside it, or stop all of it with: %s stop %s", in.runtime, in.shortID())
}

// reach says how a target relates to the process that its supervisor follows.
type reach int

const (
	direct reach = iota
	wrapped
	// contained is one part of a service among others.
	contained
)

// reachOf relates the target to line[at].
func (x *target) reachOf(at int) reach {
	found := direct
	for i := 1; i <= at; i++ {
		parent, child := x.line[i], x.line[i-1]
		forwards := isShim(parent)
		if !forwards && !parent.Kind().Wraps() {
			return contained
		}
		for _, other := range x.childrenOf(parent) {
			// A shim also adopts orphans, which are younger than its command.
			if other != child && other.Kind() != proc.Logger && (!forwards || other.Stat().Started.Before(child.Stat().Started)) {
				return contained
			}
		}
		if !forwards {
			found = wrapped
		}
	}
	return found
}

// isShim reports whether a process passes signals to its one command, and exits with it.
func isShim(p *proc.Process) bool {
	return slices.Contains([]string{"tini", "tini-static", "docker-init", "podman-init", "catatonit", "dumb-init"}, p.Name())
}

// indexOf finds a PID in the line, or returns -1.
func (x *target) indexOf(pid int) int {
	return slices.IndexFunc(x.line, func(p *proc.Process) bool { return p.PID == pid })
}

// top is the last of the wrappers and shims above the target, or the target itself.
func (x *target) top() (at int) {
	for at+1 < len(x.line) && (x.line[at+1].Kind().Wraps() || isShim(x.line[at+1])) {
		at++
	}
	return at
}

// slowestRespawn covers a supervisor that looks once a second, first to reap and then to start.
const slowestRespawn = 2200 * time.Millisecond

// watchUnder is for a supervisor whose commands softstop does not know.
func (x *target) watchUnder(at int) (*Control, error) {
	name := x.line[at].String()
	return &Control{
		Name: name, Respawn: slowestRespawn, comeback: x.successor(at, name),
		Warnings: []string{name + " may start it again: softstop cannot tell that supervisor to stop it"},
	}, nil
}

// successor looks for a new child of the supervisor line[at] that runs what the old one ran.
func (x *target) successor(at int, name string) func() string {
	supervisor, old := x.line[at], x.line[at-1]
	before, program := x.childrenOf(supervisor), old.Name()
	return func() string {
		for _, child := range proc.NewTable(x.Backend).ChildrenOf(supervisor) {
			if child.Name() == program && !slices.ContainsFunc(before, func(p *proc.Process) bool { return p.PID == child.PID }) {
				return cameBack(name, child.PID)
			}
		}
		return ""
	}
}

// refuseShared refuses a process that holds the ports of other services.
func refuseShared(t *proc.Table, p *proc.Process) error {
	switch name := p.Name(); {
	case name == "docker-proxy":
		port := "PORT"
		if at := slices.Index(p.Args(), "-host-port"); at >= 0 && at+1 < len(p.Args()) {
			if parsed, err := proc.ParsePort(p.Args()[at+1]); err == nil {
				port = fmt.Sprint(parsed.Number)
			}
		}
		return fault.New("%s only forwards a port to a container, which would go on running", p).
			Try("select the server by name, or run: docker stop $(docker ps -q --filter publish=%s)", port)
	case name == "conmon", name == "rootlessport":
		return fault.New("%s belongs to a Podman container, and is not its server", p).
			Try("select the server by name, or find the container with podman ps and run: podman stop NAME")
	case name == "rootlesskit", strings.HasPrefix(name, "containerd-shim"):
		return fault.New("%s is a part of the container runtime, and is not a container's server", p).
			Try("select the server by name, or find the container with docker ps and run: docker stop NAME")
	case isPM2Daemon(p) && len(t.ChildrenOf(p)) > 0:
		return refusePM2Daemon(p)
	}
	return nil
}

// session keeps what the targets of one table have in common, so that each supervisor is asked once.
type session struct {
	*proc.Table
	own          func() place
	children     memo[*proc.Process, []*proc.Process]
	units        memo[unitKey, unit]
	supervisords memo[*proc.Process, supervisord]
	pm2s         memo[*proc.Process, pm2]
}

var latest struct {
	sync.Mutex
	*session
}

func sessionOf(t *proc.Table) *session {
	latest.Lock()
	defer latest.Unlock()
	if latest.session == nil || latest.Table != t {
		latest.session = &session{Table: t, own: sync.OnceValue(func() place { return placeOf(t.Own()[0].PID) })}
	}
	return latest.session
}

func (s *session) childrenOf(p *proc.Process) []*proc.Process {
	return s.children.get(p, func() []*proc.Process { return s.ChildrenOf(p) })
}

type memo[K comparable, V any] struct{ known sync.Map }

func (m *memo[K, V]) get(key K, find func() V) V {
	once, _ := m.known.LoadOrStore(key, sync.OnceValue(find))
	return once.(func() V)()
}
