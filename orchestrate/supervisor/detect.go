package supervisor

import (
	"slices"
	"sync"

	"softstop.example/softstop/proc"
)

// Detect returns nil for a process that nothing supervises, and an error for one that has no safe way to stop.
// A spared target may not be killed. Detect changes nothing, and may be called for many targets at once.
func Detect(t *proc.Table, main *proc.Process, spared bool) (*Control, error) {
	if err := refuseShared(t, main); err != nil {
		return nil, err
	}
	l := &lineage{answers: answersFor(t), main: main, spared: spared, line: append([]*proc.Process{main}, t.Ancestors(main)...)}
	var in place
	if l.mayBePlaced() {
		in = placeOf(main.PID)
	}
	if in.pod != "" && in.pod != l.ownPlace().pod {
		return nil, refusePod(main, in)
	}
	for at := 1; at < len(l.line); at++ {
		if ask := askerOf(l.line[at]); ask != nil {
			return l.under(at, ask, in)
		}
		// What runs in someone's session or from cron belongs to no service further up.
		if kind := l.line[at].Kind(); kind.Hosts() && kind != proc.Supervisor {
			return nil, nil
		}
	}
	switch {
	case in.unit != "":
		return l.systemd(in)
	case in.container != "" && in.container != l.ownPlace().container:
		return l.container(in)
	}
	return nil, nil
}

// mayBePlaced reports whether the target's control group can matter, which saves most targets the read.
func (l *lineage) mayBePlaced() bool {
	if !isLocal(l.main) {
		return true
	}
	// What softstop itself runs under is in its own unit, or in none.
	above := l.top() + 1
	if above < len(l.line) && isSystemd(l.line[above]) && !slices.Contains(l.Own(), l.line[above-1]) {
		return true
	}
	return slices.ContainsFunc(l.line[above:], func(p *proc.Process) bool { return p.Kind() == proc.Supervisor })
}

// asker asks the supervisor line[at] about its child.
type asker func(l *lineage, at int) (*Control, error)

func askerOf(p *proc.Process) asker {
	switch name := p.Name(); {
	case name == "supervisord", name == "supervisor.supervisord":
		return (*lineage).supervisord
	case isPM2Daemon(p), name == "pm2-runtime", name == "pm2-docker":
		return (*lineage).pm2
	case name == "runsv":
		return (*lineage).runit
	case name == "s6-supervise", name == "supervise":
		return (*lineage).unknownSupervisor
	}
	return nil
}

func (l *lineage) under(at int, ask asker, in place) (*Control, error) {
	if slices.Contains(l.Own(), l.line[at-1]) {
		return nil, nil
	}
	if !isLocal(l.line[at]) {
		return nil, refuseForeign(l.main, l.line[at], in)
	}
	return ask(l, at)
}

// isLocal reports whether a process counts PIDs as softstop does.
func isLocal(p *proc.Process) bool { return p.Status().InnerPID == p.PID }

// unknownSupervisor is for one whose commands softstop does not know.
func (l *lineage) unknownSupervisor(at int) (*Control, error) {
	name := l.line[at].String()
	c := l.newControl(service{name: name, comeback: l.successor(at, name)})
	c.Respawn = slowestRespawn
	c.warn("%s may start it again: softstop cannot tell that supervisor to stop it", name)
	return c, nil
}

// answers keeps what the targets of one table have in common, so that each supervisor is asked once.
type answers struct {
	*proc.Table
	ownPlace     func() place
	children     memo[*proc.Process, []*proc.Process]
	units        memo[unitKey, unitAnswer]
	supervisords memo[*proc.Process, supervisord]
	pm2s         memo[*proc.Process, pm2]
}

var latest struct {
	sync.Mutex
	*answers
}

func answersFor(t *proc.Table) *answers {
	latest.Lock()
	defer latest.Unlock()
	if latest.answers == nil || latest.Table != t {
		latest.answers = &answers{Table: t, ownPlace: sync.OnceValue(func() place { return placeOf(t.Own()[0].PID) })}
	}
	return latest.answers
}

func (a *answers) childrenOf(p *proc.Process) []*proc.Process {
	return a.children.get(p, func() []*proc.Process { return a.ChildrenOf(p) })
}

type memo[K comparable, V any] struct{ known sync.Map }

func (m *memo[K, V]) get(key K, find func() V) V {
	once, _ := m.known.LoadOrStore(key, sync.OnceValue(find))
	return once.(func() V)()
}
