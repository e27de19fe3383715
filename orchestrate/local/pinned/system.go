// Package pinned is the real system behind the engine: a pinned tree of processes, with its sources and guards.
package pinned

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
)

// System implements engine.System. The planner fills in the exported fields before the engine sees it.
type System struct {
	Name string
	Main *proc.Process
	// Dir is where the file's commands run.
	Dir     string
	Control *supervisor.Control
	// Unit is set where systemd has a part in the stop.
	Unit    *supervisor.Unit
	Wrapper *Wrapper
	Parent  *Parent
	// Planned reports whether a process belongs to a target of the same plan.
	Planned func(pid int) bool

	Reports  source.Reports
	Traffic  *source.Traffic
	Progress source.Progress
	jvm      source.JVM
	// jobs is nil unless the target is a worker.
	jobs *source.Jobs

	backend proc.Backend
	tree    *proc.Tree
	pinned  time.Time
	exits   relay
	// counted is set once the wrapper knows that this server has gone, and wrapping if it was the last.
	counted, wrapping bool
	// forwarded is set while the main process has had its TERM only by way of the wrapper.
	forwarded bool
	// stopped records that the supervisor's stop has succeeded.
	stopped atomic.Bool

	mu     sync.Mutex
	facts  policy.Facts
	policy policy.Policy
}

// relay passes on a tree's exits, once someone follows them.
type relay struct{ to atomic.Pointer[func()] }

func (r *relay) exited() {
	if to := r.to.Load(); to != nil {
		(*to)()
	}
}

// Pin pins a process of the table and its descendants, the foreign ones aside, and connects to what sees their work.
func Pin(table *proc.Table, main *proc.Process, foreign func(*proc.Process) bool, network *source.Network) (s *System, err error) {
	s = &System{Main: main, backend: table.Backend, pinned: time.Now()}
	s.tree, err = pinTree(table, main, foreign, s.exits.exited)
	if err != nil {
		return nil, err
	}
	s.Traffic = source.NewTraffic(network, main, s.Members)
	if s.Traffic.HasSockets {
		s.Reports.Use(source.Dial(main, s.includes))
	}
	s.jvm.PID, s.jvm.Handle, s.jvm.Reports = main.PID, s.tree.Main(), &s.Reports
	s.Progress.Main, s.Progress.Members, s.Progress.Clients = main, s.Members, s.Traffic.Look
	return s, nil
}

func pinTree(table *proc.Table, main *proc.Process, foreign func(*proc.Process) bool, exited func()) (*proc.Tree, error) {
	handle, err := table.Pin(main)
	if err != nil {
		return nil, err
	}
	tree, err := proc.NewTree(main, handle, foreign, exited)
	if err == nil {
		_, err = tree.Refresh()
	}
	if err != nil {
		tree.Close()
		return nil, err
	}
	return tree, nil
}

// Wire gives the engine this system, with its sources and guards, and returns the policy for the planner's facts.
// crowd is how many targets the plan has.
func (s *System) Wire(spec *engine.Spec, facts policy.Facts, crowd int) policy.Policy {
	// A server's runtime is asked in Attach, and only if it has clients.
	if s.Main.IsNode() && !s.Traffic.Serves() {
		facts.Process.DiesOfTerm = s.Main.DiesOfTerm()
	}
	p := s.decide(facts)
	s.Traffic.Idle, s.Progress.Idle = p.Idle, p.Idle
	s.Progress.Store, s.Progress.Reports, s.Progress.Crowd = p.Role == config.Store, s.Reports.Client() != nil, crowd
	spec.System, spec.Sources = s, []engine.Source{&s.Reports, &s.jvm, s.Traffic, &s.Progress}
	spec.Guards = map[policy.Guard]engine.Guard{policy.Gate: &s.Traffic.Gate, policy.Inside: quiesce{s}}
	s.Progress.Unknown = facts.Profile.Name == ""
	if p.Jobs != nil {
		s.jobs = source.NewJobs(*p.Jobs, s.Main, s.Members)
		spec.Sources = append(spec.Sources, s.jobs)
	}
	if facts.Verb == event.VerbWatch {
		spec.Sources = append(spec.Sources, &source.Elsewhere{Main: s.Main, Reports: &s.Reports})
	}
	if s.Unit != nil {
		spec.Sources = append(spec.Sources, &source.Unit{Unit: s.Unit, Spared: p.Spared != ""})
	}
	if s.Control != nil {
		spec.Guards[policy.Once] = once{s.Control}
	}
	return p
}

// Members lists the target's processes, parents first.
func (s *System) Members() []*proc.Process { return s.tree.Members() }

func (s *System) includes(pid int) bool {
	return slices.ContainsFunc(s.Members(), func(p *proc.Process) bool { return p.PID == pid })
}

// Permitted returns an error unless the main process may be signalled.
func (s *System) Permitted() error { return s.tree.Main().Signal(0) }

// Follow implements engine.System.
func (s *System) Follow(exited func()) {
	s.exits.to.Store(&exited)
	if s.tree.Main().Exited() {
		exited()
	}
}

// Life implements engine.System. The last target under a selected wrapper counts what is left of that.
func (s *System) Life() (proc.Life, error) {
	life, err := s.tree.Refresh()
	// What systemd runs for a unit looks like a stray, and it ends the real ones itself.
	if s.Unit != nil {
		life.Strays = nil
	}
	if s.Wrapper != nil && life.Gone() && !s.counted {
		s.counted, s.wrapping = true, s.Wrapper.leave(s.exits.exited)
	}
	if s.wrapping {
		life.Others += s.Wrapper.left()
	}
	return life, err
}

// Signal implements engine.System.
func (s *System) Signal(sig proc.Signal) error {
	if sig == proc.TERM && s.Wrapper != nil && s.Wrapper.Forwards {
		s.tree.Expect(sig)
		s.forwarded = s.Wrapper.term()
	}
	if sig == proc.TERM && s.forwarded {
		return nil
	}
	return s.tree.Signal(sig)
}

// Sweep implements engine.System.
func (s *System) Sweep(last bool) (reached, spared []string) {
	var asked, left []*proc.Process
	if last || s.Control == nil || !s.Control.Sweeps {
		asked, left = s.tree.Sweep(last)
	}
	if s.wrapping {
		more, alsoLeft := s.Wrapper.sweep(last)
		asked, left = append(asked, more...), append(left, alsoLeft...)
	}
	// The trap may have been for something else.
	if last && s.forwarded && s.tree.Signal(proc.TERM) == nil {
		s.forwarded, asked = false, append(asked, s.Main)
	}
	return names(asked), names(left)
}

func names(processes []*proc.Process) (names []string) {
	for _, p := range processes {
		names = append(names, p.String())
	}
	return names
}

// Kill implements engine.System.
func (s *System) Kill() (int, error) {
	if s.wrapping {
		return s.Wrapper.kill()
	}
	return s.tree.Kill()
}

// Release implements engine.System.
func (s *System) Release(context.Context) {
	s.jvm.Tidy()
	s.Close()
	proc.Release(s.Main)
}

// Close lets go of the target's own processes and of its app.
func (s *System) Close() {
	s.Reports.Close()
	s.tree.Close()
}
