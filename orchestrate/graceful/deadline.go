package graceful

import (
	"context"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

const (
	// exitMargin is kept back from a console's deadline for the last report and the exit.
	exitMargin = 250 * time.Millisecond
	// askAhead is how long before its time is up that advancing work asks for more.
	askAhead = time.Second
	// minPatience is how long after its last advance that work still counts as advancing.
	minPatience = 3 * time.Second
	// busyTick is how often counts are read during a shutdown while a console is connected.
	busyTick = 15 * time.Millisecond
)

// deadline is the end of the stage that a console last named.
type deadline struct {
	stage report.Stage
	at    time.Time
	from  *client
}

// holds is false for a deadline that has passed, since the kill that it announced has not come.
func (d deadline) holds(stage report.Stage) bool { return d.stage == stage && time.Now().Before(d.at) }

func (a *App) consoleDeadline() deadline {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.deadline
}

// allowance is the time that one wait may take.
type allowance struct {
	// stage is the stage whose deadline counts.
	stage report.Stage
	// limited is false for a wait that only asks for time and never gives up.
	limited bool
	// alone is the limit with no console. A console's deadline replaces it, except that the wait lasts no longer
	// than this if atMost is set, and no shorter if atLeast is.
	alone           time.Duration
	atMost, atLeast bool
	// reserve is kept back from a console's deadline for what follows, up to one part in share of the time left.
	reserve time.Duration
	share   int
	pace    *pace
}

// await waits until done ends or the allowance does. While the work advances, it asks the console for more time.
func (a *App) await(done context.Context, may allowance) {
	own := time.Now().Add(may.alone)
	var (
		guided  bool
		reserve time.Duration
		asked   time.Time
	)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for done.Err() == nil {
		changed := a.changed.next()
		d, now := a.consoleDeadline(), time.Now()
		switch {
		case !guided && d.holds(may.stage):
			// Fixed once: a paused console repeats the same time left, and that must not wear the allowance down.
			guided, reserve = true, min(may.reserve, d.at.Sub(now)/time.Duration(max(may.share, 1)))
		case guided && d.stage != may.stage:
			guided = false
			if !may.atMost && !may.atLeast {
				own = now.Add(may.alone)
			}
		}
		limit, sleep := own, time.Hour
		if guided {
			limit, sleep = d.at.Add(-reserve), busyTick
			if want := may.pace.wanted(now); limit.Sub(now) < askAhead && want.After(limit) && want.After(asked) {
				asked = want
				d.from.askUntil(want.Add(reserve))
			}
			if may.atMost && own.Before(limit) || may.atLeast && own.After(limit) {
				limit = own
			}
		}
		if may.limited {
			if !now.Before(limit) {
				return
			}
			sleep = min(sleep, limit.Sub(now))
		}
		timer.Reset(sleep)
		select {
		case <-done.Done():
		case <-changed:
		case <-timer.C:
		}
	}
}

// pace follows how often some work advances.
type pace struct {
	// advanced reports whether the work has advanced since the last call.
	advanced   func() bool
	last       time.Time
	longestGap time.Duration
}

// wanted is the time by which the work, if it is alive, will have advanced again. It is zero before any advance.
func (p *pace) wanted(now time.Time) time.Time {
	advanced := p.advanced()
	if p.last.IsZero() {
		p.last = now
	}
	if advanced {
		p.last, p.longestGap = now, max(p.longestGap, now.Sub(p.last), minPatience/2)
	}
	if p.longestGap == 0 {
		return time.Time{}
	}
	return p.last.Add(2 * p.longestGap)
}

// drainAdvance returns the measure of a drain's advance. A pool that is still open can complete tasks for ever, so
// it counts only when its backlog is lower than before.
func (a *App) drainAdvance() func() bool {
	type mark struct{ completed, lowest int64 }
	marks := map[string]mark{}
	furthest := map[string]int64{}
	return func() (advanced bool) {
		now := a.snapshot()
		for _, h := range now.hooks {
			if h.Done > furthest[h.Name] {
				advanced, furthest[h.Name] = true, h.Done
			}
		}
		for _, p := range now.pools {
			backlog := p.Active + p.Queued
			was, known := marks[p.Name]
			if !known {
				was = mark{p.Completed, backlog}
			}
			completedMore := p.State != report.Open && p.Completed > was.completed
			advanced = advanced || backlog < was.lowest || completedMore
			marks[p.Name] = mark{p.Completed, min(was.lowest, backlog)}
		}
		return advanced
	}
}
