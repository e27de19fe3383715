package plan

import (
	"errors"
	"slices"
	"syscall"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// pinAll pins the targets and the wrappers. A service that turns up under one of them becomes a target of its own.
func (p *planner) pinAll(choices []find.Choice) error {
	if p.Verb == event.VerbStart {
		p.plan.Pinned = make([]*pinned.System, len(p.found))
		return nil
	}
	p.addLeftovers()
	if err := p.pinWrappers(); err != nil {
		return err
	}
	for done := 0; done < len(p.found); {
		batch := p.found[done:]
		systems := make([]*pinned.System, len(batch))
		err := each(len(batch), func(i int) (err error) {
			systems[i], err = p.pin(batch[i])
			return err
		})
		p.plan.Pinned, done = append(p.plan.Pinned, systems...), len(p.found)
		if err != nil {
			return err
		}
		for _, t := range systems {
			if t != nil {
				for _, member := range t.Members() {
					p.members[member.PID] = true
				}
			}
		}
		slices.SortFunc(p.nested, func(a, b *proc.Process) int { return a.PID - b.PID })
		for _, main := range p.nested {
			if !slices.ContainsFunc(p.found, func(f find.Found) bool { return f.Main == main }) {
				p.found = append(p.found, find.Found{Main: main, Service: p.ServiceOf(main)})
			}
		}
		p.nested = nil
		if err := p.addOrphans(choices); err != nil {
			return err
		}
	}
	p.pinned = true
	return p.dropExited(choices)
}

// noteForeign is foreignTo for a tree that is being pinned.
func (p *planner) noteForeign(main *proc.Process) func(*proc.Process) bool {
	foreign := p.ForeignTo(main)
	return func(other *proc.Process) bool {
		if !foreign(other) {
			return false
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.pinned {
			p.nested = append(p.nested, p.Get(other.PID))
		}
		return true
	}
}

// pin returns no target for a process that has exited.
func (p *planner) pin(found find.Found) (*pinned.System, error) {
	main := found.Main
	if main == nil {
		return nil, nil
	}
	if err := p.mayStop(main); err != nil {
		return nil, err
	}
	foreign := p.noteForeign(main)
	if main.PID == 1 {
		foreign = func(*proc.Process) bool { return true }
	}
	t, err := pinned.Pin(p.Table, main, foreign, p.Network)
	if errors.Is(err, proc.ErrGone) && found.Wrapper == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := t.Permitted(); errors.Is(err, syscall.EPERM) && p.acts() {
		return t, fault.New("no permission to signal %s, which runs as %s", main, main.User()).Try("run softstop as that user, or with sudo")
	}
	if at := slices.IndexFunc(p.plan.wrappers, func(w *pinned.Wrapper) bool { return w.Main == found.Wrapper }); at >= 0 {
		t.Wrapper = p.plan.wrappers[at]
	}
	if p.hasOwnSession(found) {
		t.OwnSession()
	}
	return t, t.Adopt(p.helpersOf(found))
}

func (p *planner) pinWrappers() error {
	if p.Settings.DrainOnly {
		return nil
	}
	servers := map[*proc.Process][]*proc.Process{}
	for _, found := range p.found {
		if found.Wrapper != nil {
			servers[found.Wrapper] = append(servers[found.Wrapper], found.Main)
		}
	}
	for main, under := range servers {
		foreign := p.noteForeign(main)
		w, err := pinned.PinWrapper(p.Table, main, under, func(other *proc.Process) bool {
			isServer := slices.ContainsFunc(under, func(server *proc.Process) bool { return server.PID == other.PID })
			return isServer || foreign(other)
		})
		if err != nil {
			return err
		}
		p.plan.wrappers, p.members[main.PID] = append(p.plan.wrappers, w), true
	}
	return nil
}
