package launch

import (
	"context"

	"softstop.example/softstop/orchestrate/event"
)

// Await waits until a service that its supervisor has just been told to start is found and ready.
func (s Service) Await(ctx context.Context) Result {
	limited, cancel := context.WithTimeout(ctx, s.Ready.Timeout)
	defer cancel()
	for pid, _ := s.Find(); pid == 0; pid, _ = s.Find() {
		if pause(limited, steady/2) != nil {
			break
		}
	}
	result, _ := (&wait{prepared: prepared{Service: s}}).await(ctx)
	if result.Outcome == event.Running {
		result.Outcome = event.Started
	}
	return result
}
