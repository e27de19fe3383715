// Package plan turns a request into pinned targets and says what will be done to each. It sends nothing.
package plan

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Plan is a plan with its targets pinned. Specs and Targets are in the plan's order.
type Plan struct {
	event.Plan
	Specs []engine.Spec
	// Pinned has nil for a service that is not running.
	Pinned   []*pinned.System
	wrappers []*pinned.Wrapper
	checks   []func() error

	// services are closed with the plan, and notes are saved once it has begun.
	services []launch.Service
	notes    []func()
	noting   sync.WaitGroup
	begun    bool
}

// Close lets go of every process.
func (p *Plan) Close() {
	for _, t := range p.Pinned {
		if t != nil {
			t.Close()
		}
	}
	for _, w := range p.wrappers {
		w.Close()
	}
	p.closeServices()
}

type planner struct {
	*find.Finder
	orchestrate.Request
	flags policy.Flags
	plan  *Plan
	found []find.Found
	// members are the PIDs of all the plan's trees.
	members map[int]bool

	// mu guards what the work on several targets at once finds out.
	mu        sync.Mutex
	ancestors map[*proc.Process]*ancestor
	// nested are the services that have turned up under a target. Once all is pinned, no more are noted.
	nested []*proc.Process
	pinned bool
}

// Make plans a request. file may be nil.
func Make(sys proc.Backend, file *config.File, profiles *profile.Set, request orchestrate.Request) (*Plan, error) {
	flags, err := policy.ReadFlags(request.Settings)
	if err != nil {
		return nil, err
	}
	if request.Settings.DrainOnly && request.Verb != event.VerbStop {
		return nil, fault.New("--drain-only does not go with %s", request.Verb).Try("use it with softstop stop")
	}
	if request.All && !request.Attended || request.Selection.Stack {
		go growDescriptors()
	}
	// By then, a process that keeps changing its title is old enough to be pinned all the same.
	settled := time.Now().Add(proc.Youth)
	for {
		last := time.Now().After(settled)
		p := &planner{
			Finder: find.New(sys, file, profiles), Request: request, flags: flags, plan: &Plan{},
			members: map[int]bool{}, ancestors: map[*proc.Process]*ancestor{},
		}
		if err = p.make(); err == nil {
			return p.plan, nil
		}
		p.plan.Close()
		switch {
		case !errors.Is(err, proc.ErrChanged) && !errors.Is(err, proc.ErrGone):
			return nil, err
		case last:
			return nil, fault.New("the selected processes keep changing").Try("select what starts them, or try again")
		}
	}
}

func (p *planner) make() error {
	choices, err := p.Choose(p.Selection)
	if err != nil {
		return err
	}
	if err := p.accept(choices); err != nil {
		return err
	}
	p.found = p.Targets(choices)
	if p.Verb == event.VerbStart {
		p.addDependencies()
	}
	if err := p.pinAll(choices); err != nil {
		return err
	}
	p.awaitGreetings()
	specs := make([]engine.Spec, len(p.found))
	if err := each(len(specs), func(i int) (err error) {
		specs[i], err = p.spec(p.found[i], p.plan.Pinned[i])
		return err
	}); err != nil {
		return err
	}
	clients := p.clients()
	p.noteClients(specs, clients)
	p.warnOfOthers(specs, clients, choices)
	p.arrange(specs)
	return nil
}

// each returns the first error in order.
func each(n int, work func(i int) error) error {
	errs := make([]error, n)
	proc.InParallel(n, func(i int) { errs[i] = work(i) })
	return cmp.Or(errs...)
}

func (p *planner) arrange(specs []engine.Spec) {
	targets := make([]event.Target, len(specs))
	for i, spec := range specs {
		targets[i] = spec.Target
	}
	arranged, from := orchestrate.Arrange(p.Verb, targets, p.File, p.Settings)
	systems := slices.Clone(p.plan.Pinned)
	arranged.Warnings = p.plan.Warnings
	p.plan.Plan, p.plan.Specs = arranged, make([]engine.Spec, len(specs))
	for at, i := range from {
		p.plan.Specs[at], p.plan.Pinned[at] = specs[i], systems[i]
		p.plan.Specs[at].Target = arranged.Targets[at]
	}
}

// awaitGreetings gives all the apps one short wait between them.
func (p *planner) awaitGreetings() {
	ctx, cancel := context.WithTimeout(context.Background(), source.GreetingPatience)
	defer cancel()
	for _, t := range p.plan.Pinned {
		if t != nil && t.Reports.Client() != nil {
			source.Await(ctx, t.Reports.Client().Greeted())
		}
	}
}

// growDescriptors makes room for many targets at once, while the scan runs. With threads running, each doubling of the
// table waits some milliseconds for the kernel.
func growDescriptors() {
	if fd, err := unix.FcntlInt(os.Stderr.Fd(), unix.F_DUPFD_CLOEXEC, 4095); err == nil {
		unix.Close(fd)
	}
}
