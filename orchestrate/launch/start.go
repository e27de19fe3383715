package launch

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/event"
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

const (
	portPatience = 5 * time.Second
	// markVariable holds the service's key and the PID of its start command. By it a later start knows a copy that is
	// not yet far enough along for a port or a pidfile to find it.
	markVariable = "SOFTSTOP_START"
)

// Start starts the service unless it runs, and waits until it is ready. The end of ctx ends only the waiting.
func (s Service) Start(ctx context.Context) Result {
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
		// A copy that somebody else started may be on its way out, and then the start is ours after all.
		if result, ended := w.await(ctx); w.launched || !ended {
			return result
		}
	}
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
	for limit := time.Now().Add(min(portPatience, p.Ready.Timeout)); ctx.Err() == nil; _ = pause(ctx, 50*time.Millisecond) {
		w := &wait{prepared: p}
		// In this order, a command that hands over to its daemon meanwhile is seen as one or the other.
		var lingers bool
		proc.Look(func(table *proc.Table) { w.origin, lingers = p.earlierCommand(table) })
		proc.Look(func(table *proc.Table) { w.pid, w.findErr = p.Find(table, p.Selector) })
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
			return p.launch()
		}
		if time.Now().After(limit) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (s Service) markPrefix() string { return strconv.FormatInt(s.key(), 16) + "." }

// earlierCommand returns the command of an earlier start that may yet bring the service up. One that came before the
// process which is being replaced has had its turn, and lingers is set if that process's own still runs.
func (p prepared) earlierCommand(table *proc.Table) (command *proc.Process, lingers bool) {
	prefix := p.markPrefix()
	found, _ := table.Scan(func(other *proc.Process) bool {
		return other.Session() == other.PID && other.Getenv(markVariable) == prefix+strconv.Itoa(other.PID) && p.trusts(other) && other.Running()
	})
	for _, other := range found {
		if p.Replaces == nil || other.Stat().Started.After(p.Replaces.Stat().Started) {
			return other, false
		}
		lingers = lingers || other.PID == p.Replaces.Session()
	}
	return nil, lingers
}

func (p prepared) portsFree(table *proc.Table) error {
	for _, port := range []proc.Port{p.Selector.Port, p.Ready.Port} {
		if port.Number != 0 && listens(table, port) {
			return errors.New("not started: " + taken(table, port))
		}
	}
	return nil
}

func listens(table *proc.Table, port proc.Port) bool {
	on, _ := table.Listeners(port)
	return len(on) > 0
}

func taken(table *proc.Table, port proc.Port) string {
	by := "another process"
	if holders, _ := table.Select(proc.Selector{Port: port}); len(holders) > 0 {
		by = proc.List(holders)
	}
	return fmt.Sprintf("%s is held by %s", port, by)
}

func (p prepared) launch() (*wait, error) {
	script, err := p.check()
	if err != nil {
		return nil, err
	}
	log, from, err := p.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// Only the shell knows its PID in time, and only an exec makes that show in its environment.
	argv := append(action.Shell(markVariable+`=$`+markVariable+`$$; exec "$0" "$@"`), action.Shell(script)...)
	cmd, err := p.command(argv, markVariable+"="+p.markPrefix()).Start(log)
	if err != nil {
		return nil, err
	}
	w := &wait{prepared: p, launched: true, logFrom: from, origin: proc.Read(proc.Default(), cmd.Process.Pid)}
	w.origin.Stat() // while it cannot have been reaped
	owners.Store(w.origin.PID, w)
	exited, exit := context.WithCancelCause(context.Background())
	w.exited = exited
	go func() { exit(action.Exit(cmd.Wait())) }()
	return w, nil
}

// Await waits until a service that its supervisor has just been told to start is found and ready.
func (s Service) Await(ctx context.Context) Result {
	result, _ := (&wait{prepared: s.prepare(), supervised: true}).await(ctx)
	if result.Outcome == event.Running {
		result.Outcome = event.Started
	}
	return result
}
