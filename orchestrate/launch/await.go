package launch

import (
	"context"

	"softstop.example/softstop/orchestrate/event"
)

// Await waits until a service that its supervisor has just been told to start is found and ready.
func (s Service) Await(ctx context.Context) Result {
	result, _ := (&wait{prepared: s.prepare(), supervised: true}).await(ctx)
	if result.Outcome == event.Running {
		result.Outcome = event.Started
	}
	return result
}
