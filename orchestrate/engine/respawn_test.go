package engine_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
)

// watched is a system whose watch for a respawn takes so long, and finds none.
type watched struct {
	engine.System
	lasts time.Duration
}

func (watched) CanRespawn() bool                   { return true }
func (w watched) Respawned(context.Context) string { time.Sleep(w.lasts); return "" }

func TestCountdownEndsWhileARespawnIsWatchedFor(t *testing.T) {
	for lasts, counts := range map[time.Duration]bool{time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			j, b := &job{}, stubborn
			b.exitsIn = time.Second
			spec := j.add(b)
			spec.System = watched{spec.System, lasts}
			var last event.Stage
			for _, e := range j.run(t) {
				if stage, ok := e.Body.(event.Stage); ok {
					last = stage
				}
			}
			if last.Deadline.IsZero() == counts {
				t.Errorf("with a watch of %s, the last stage is %+v", lasts, last)
			}
		})
	}
}
