package pinned

import (
	"context"
	"fmt"
	"slices"
	"time"

	"softstop.example/softstop/proc"
)

const respawnInterval = 20 * time.Millisecond

// RespawnWatch implements engine.System.
func (s *System) RespawnWatch() func(context.Context) string {
	if s.Control == nil && s.Parent == nil && len(s.Traffic.Exclusive) == 0 {
		return nil
	}
	return func(ctx context.Context) (successor string) {
		switch {
		case s.Control != nil:
			successor = s.supervisorRespawn(ctx)
		case s.Parent != nil:
			successor = s.parentRespawn(ctx)
		}
		if successor == "" {
			successor = s.portTaken()
		}
		return successor
	}
}

func (s *System) supervisorRespawn(ctx context.Context) string {
	c := s.Control
	stop := func() bool {
		limited, cancel := context.WithTimeout(ctx, max(s.Policy().Terminate.Timeout, 10*time.Second))
		defer cancel()
		return c.Stop != nil && c.RunStop(limited, func(string) {}) == nil
	}
	if !s.stopped.Load() {
		stop()
	}
	// A stop that meets the service between its exit and its respawn can miss it, so there is a second.
	for again := true; ; again = false {
		back := c.Comeback()
		for limit := time.Now().Add(c.Respawn); back == "" && time.Now().Before(limit) && proc.Sleep(ctx, respawnInterval); {
			back = c.Comeback()
		}
		if back == "" || !again || !stop() {
			return back
		}
	}
}

// portTaken says who serves a port that was the target's alone.
func (s *System) portTaken() string {
	table := proc.NewTable(s.backend)
	for _, port := range s.Traffic.Exclusive {
		owners, _ := table.Select(proc.Selector{Port: port})
		for _, owner := range owners {
			// A parent that handed the socket down keeps it, and so do its other children.
			line := append(table.Ancestors(owner), owner)
			inherited := slices.ContainsFunc(line, func(p *proc.Process) bool { return p.PID == s.Main.Stat().PPID && slices.Contains(owners, p) })
			if !inherited && !s.Planned(owner.PID) {
				return fmt.Sprintf("%s is now served by %s", port, owner)
			}
		}
	}
	return ""
}
