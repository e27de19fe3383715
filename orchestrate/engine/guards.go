package engine

import (
	"context"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/policy"
)

const (
	// killGuardPatience is how long a kill waits for a guard that no earlier stage has taken.
	killGuardPatience = time.Second
	releasePatience   = 5 * time.Second
)

// guardKill takes the guards of the kill stage. The kill goes on without one that fails, and a respawn is reported.
func (r *runner) guardKill() {
	before := slices.DeleteFunc(slices.Clone(r.policy.Kill.Actions), func(a policy.Action) bool { return a == policy.Kill{} })
	todo := &actions{r: r, todo: before}
	r.linger(time.Now().Add(killGuardPatience), todo.advance)
	todo.end()
}

// release gives back the guards, last first, and lets go of the target. No signal is left to be delayed by it.
func (r *runner) release() {
	ctx := context.Background()
	for _, name := range slices.Backward(r.taken) {
		bounded, cancel := context.WithTimeout(ctx, releasePatience)
		r.Guards[name].Release(bounded, r.life.Gone())
		cancel()
	}
	r.taken = nil
	r.System.Release(ctx)
}
