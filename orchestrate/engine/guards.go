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
	for _, action := range r.policy.Kill.Actions {
		take, ok := action.(policy.Take)
		if !ok || r.aborted || r.needless(take) {
			continue
		}
		r.taken = append(r.taken, take.Guard)
		taking := spawn(r, r.Guards[take.Guard].Take)
		r.linger(time.Now().Add(killGuardPatience), func() bool { return taking.done })
		taking.cancel()
	}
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
