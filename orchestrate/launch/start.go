package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Result is how a start ended.
type Result struct {
	// Outcome is Started, Running, Failed or Aborted.
	Outcome event.Outcome
	// PID is the service, or what a start that did not succeed has left running, or 0.
	PID    int
	Reason string
	// Log is the end of what a start that failed has written.
	Log []string
}

// Start starts the service unless it runs, and waits until it is ready. The end of ctx ends only the waiting.
func (s Service) Start(ctx context.Context) Result {
	if s.repeat != nil {
		return s.prepare().startAgain(ctx)
	}
	p := s.prepare()
	if err := p.awaitTurn(ctx); err != nil {
		return unstarted(ctx, err)
	}
	defer endTurn(p.key())
	for {
		w, err := p.findOrLaunch(ctx)
		if err != nil {
			return unstarted(ctx, err)
		}
		result, ended := w.await(ctx)
		if w.launched {
			w.remember()
		}
		// A copy that somebody else started may be on its way out, and then the start is ours after all.
		if w.launched || !ended {
			return result
		}
	}
}

func (p prepared) startAgain(ctx context.Context) (result Result) {
	if w, err := p.launch(ctx); err != nil {
		result = unstarted(ctx, err)
	} else {
		defer lockSession(w.origin.PID)()
		result, _ = w.await(ctx)
	}
	if !result.Outcome.Reached() && result.PID == 0 {
		// Not in the reason, which the history keeps.
		result.Log = append(result.Log, fmt.Sprintf("to start it by hand, as %s and with its variables: %s", p.userName(), p.Old.byHand()))
	}
	return result
}

func unstarted(ctx context.Context, err error) Result {
	if ctx.Err() != nil {
		return Result{Outcome: event.Aborted, Reason: "not started"}
	}
	reason := err.Error()
	if hint := fault.Of(err).Hint; hint != "" {
		reason += "; " + hint
	}
	return Result{Outcome: event.Failed, Reason: reason}
}

func (p prepared) findOrLaunch(ctx context.Context) (*wait, error) {
	limit := time.Now().Add(min(portPatience, p.Ready.Timeout))
	for ; ctx.Err() == nil; proc.Sleep(ctx, 50*time.Millisecond) {
		w := &wait{prepared: p}
		// In this order, a command that hands over to its daemon meanwhile is seen as one or the other.
		var lingers bool
		proc.WithFreshTable(func(table *proc.Table) { w.origin, lingers = p.earlierCommand(table) })
		proc.WithFreshTable(func(table *proc.Table) { w.pid, w.findErr = p.identify(table) })
		if w.findErr != nil {
			return nil, w.findErr
		}
		if w.pid != 0 || w.origin != nil {
			return w, nil
		}
		if lingers && time.Now().Before(limit) {
			continue // it may be cleaning up after the old process
		}
		err := p.portsFree(proc.NewTable(proc.Default()))
		if err == nil {
			return p.launch(ctx)
		}
		if time.Now().After(limit) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (s Service) identify(host *proc.Table) (int, error) {
	if s.Identify != nil {
		return s.Identify(host)
	}
	return s.Find(host, s.Selector)
}

// earlierCommand returns what must bring the service up, or end, before another start: the command of an earlier one,
// or a process that has closed its port. One that came before the process which is being replaced has had its turn,
// and lingers is set if that process's own still runs.
func (p prepared) earlierCommand(table *proc.Table) (command *proc.Process, lingers bool) {
	owner := p.owner()
	if survivor := identity.Recall(p.File, p.Service.Service).Survivor(table, owner); survivor != nil {
		return survivor, false
	}
	found, _ := table.Scan(func(other *proc.Process) bool {
		if other.Session() != other.PID {
			return false
		}
		mark, marked := identity.Carried(other)
		return marked && mark.Same(owner) && mark.Origin == other.PID && p.trusts(other) && other.Running()
	})
	for _, other := range found {
		if p.Old == nil || p.Respawns || other.Stat().Started.After(p.Old.Process.Stat().Started) {
			return other, false
		}
		lingers = lingers || other.PID == p.Old.Process.Session()
	}
	return nil, lingers
}

func (p prepared) launch(ctx context.Context) (*wait, error) {
	command, err := p.check()
	if err != nil {
		return nil, err
	}
	w := &wait{prepared: p, launched: true, remarks: p.awaitTimeWait(ctx)}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	p.Tidy()
	streams := repeat{stdout: stream{log: p.LogPath()}, stderr: stream{log: p.LogPath()}}
	if p.repeat != nil {
		streams = *p.repeat
	}
	stdout, err := p.openOutput(streams.stdout)
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := p.openOutput(streams.stderr)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	if info, err := os.Stat(p.LogPath()); err == nil {
		w.logFrom = info.Size()
	}
	order, scope := p.order(command), ownScoping().command(p.Name)
	cmd, err := order.start(scope, streams.stdin.file, stdout, stderr)
	if errors.Is(err, errNeverArrived) && scope.Argv != nil {
		w.remarks = append(w.remarks, "systemd gave it no scope, so "+ownScoping().staysIn())
		cmd, err = order.start(action.Command{}, streams.stdin.file, stdout, stderr)
	}
	if err != nil {
		return nil, err
	}
	w.origin = proc.Read(proc.Default(), cmd.Process.Pid)
	w.origin.Stat() // while it cannot have been reaped
	owners.Store(w.origin.PID, w)
	exited, exit := context.WithCancelCause(context.Background())
	w.exited = exited
	go func() { exit(action.Exit(cmd.Wait())) }()
	return w, nil
}

func (p prepared) order(command []string) order {
	o := order{Command: append([]string{p.Dir}, command...), Surroundings: p.inheritedSurroundings()}
	if os.Geteuid() == 0 && (p.as.UID != 0 || p.as.Groups != nil) {
		o.User = &p.as.User
	}
	if p.repeat != nil {
		o.Env, o.Rights, o.IgnoreHUP = p.Old.Env, p.repeat.rights, p.repeat.ignoresHUP
		if p.UpdateEnv {
			o.Env = action.Command{Dir: p.Dir, User: &p.as.User}.Environ()
		}
		o.Env = p.withFilesEnv(o.Env)
		return o
	}
	o.Env = without(p.command(nil).Environ(), identity.Variable)
	env := p.command(nil).Environ()
	pane := identity.PaneOf(func(name string) string { return getenv(env, name) })
	o.Mark = identity.Variable + "=" + identity.Mark{Owner: p.owner(), Pane: pane, Given: p.given()}.Prefix()
	return o
}

// given describes the environment of the start command. The file's env is left out, so that it can be taken away.
func (p prepared) given() string {
	return describeGiven(without(p.command(nil).Environ(), append(slices.Collect(maps.Keys(p.Env)), identity.Variable)...))
}

// remember notes the process that a start has made, for later runs.
func (w *wait) remember() {
	p := proc.Read(proc.Default(), w.pid)
	if w.pid == 0 || !p.Running() {
		return
	}
	start := &identity.Start{Origin: w.origin.PID, WrotePidfile: w.wrotePidfile, EnvSum: envSum(proc.Default().Env(w.pid))}
	if _, marked := identity.Carried(p); !marked {
		start.Given = w.given()
	}
	given := cmp.Or(w.inheritedSurroundings(), readSurroundings(os.Getpid()))
	start.Changed = given.changesTo(readSurroundings(w.pid))
	// Without the note a later run knows less, and refuses more. The history warns of a folder that it cannot write.
	_ = identity.Remember(w.File, w.Service.Service, p, w.as.UID, start)
}

// Await waits until a service that its supervisor has just been told to start is found and ready.
func (s Service) Await(ctx context.Context) Result {
	result, _ := (&wait{prepared: s.prepare(), supervised: true}).await(ctx)
	if result.Outcome == event.Running {
		result.Outcome = event.Started
	}
	return result
}
