package graceful

import (
	"context"
	"errors"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// cancelWait is the longest that cancelled work is waited for.
const cancelWait = 2 * time.Second

// cutoff ends a drain that is out of time, in two steps. The first cuts what is being waited for. What had not had
// its turn, such as a pool behind a request that hangs, gets a short one until the second.
type cutoff struct{ first, second event }

func (c cutoff) next() context.Context {
	if c.first.happened() {
		return c.second
	}
	return c.first
}

// run is the whole lifecycle, and the only goroutine that moves it on.
func (a *App) run() {
	defer a.done.fire()
	cut := cutoff{newEvent(), newEvent()}
	drained := newEvent()
	var faulty error
	go func() {
		defer drained.fire()
		faulty = a.drain(cut)
	}()

	pace := &pace{advanced: a.drainAdvance()}
	select {
	case <-a.draining.Done():
		ended, release := either(drained, a.stopping)
		a.await(ended, allowance{stage: report.Drain, pace: pace})
		release()
	case <-drained.Done():
	}
	if !drained.happened() {
		a.finishDrain(drained, cut, pace)
	}
	if faulty != nil {
		a.socket.close()
		a.signals.release(0)
		a.update(func() { a.errs, a.closed = []error{faulty}, nothing })
		return
	}

	<-a.stopping.Done()
	for _, p := range a.snapshot().pools {
		if err := p.loss(); err != nil {
			a.fail(err)
		}
	}
	var hooks []*hook
	a.update(func() { a.phase, a.closed, hooks = report.PhaseTerminating, nothing, take(a.hooks, stopHooks) })
	runInOrder(hooks, func(h *hook) {
		followed := slices.ContainsFunc(hooks, func(other *hook) bool { return other.waitsFor(&h.step) })
		a.runHook(context.Background(), h, followed)
	})
	a.update(func() { a.phase = report.PhaseDone })
	a.socket.close()
	a.log().Info("stopped")
	a.signals.release(lateSignals)
}

// drain waits for its trigger and runs the drain. It returns an error, having run nothing, if registration is faulty.
func (a *App) drain(cut cutoff) error {
	select {
	case <-a.waiting.Done():
	case <-a.draining.Done():
		// Main has not reached Wait. It may be blocked in ListenAndServe, which only a drain ends, or it may still
		// be starting. So drain what there is, and below whatever it has added since.
		a.drainRound(cut, false)
		<-a.waiting.Done()
	}
	a.mu.Lock()
	err := a.faults()
	a.mu.Unlock()
	if err != nil {
		return err
	}
	<-a.draining.Done()
	a.drainRound(cut, true)
	if !cut.first.happened() {
		a.update(func() { a.phase = report.PhaseDrained })
		a.log().Info("drained")
	}
	return nil
}

// faults is what is wrong with the settings and registrations. The caller holds the lock.
func (a *App) faults() error {
	return errors.Join(a.badSetting, check(a.hooks), check(a.pools))
}

func (a *App) drainRound(cut cutoff, last bool) {
	var (
		hooks        []*hook
		first, later []*pool
		starts       bool
	)
	a.update(func() {
		if a.faults() != nil {
			return
		}
		hooks, first, later = take(a.hooks, drainHooks), take(a.pools, servers), take(a.pools, pools)
		starts, a.phase = a.phase == report.PhaseRunning, report.PhaseDraining
		if last {
			a.closed = stopHooks
		}
	})
	if starts {
		a.signals.surviveBrokenPipe()
		a.log().Info("draining")
	}
	runInOrder(hooks, func(h *hook) { a.runHook(cut.next(), h, true) })
	if starts && a.pause > 0 {
		select {
		case <-time.After(a.pause):
		case <-cut.first.Done():
		}
	}
	runInOrder(append(first, later...), func(p *pool) { a.drainPool(cut.next(), p) })
}

// finishDrain lets the drain of a stopping app go on while time allows, then cancels what is left and waits again.
func (a *App) finishDrain(drained event, cut cutoff, pace *pace) {
	reserve := cancelWait + exitMargin
	a.mu.Lock()
	for _, h := range a.hooks {
		if h.kind == stopHooks {
			reserve += min(h.timeout, time.Hour)
		}
	}
	a.mu.Unlock()
	ended, release := either(drained, a.interrupted)
	defer release()
	a.await(ended, allowance{stage: report.Terminate, alone: a.drainTimeout, limited: true, reserve: reserve, share: 2, pace: pace})
	if drained.happened() {
		return
	}

	wait := cancelWait
	if d := a.consoleDeadline(); d.holds(report.Terminate) {
		wait = min(wait, time.Until(d.at)/3)
	}
	patience, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	if a.interrupted.happened() {
		cut.second.fire()
	}
	cut.first.fire()
	defer time.AfterFunc(wait/2, cut.second.fire).Stop()
	<-drained.Done()

	var all []*pool
	a.update(func() { a.phase, all = report.PhaseTerminating, a.pools })
	for _, p := range all {
		a.settlePool(patience, p)
	}
}
