package pinned

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/jvm"
	"softstop.example/softstop/proc/procfs"
)

var errNoStacks = errors.New("only a JVM, or an app that reports, has stacks to give")

// Explain implements engine.System. What the kernel and the app have said comes first, and then again with the stacks.
func (s *System) Explain(ctx context.Context, found func(engine.Evidence)) {
	members := s.Members()
	if len(members) == 0 && s.Wrapper != nil {
		members = s.Wrapper.tree.Members()
	}
	if len(members) == 0 {
		return
	}
	members = members[:min(len(members), 32)]
	text := fmt.Sprintf("%s at %s\n\n", s.Main, time.Now().Format(time.RFC3339))
	for _, p := range members {
		stack, _ := procfs.ReadList(p.PID, "stack", nil)
		text += kernelState(p) + "\n" + string(stack)
	}
	busy := source.Busy(s.Reports.Status())
	reasons := busy[:min(len(busy), 3)]
	if busy == nil {
		reasons = s.fromOutside(members)
	}
	text += "\n" + strings.Join(busy, "\n") + "\n"
	found(engine.Evidence{Line: strings.Join(reasons, "; "), Text: text})

	if s.tree.Main().Exited() {
		return
	}
	stacks, err := s.Stacks(ctx)
	if err != nil {
		return
	}
	why := jvm.Explain(stacks)
	if why != "" && busy == nil {
		reasons = []string{why}
	} else if jvm.Deadlocked(stacks) {
		reasons = append([]string{why}, reasons...)
	}
	found(engine.Evidence{Line: strings.Join(reasons, "; "), Text: text + stacks})
}

// fromOutside puts what an operator can act on before the place in the kernel, which is all that is sure to be known.
func (s *System) fromOutside(members []*proc.Process) (reasons []string) {
	top := members[0]
	if group := top.FrozenGroup(); group != "" {
		return []string{"its control group " + group + " is frozen"}
	}
	if top != s.Main {
		return []string{kernelState(top) + ", and has outlived " + s.Name}
	}
	s.Traffic.Look()
	reasons = s.Traffic.Busy()
	if s.jobs != nil {
		reasons = append(reasons, s.jobs.Busy()...)
	}
	if child := busiest(members[1:]); child != nil {
		reasons = append(reasons, "its child "+kernelState(child))
	}
	// That TERM never reached it explains the rest.
	if top.Again().Ignores(proc.TERM) {
		return slices.Insert(reasons, 0, kernelState(top))
	}
	return append(reasons, kernelState(top))
}

// busiest returns a child that is running or in the kernel's hands, or else the deepest, which the others wait for.
func busiest(children []*proc.Process) (deepest *proc.Process) {
	for _, child := range children {
		if state := child.Again().Status().State; state == 'R' || state == 'D' {
			return child
		}
		if child.Kind() != proc.Logger {
			deepest = child
		}
	}
	return deepest
}

// kernelState says what a process is doing, as in "sleep (77) ignores TERM and is asleep in do_nanosleep".
func kernelState(p *proc.Process) string {
	now := p.Again()
	line := p.String()
	if now.Running() {
		line = now.String() // it may have been seen before its exec
	}
	if now.Ignores(proc.TERM) {
		line += " ignores TERM and"
	}
	switch now.Status().State {
	case 'R':
		return line + " is running"
	case 'S':
		line += " is asleep"
	case 'D':
		line += " is in uninterruptible sleep"
	case 'T', 't':
		return line + " is suspended"
	default:
		return line + " has not exited"
	}
	if channel, _ := procfs.Read(p.PID, "wchan", nil); len(channel) > 1 {
		line += " in " + string(channel)
	}
	return line
}

// Stacks returns the app's goroutines or threads. It attaches to a JVM.
func (s *System) Stacks(ctx context.Context) (text string, err error) {
	err = errNoStacks
	if facts, _ := s.known(); facts.Process.JVM && !facts.Flags.NoAttach {
		text, err = s.jvm.ThreadDump(ctx)
	}
	if client := s.Reports.Client(); err != nil && client != nil && client.Status().Can(report.CanStacks) {
		return client.Stacks(ctx)
	}
	return text, err
}

// Save implements engine.System.
func (s *System) Save(_ context.Context, evidence engine.Evidence) (string, error) {
	return history.SaveEvidence(s.Name, s.Main.PID, evidence.Line+"\n\n"+evidence.Text)
}
