package pinned

import (
	"context"
	"fmt"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/jvm"
	"softstop.example/softstop/proc/procfs"
)

// Evidence implements engine.System.
func (t *Target) Evidence(ctx context.Context) engine.Evidence {
	const most = 32
	members := t.Members()
	if len(members) == 0 && t.Wrapper != nil {
		members = t.Wrapper.tree.Members()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s at %s\n\n", t.Main, time.Now().Format(time.RFC3339))
	var reasons []string
	for i, p := range members[:min(len(members), most)] {
		state := kernelState(p)
		stack, _ := procfs.ReadList(p.PID, "stack", nil)
		fmt.Fprintf(&text, "%s\n%s", state, stack)
		if i == 0 {
			if p != t.Main {
				state += ", and has outlived " + t.Name
			}
			reasons = []string{state}
		}
	}
	busy := t.status().Busy()
	if len(busy) > 0 {
		reasons = busy[:min(len(busy), 3)]
		fmt.Fprintf(&text, "\n%s\n", strings.Join(busy, "\n"))
	}
	if ctx.Err() == nil && !t.tree.Main().Exited() {
		if stacks, err := t.Stacks(ctx); err == nil {
			fmt.Fprintf(&text, "\n%s", stacks)
			if why := jvm.Explain(stacks); why != "" && len(busy) == 0 {
				reasons = []string{why}
			} else if strings.Contains(why, "deadlock") {
				reasons = append([]string{why}, reasons...)
			}
		}
	}
	return engine.Evidence{Line: strings.Join(reasons, "; "), Text: text.String()}
}

// kernelState says what a process is doing, as in "sleep (77) ignores TERM and is asleep in do_nanosleep".
func kernelState(p *proc.Process) string {
	now := p.Again()
	line := p.String()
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

// Save implements engine.System.
func (t *Target) Save(evidence engine.Evidence) (string, error) {
	return history.SaveEvidence(t.Name, t.Main.PID, evidence.Line+"\n\n"+evidence.Text)
}
