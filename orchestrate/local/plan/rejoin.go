package plan

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/handover"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// planRejoin sets what brings a service back to its clients: the gate over the gap, after_start, and the wait for traffic.
func (p *planner) planRejoin(spec *engine.Spec, found find.Found, t *pinned.System) {
	over := p.handover(found, t)
	if over != nil {
		spec.Guards[policy.Retire] = &source.Retirement{Traffic: t.Traffic}
		spec.Sources, spec.Close = append(spec.Sources, over), over.Close
	}
	rolling := p.Settings.Parallel > 0
	spec.Rejoin = func(ctx context.Context, started *engine.Started) {
		if over != nil {
			over.Ready(ctx, started)
		}
		if found.Service != nil && started.Outcome == event.Started {
			handover.AfterStart(ctx, found.Service, filepath.Dir(p.File.Path), started)
		}
		if over != nil && rolling && started.Outcome == event.Started {
			over.AwaitTraffic(ctx, started)
		}
	}
}

// handover returns nil for a target that has no clients to hand over.
func (p *planner) handover(found find.Found, t *pinned.System) *handover.Handover {
	if t == nil || !t.Traffic.Serves() || proc.NetNamespace(t.Main.PID) != 0 {
		return nil
	}
	listeners, _ := p.Network.Listeners(t.Members())
	listeners = slices.DeleteFunc(listeners, func(l proc.Socket) bool { return l.UDP })
	over := &handover.Handover{
		Name: t.Name, Members: t.Members, Listeners: handover.Lasting(listeners), Network: p.Network, Gate: &t.Traffic.Gate, Hold: t.Policy().Hold,
		Rolling: p.Settings.Parallel > 0, Crowd: len(p.found),
	}
	if pause := pauseOf(t); pause != nil {
		over.Pause = *pause - policy.PauseMargin
	}
	over.Checked = found.Service != nil && found.Service.Ready.Given()
	t.Traffic.Gate.Keep = over.Hold > 0
	return over
}

func pauseOf(t *pinned.System) *time.Duration {
	ms := t.Reports.Status().Hello.PauseMS
	if ms == nil {
		return nil
	}
	return new(time.Duration(min(*ms, time.Hour.Milliseconds())) * time.Millisecond)
}
