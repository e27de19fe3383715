package pinned

import (
	"context"

	"softstop.example/softstop/orchestrate/supervisor"
)

// quiesce is the guard that has the agent drain a JVM.
type quiesce struct{ *System }

func (g quiesce) Take(context.Context) error {
	_, decided := g.known()
	g.jvm.Quiesce(g.Traffic.Gate.Holds(), decided.Drain.SendsUSR2())
	return nil
}

func (g quiesce) Release(_ context.Context, gone bool) {
	if !gone {
		g.jvm.Resume()
	}
}

// once is the guard that keeps a supervisor from starting the target again.
type once struct{ *supervisor.Control }

func (o once) Take(ctx context.Context) error { return o.TakeOnce(ctx, func(string) {}) }

func (o once) Release(_ context.Context, gone bool) {
	if !gone {
		o.ReleaseOnce()
	}
}
