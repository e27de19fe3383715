package source

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/java"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/jvm"
)

// attachTimeout bounds all that is done to a JVM before its first signal.
const attachTimeout = 3 * time.Second

var errSilentAgent = errors.New("the agent did not answer")

// JVM is the way into a target's JVM. What its agent sees arrives as Reports.
type JVM struct {
	PID     int
	Handle  proc.Handle
	Reports *Reports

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
	vm, err := j.open()
	if err == nil && !hello.Agent {
		hello, err = j.loadAgent(ctx, vm)
	}
	if hello.Agent {
		return policy.Attach{HandlesUSR2: slices.Contains(hello.Handles, proc.USR2.String())}, nil
	}
	found.Failure = err
	if vm != nil && ctx.Err() == nil {
		found.HandlesUSR2, found.Failure = vm.HandlesUSR2(ctx)
	}
	if !j.Handle.Exited() {
		notes = append(notes, "cannot attach, so the JVM's own pools and hooks are not shown: "+err.Error())
	}
	return found, notes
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
