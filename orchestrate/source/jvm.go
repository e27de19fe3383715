package source

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/jvm"
)

// attachTimeout bounds all that is done to a JVM before its first signal.
const attachTimeout = 3 * time.Second

var errSilentAgent = errors.New("the agent did not answer")

// JVM is the way into a target's JVM. What its agent sees arrives as Reports, so as a source it has little to add.
type JVM struct {
	PID     int
	Handle  proc.Handle
	Reports *Reports

	// loading is set from the first request to attach until the JVM has answered it.
	loading atomic.Bool

	mu sync.Mutex
	vm *jvm.VM
	// dumping lets Tidy wait for the thread dumps that nobody has awaited.
	dumping sync.RWMutex
}

func (j *JVM) open() (vm *jvm.VM, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.vm == nil {
		j.vm, err = jvm.Open(j.PID, func() error { return j.Handle.Signal(proc.QUIT) })
	}
	return j.vm, err
}

// Attach loads the agent, and returns what that has shown, with notes on what could not be done.
func (j *JVM) Attach(ctx context.Context) (found policy.Attach, notes []string) {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	hello := j.Reports.Status().Hello
	if hello.Agent {
		return j.shown(hello), nil
	}
	vm, err := j.open()
	if err == nil {
		err = vm.CheckHeap()
	}
	if err != nil {
		return policy.Attach{Failure: err}, j.cannotAttach(err)
	}
	j.loading.Store(true)
	hello, err = j.loadAgent(ctx, vm)
	if hello.Agent {
		j.loading.Store(false)
		return j.shown(hello), nil
	}
	found.Failure = err
	if ctx.Err() == nil {
		found.HandlesUSR2, found.Failure = vm.HandlesUSR2(ctx)
	}
	j.loading.Store(j.Handle.Exited() || errors.Is(err, jvm.ErrHungUp))
	return found, j.cannotAttach(err)
}

// shown reads the agent's hello. Its offer of a drain counts only on the connection that is kept.
func (j *JVM) shown(hello report.Message) policy.Attach {
	return policy.Attach{
		HandlesUSR2: slices.Contains(hello.Handles, proc.USR2.String()),
		Quiesces:    j.Reports.Status().Can(report.CanQuiesce),
		Serves:      hello.Serves,
	}
}

func (j *JVM) cannotAttach(why error) []string {
	if j.Handle.Exited() {
		return nil
	}
	return []string{"cannot attach, so the JVM's own work is neither drained nor shown: " + why.Error()}
}

func (j *JVM) loadAgent(ctx context.Context, vm *jvm.VM) (report.Message, error) {
	stream, err := java.Load(ctx, vm)
	if err != nil {
		return report.Message{}, err
	}
	agent := report.NewClient(stream)
	Await(ctx, agent.Synced())
	hello := agent.Status().Hello
	if !hello.Agent {
		agent.Close()
		return hello, errSilentAgent
	}
	// The library's socket now carries the agent's reports too, and an app that speaks the protocol by itself knows
	// more than the agent.
	if j.Reports.Status().Hello.Type == "" {
		j.Reports.Use(agent)
	} else {
		agent.Close()
	}
	return hello, nil
}

// Quiesce asks the agent for its drain. gated says that new connections are held from outside already.
func (j *JVM) Quiesce(gated, afterUSR2 bool) {
	request := report.Message{Type: report.TypeQuiesce, Gated: gated}
	if afterUSR2 {
		request.After = proc.USR2.String()
	}
	j.send(request)
}

// Resume has the agent undo its drain, as it also does when softstop dies.
func (j *JVM) Resume() { j.send(report.Message{Type: report.TypeResume}) }

func (j *JVM) send(m report.Message) {
	if client := j.Reports.Client(); client != nil {
		client.Send(m)
	}
}

// Follow implements engine.Source.
func (*JVM) Follow(func()) {}

// Tell implements engine.Source.
func (*JVM) Tell(engine.Situation) {}

// Take implements engine.Source.
func (*JVM) Take() engine.News { return engine.News{} }

// Meets implements engine.Source.
func (*JVM) Meets(config.Condition) bool { return false }

// Settle implements engine.Source. A JVM that was ending anyway shows so by its exit code.
func (j *JVM) Settle(_ context.Context, gone bool) engine.Account {
	if !gone || !j.loading.Load() {
		return engine.Account{}
	}
	exit, known := j.Handle.Exit()
	endedAnyway := exit == proc.Exit{} || exit.Signal.AsksToStop() || proc.Signal(exit.Code-128).AsksToStop()
	if known && endedAnyway {
		return engine.Account{}
	}
	return engine.Account{Lost: []event.Loss{event.DiedInAttach()}}
}

// ThreadDump attaches, and loads nothing.
func (j *JVM) ThreadDump(ctx context.Context) (string, error) {
	vm, err := j.open()
	if err != nil {
		return "", err
	}
	j.dumping.RLock()
	defer j.dumping.RUnlock()
	return vm.ThreadDump(ctx)
}

// Tidy removes what attach has left in the JVM's /tmp.
func (j *JVM) Tidy() {
	j.dumping.Lock()
	defer j.dumping.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.vm != nil {
		j.vm.Tidy()
	}
}
