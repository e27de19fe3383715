package pinned

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/proc"
)

const (
	respawnInterval = 20 * time.Millisecond
	// parentReaction is how long a loop or a master is given to act on the exit of its child.
	parentReaction = 500 * time.Millisecond
	// longestSleep is the longest pause of a loop that is waited out.
	longestSleep = 10 * time.Second
)

var loopWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[^#\n]*\b(while\s|until\s|for\s*\(\()`)
})

// Loops reports whether a shell may be running its child in a loop.
func Loops(shell *proc.Process) bool {
	switch shell.Kind() {
	case proc.Shell:
		// What an interactive shell runs cannot be read, but it forks itself for a loop in the background.
		return shell.Parent() != nil && slices.Equal(shell.Parent().Args(), shell.Args())
	case proc.Script:
		text, readable := shell.ShellSource()
		if !readable {
			return true
		}
		return (strings.Contains(text, "while") || strings.Contains(text, "until") || strings.Contains(text, "((")) &&
			loopWords().MatchString(text)
	}
	return false
}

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

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(respawnInterval):
		return true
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
		for limit := time.Now().Add(c.Respawn); back == "" && time.Now().Before(limit) && pause(ctx); {
			back = c.Comeback()
		}
		if back == "" || !again || !stop() {
			return back
		}
	}
}

// parentRespawn watches for as long as the parent lives and has had no chance to act.
func (s *System) parentRespawn(ctx context.Context) string {
	slept := false
	for limit := time.Now().Add(parentReaction); time.Now().Before(limit); {
		table := proc.NewTable(s.backend)
		parent := table.Get(s.Parent.PID)
		if !parent.Continues(s.Parent) {
			return ""
		}
		for queue := table.ChildrenOf(parent); len(queue) > 0; queue = queue[1:] {
			p := queue[0]
			young := !p.Stat().Started.Before(s.pinned.Add(-10 * time.Millisecond))
			if young && !s.Planned(p.PID) && p.Exe() == s.Main.Exe() && p.Name() == s.Main.Name() {
				return fmt.Sprintf("%s started it again as PID %d", DescribeParent(s.Parent), p.PID)
			}
			if p.Name() == "sleep" && len(p.Args()) == 2 && !slept {
				seconds, err := strconv.ParseFloat(strings.TrimSuffix(p.Args()[1], "s"), 64)
				if slept = err == nil && seconds <= longestSleep.Seconds(); slept {
					limit = time.Now().Add(time.Duration(seconds*float64(time.Second)) + parentReaction)
				}
			}
			if p.Kind().Wraps() {
				queue = append(queue, table.ChildrenOf(p)...)
			}
		}
		if !pause(ctx) {
			break
		}
	}
	return ""
}

// DescribeParent names a target's Parent.
func DescribeParent(parent *proc.Process) string {
	if kind := parent.Kind(); kind == proc.Script || kind == proc.Shell {
		return "a loop in " + parent.String()
	}
	return "its master, " + parent.String() + ","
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
