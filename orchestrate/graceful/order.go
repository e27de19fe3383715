package graceful

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// kind is the coarsest order of a shutdown's steps.
type kind int

const (
	drainHooks kind = iota
	servers
	pools
	stopHooks
	nothing
)

// step is a hook's or a pool's place in the order.
type step struct {
	kind  kind
	name  string
	phase int
	after []string
	// fault is a bad argument of the registration, which has no result to return it in.
	fault string
	taken bool
}

type stepper interface{ base() *step }

func (s *step) base() *step { return s }

func (s *step) String() string {
	if s.kind == servers || s.kind == pools {
		return fmt.Sprintf("pool %q", s.name)
	}
	return fmt.Sprintf("hook %q", s.name)
}

func (s *step) waitsFor(other *step) bool {
	earlierPhase := other.kind == s.kind && other.phase < s.phase
	return other.kind < s.kind || earlierPhase || slices.Contains(s.after, other.name)
}

// An Order places a hook among hooks, or a pool among pools.
type Order func(*step)

func (o Order) applyHook(h *hook) { o(&h.step) }
func (o Order) applyPool(p *pool) { o(&p.step) }

// Phase puts a hook or a pool in phase n. Lower phases finish first, and the default is 0.
func Phase(n int) Order { return func(s *step) { s.phase = n } }

// After makes a hook wait for the named hooks, whether or not they succeed. It keeps a pool open until the named
// pools have finished, for when their tasks give it work.
func After(names ...string) Order { return func(s *step) { s.after = append(s.after, names...) } }

// check finds what would make a list of steps impossible to run or to report.
func check[S stepper](list []S) error {
	var errs []error
	named := map[string]bool{}
	for _, item := range list {
		switch s := item.base(); {
		case s.name == "":
			errs = append(errs, fmt.Errorf("%s needs a name", s))
		case named[s.name]:
			errs = append(errs, fmt.Errorf("%s is registered twice: give each its own name", s))
		case s.fault != "":
			errs = append(errs, fmt.Errorf("%s %s", s, s.fault))
		}
		named[item.base().name] = true
	}
	for _, item := range list {
		for _, name := range item.base().after {
			if !named[name] {
				errs = append(errs, fmt.Errorf("%s comes after %q, which is not registered", item.base(), name))
			}
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	return findCycle(list)
}

func findCycle[S stepper](list []S) error {
	sound := map[*step]bool{}
	var visit func(s *step, path []string) error
	visit = func(s *step, path []string) error {
		if at := slices.Index(path, s.name); at >= 0 {
			return fmt.Errorf("%s waits for itself (%s): check its phase and what it comes after",
				s, strings.Join(append(path[at:], s.name), " after "))
		}
		for _, item := range list {
			if other := item.base(); !sound[other] && s.waitsFor(other) {
				if err := visit(other, append(path, s.name)); err != nil {
					return err
				}
			}
		}
		sound[s] = true
		return nil
	}
	for _, item := range list {
		if err := visit(item.base(), nil); err != nil {
			return err
		}
	}
	return nil
}

// take returns the steps of one kind that have not been taken before. The caller holds the app's lock.
func take[S stepper](list []S, k kind) (taken []S) {
	for _, item := range list {
		if s := item.base(); s.kind == k && !s.taken {
			s.taken = true
			taken = append(taken, item)
		}
	}
	return taken
}

// runInOrder runs each step as soon as those that it waits for have returned.
func runInOrder[S stepper](list []S, run func(S)) {
	finished := make([]chan struct{}, len(list))
	for i := range finished {
		finished[i] = make(chan struct{})
	}
	var all sync.WaitGroup
	for i, item := range list {
		all.Go(func() {
			defer close(finished[i])
			for j, other := range list {
				if item.base().waitsFor(other.base()) {
					<-finished[j]
				}
			}
			run(item)
		})
	}
	all.Wait()
}
