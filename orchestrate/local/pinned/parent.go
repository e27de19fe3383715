package pinned

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/proc"
)

const (
	// parentReaction is how long a loop or a master is given to act on the exit of its child.
	parentReaction = 500 * time.Millisecond
	// longestSleep is the longest pause of a loop that is waited out.
	longestSleep = 10 * time.Second
)

// Parent is a process that may start its children again: a shell loop, or a master. The targets under it share it, so
// that a thousand of them do not each list the other children.
type Parent struct {
	Main *proc.Process

	mu       sync.Mutex
	listed   time.Time
	running  bool
	children []*proc.Process
}

func (p *Parent) String() string {
	if kind := p.Main.Kind(); kind == proc.Script || kind == proc.Shell {
		return "a loop in " + p.Main.String()
	}
	return "its master, " + p.Main.String() + ","
}

// list returns what runs under the parent and is not in the plan, looking through wrappers.
func (p *Parent) list(sys proc.Backend, planned func(pid int) bool) (children []*proc.Process, running bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.listed) < respawnInterval {
		return p.children, p.running
	}
	table := proc.NewTable(sys)
	now := table.Get(p.Main.PID)
	for queue := table.ChildrenOf(now); len(queue) > 0; queue = queue[1:] {
		child := queue[0]
		if child.Kind().Wraps() {
			queue = append(queue, table.ChildrenOf(child)...)
		}
		if !planned(child.PID) {
			children = append(children, child)
		}
	}
	p.listed, p.running, p.children = time.Now(), now.Continues(p.Main), children
	return p.children, p.running
}

// parentRespawn watches for as long as the parent lives and has had no chance to act.
func (s *System) parentRespawn(ctx context.Context) string {
	limit, slept := time.Now().Add(parentReaction), false
	for time.Now().Before(limit) {
		children, running := s.Parent.list(s.backend, s.Planned)
		if !running {
			return ""
		}
		for _, child := range children {
			if s.isSuccessor(child) {
				return fmt.Sprintf("%s started it again as PID %d", s.Parent, child.PID)
			}
			if span, sleeps := sleepOf(child); sleeps && !slept {
				limit, slept = time.Now().Add(span+parentReaction), true
			}
		}
		if !proc.Sleep(ctx, respawnInterval) {
			break
		}
	}
	return ""
}

func (s *System) isSuccessor(p *proc.Process) bool {
	// Start times come in ticks of 10 ms.
	isNew := !p.Stat().Started.Before(s.pinned.Add(-10 * time.Millisecond))
	return isNew && p.Exe() == s.Main.Exe() && p.Name() == s.Main.Name()
}

// sleepOf reads the time of a sleep that is worth waiting out.
func sleepOf(p *proc.Process) (time.Duration, bool) {
	if p.Name() != "sleep" || len(p.Args()) != 2 {
		return 0, false
	}
	seconds, err := strconv.ParseFloat(strings.TrimSuffix(p.Args()[1], "s"), 64)
	return time.Duration(seconds * float64(time.Second)), err == nil && seconds <= longestSleep.Seconds()
}
