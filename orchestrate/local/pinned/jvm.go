package pinned

import (
	"context"
	"errors"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/java"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/jvm"
)

// attachTimeout bounds all that is done to a JVM before its first signal.
const attachTimeout = 3 * time.Second

var (
	errSilentAgent = errors.New("the agent did not answer")
	errNoStacks    = errors.New("only a JVM, or an app that reports, has stacks to give")
)

// usr2Verdict is what attach has shown of the app's handling of USR2.
type usr2Verdict struct {
	handled bool
	// unknown is why it could not be checked.
	unknown error
}

func (t *Target) openVM() (*jvm.VM, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.vm != nil {
		return t.vm, nil
	}
	vm, err := jvm.Open(t.Main.PID, func() error { return t.tree.Main().Signal(proc.QUIT) })
	t.vm = vm
	return vm, err
}

// loadAgent returns notes on what could not be done.
func (t *Target) loadAgent(ctx context.Context) (notes []string) {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	hello := t.status().Hello
	vm, err := t.openVM()
	if err == nil && !hello.Agent {
		hello, err = t.connectAgent(ctx, vm)
	}
	verdict := usr2Verdict{handled: slices.Contains(hello.Handles, proc.USR2.String())}
	if !hello.Agent {
		if verdict.unknown = err; vm != nil && ctx.Err() == nil {
			verdict.handled, verdict.unknown = vm.HandlesUSR2(ctx)
		}
		if !t.tree.Main().Exited() {
			notes = append(notes, "cannot attach, so the JVM's own pools and hooks are not shown: "+err.Error())
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.usr2 = &verdict
	return notes
}

func (t *Target) connectAgent(ctx context.Context, vm *jvm.VM) (hello report.Message, err error) {
	stream, err := java.Load(ctx, vm)
	if err != nil {
		return hello, err
	}
	agent := report.NewClient(stream)
	Await(ctx, agent.Synced())
	if hello = agent.Status().Hello; !hello.Agent {
		agent.Close()
		return hello, errSilentAgent
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// The library's socket now carries the agent's reports too, and an app that speaks the protocol by itself knows
	// more than the agent.
	if t.app == nil || t.app.Ended() || t.app.Status().Hello.Type == "" {
		t.app, agent = agent, t.app
	}
	if agent != nil {
		agent.Close()
	}
	return hello, nil
}

// usr2Doubt says why USR2 must not go to this JVM, or returns "". Before attach it cannot tell, and pending is set.
func (t *Target) usr2Doubt(now *proc.Process, explicit bool) (doubt string, pending bool) {
	const trust = "; --no-attach with --drain USR2 takes it on trust"
	t.mu.Lock()
	verdict := t.usr2
	t.mu.Unlock()
	moved := now.Getenv("_JAVA_SR_SIGNUM")
	switch {
	case t.NoAttach && explicit:
	case moved == "39" && !now.Handles(proc.USR2):
		return "the app does not handle USR2", false
	case t.NoAttach:
		return "without attach, nothing shows that the JVM's app handles USR2", false
	case verdict == nil:
		return "", true
	case verdict.unknown != nil:
		return "cannot check that the app handles USR2, which can crash a JVM (" + verdict.unknown.Error() + ")" + trust, false
	case !verdict.handled && explicit:
		return "the app does not handle USR2, which can crash a JVM" + trust, false
	case !verdict.handled:
		return "the app does not handle USR2", false
	}
	return "", false
}

// Stacks returns the app's goroutines or threads. It attaches to a JVM.
func (t *Target) Stacks(ctx context.Context) (text string, err error) {
	err = errNoStacks
	if !t.NoAttach && t.Main.IsJVM() {
		text, err = t.threadDump(ctx)
	}
	if err != nil && t.status().Can(report.CanStacks) {
		return t.Reports().Stacks(ctx)
	}
	return text, err
}

func (t *Target) threadDump(ctx context.Context) (string, error) {
	vm, err := t.openVM()
	if err != nil {
		return "", err
	}
	t.dumping.RLock()
	defer t.dumping.RUnlock()
	return vm.ThreadDump(ctx)
}

// tidyVM waits for a thread dump that was not awaited, which has a file to remove from the JVM's /tmp.
func (t *Target) tidyVM() {
	t.dumping.Lock()
	defer t.dumping.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.vm != nil {
		t.vm.Tidy()
	}
}
