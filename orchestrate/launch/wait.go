package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

const (
	// steady is how long a ready process must last if it may be the launcher of a daemon, which listens and then forks.
	steady = 100 * time.Millisecond
	// settle is how long a process must last when nothing else shows that it has started well.
	settle = time.Second
	// findPatience is how long the selectors get to find a service that is ready.
	findPatience = 3 * time.Second
)

// wait follows one copy of a service until it is ready.
type wait struct {
	prepared
	// origin is the start command, where that is known. launched says that it is this start's own.
	origin   *proc.Process
	launched bool
	logFrom  int64
	// remarks are for the result of a launch that succeeds.
	remarks      []string
	wrotePidfile bool
	// supervised means that the service may appear at any time, and again after it has gone.
	supervised bool
	// exited ends with a command that was launched, and its cause is the failure, if any.
	exited   context.Context
	exitedAt time.Time

	// pid is what the selectors find, and has been since foundAt.
	pid     int
	foundAt time.Time
	findErr error
	// readyAt is when the check passed, and is zero until then. unready is why it last did not.
	readyAt time.Time
	unready error
	said    string
}

// errEnded is wrapped by the failures after which nothing runs.
var errEnded = errors.New("exited before it was ready")

func (w *wait) await(outer context.Context) (result Result, ended bool) {
	ctx, cancel := context.WithTimeout(outer, w.Ready.Timeout)
	defer cancel()
	if w.launched {
		defer context.AfterFunc(w.exited, func() {
			if w.failure() != nil {
				cancel()
			}
		})()
	}
	var (
		done bool
		err  error
	)
	for gap := 10 * time.Millisecond; ; gap = min(gap*5/4, 250*time.Millisecond) {
		done, err = w.look(ctx)
		if done || err != nil {
			break
		}
		if !proc.Sleep(ctx, gap) {
			break
		}
	}
	err = cmp.Or(w.failure(), err)
	switch {
	case err == nil && done && w.launched:
		return Result{Outcome: event.Started, PID: w.pid, Reason: strings.Join(w.remarks, "; ")}, false
	case err == nil && done:
		return Result{Outcome: event.Running, PID: w.pid}, false
	case err == nil && outer.Err() != nil:
		return Result{Outcome: event.Aborted, PID: w.left(), Reason: "not yet ready, and left running"}, false
	case err == nil:
		err = fmt.Errorf("not ready after %s: %w", w.Ready.Timeout, w.obstacle())
	}
	return w.failed(err), errors.Is(err, errEnded)
}

func (w *wait) failed(err error) Result {
	result := Result{Outcome: event.Failed, PID: w.left(), Reason: err.Error()}
	if result.PID != 0 {
		result.Reason += fmt.Sprintf("; PID %d is left running", result.PID)
	}
	if result.PID != 0 && w.pid == 0 && !w.launched {
		result.Reason += ", which is left from an earlier start; stop it to start afresh"
	}
	if w.launched {
		result.Log = w.tail(w.logFrom)
		if result.Log != nil {
			result.Reason += "; see " + w.LogPath()
		}
	}
	if w.said != "" && w.readyAt.IsZero() {
		result.Log = append(result.Log, "ready check: "+w.said)
	}
	return result
}

// failure is set once the command has exited with an error.
func (w *wait) failure() error {
	if !w.launched || w.exited.Err() == nil || errors.Is(context.Cause(w.exited), context.Canceled) {
		return nil
	}
	return fmt.Errorf("%w: %w", errEnded, context.Cause(w.exited))
}

func (w *wait) originRuns() bool {
	return w.origin != nil && w.origin.StillRuns()
}

func (w *wait) left() int {
	switch {
	case w.pid != 0 && proc.Read(proc.Default(), w.pid).Running():
		return w.pid
	case w.originRuns():
		return w.origin.PID
	}
	return 0
}

func (w *wait) obstacle() error {
	switch {
	case w.readyAt.IsZero() && w.unready != nil:
		return w.unready
	case w.pid == 0:
		return cmp.Or(w.findErr, fmt.Errorf("its selectors (%s) do not find it", w.Selector))
	}
	return errors.New("it has only just come up")
}

// look reports whether the service is ready, or why it never will be.
func (w *wait) look(ctx context.Context) (bool, error) {
	if w.readyAt.IsZero() {
		if err := w.check(ctx); err == nil {
			w.readyAt = time.Now()
		} else if ctx.Err() == nil || w.unready == nil {
			w.unready = err
		}
	}
	runs := w.originRuns()
	w.find(runs)
	switch {
	case w.pid == 0 && !runs:
		return false, w.orphaned()
	case w.readyAt.IsZero():
		return false, nil
	case w.pid == 0:
		return false, w.unfound()
	case !w.launched:
		return true, nil
	case w.port().Number == 0 && w.unready == nil:
		// There is no check, or one that passed from the first, which may be the doing of another process.
		return time.Since(w.foundAt) >= settle, nil
	}
	return !runs || min(time.Since(w.foundAt), time.Since(w.readyAt)) >= steady, nil
}

func (w *wait) find(originRuns bool) {
	var (
		pid int
		err error
	)
	hasSelectors := w.repeat == nil || w.File != nil
	switch {
	case !hasSelectors:
		pid = w.findCopy(originRuns)
	case originRuns:
		pid, _ = w.Find(proc.TableUnder(proc.Default(), w.origin.PID), w.Selector)
	}
	if pid == 0 && hasSelectors {
		proc.WithFreshTable(func(host *proc.Table) { pid, err = w.identify(host) })
	}
	if pid != 0 && w.launched && originRuns && w.predatesOrigin(proc.Read(proc.Default(), pid)) {
		pid = 0 // it has only taken the service's port
	}
	if pid != w.pid {
		w.foundAt = time.Now()
		owners.Store(cmp.Or(pid, w.pid), w)
		if w.pid != 0 {
			w.readyAt = time.Time{}
		}
	}
	w.pid, w.findErr = pid, err
}

func (w *wait) predatesOrigin(p *proc.Process) bool {
	return p.Stat().Started.Before(w.origin.Stat().Started)
}

// port is the port that shows the service to be ready, if one does.
func (s Service) port() proc.Port {
	if s.Ready.HTTP != nil || s.Ready.Exec != "" {
		return proc.Port{}
	}
	return cmp.Or(s.Ready.Port, s.Selector.Port)
}

func (w *wait) check(ctx context.Context) (err error) {
	detail := func(line string) { w.said = line }
	switch {
	case w.port().Number != 0:
		return w.checkPort()
	case w.Ready.HTTP != nil:
		err = action.Call(ctx, *w.Ready.HTTP, detail)
	case w.Ready.Exec != "":
		pid := w.left()
		if pid == 0 { // a check such as kill -0 must never be given 0
			return w.obstacle()
		}
		err = w.run(ctx, w.Ready.Exec, pid, detail)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("its ready check has not answered")
	} else if err != nil {
		return fmt.Errorf("its ready check fails: %w", err)
	}
	return nil
}

func (w *wait) checkPort() error {
	table, port := proc.NewTable(proc.Default()), w.port()
	if !table.Listens(port) {
		return fmt.Errorf("nothing listens on %s", port)
	}
	runs := w.originRuns()
	w.find(runs)
	candidates := []int{w.pid}
	if runs {
		candidates = append(candidates, w.origin.PID)
	}
	for _, pid := range candidates {
		if pid == 0 {
			continue
		}
		// The sockets of another user's process cannot be read, and then a listener has to do.
		if _, err := table.Select(proc.Selector{PID: pid, Port: port}); !fault.IsNoMatch(err) {
			return nil
		}
	}
	return fmt.Errorf("%s, and its selectors (%s) do not find that", taken(table, port), w.Selector)
}

// unfound deals with a command that runs and has passed its check, but that the selectors do not find.
func (w *wait) unfound() error {
	checked := w.HasReadyCheck()
	// Many a program refuses to start over a pidfile, so it gets the time to write its own first.
	patience := settle
	if checked {
		patience = settle / 2
	} else if w.origin.Again().Kind().Wraps() {
		patience = findPatience
	}
	if w.Selector.Pidfile != "" && time.Since(w.readyAt) >= patience {
		if pid := w.mainUnder(proc.NewTable(proc.Default()), w.origin.PID); pid != 0 {
			if err := w.writePidfile(pid); err != nil {
				return fmt.Errorf("it writes no pidfile, and softstop cannot: %w", err)
			}
			w.wrotePidfile = true
			w.find(true)
		}
	}
	if w.pid == 0 && checked && time.Since(w.readyAt) >= findPatience {
		return fmt.Errorf("it is ready, but %w", w.obstacle())
	}
	return nil
}

// mainUnder returns the topmost process of a tree that the selectors other than the pidfile accept.
func (w *wait) mainUnder(table *proc.Table, pid int) int {
	selector := w.Selector
	selector.PID, selector.Pidfile = pid, ""
	if _, err := table.Select(selector); err == nil {
		return pid
	}
	for _, child := range table.ChildrenOf(table.Get(pid)) {
		if found := w.mainUnder(table, child.PID); found != 0 {
			return found
		}
	}
	return 0
}

// Healthy runs the ready check once on a copy that is running.
func (s Service) Healthy(ctx context.Context, pid int) error {
	s.Identify = func(*proc.Table) (int, error) { return pid, nil }
	return (&wait{prepared: s.prepare(), pid: pid}).check(ctx)
}
