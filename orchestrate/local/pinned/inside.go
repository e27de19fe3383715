package pinned

import "context"

// inside is the guard that has the agent drain a JVM.
type inside struct{ *System }

func (g inside) Take(context.Context) error {
	_, decided := g.known()
	g.jvm.Quiesce(g.Traffic.Gate.Holds(), decided.Drain.SendsUSR2())
	return nil
}

func (g inside) Release(_ context.Context, gone bool) {
	if !gone {
		g.jvm.Resume()
	}
}
