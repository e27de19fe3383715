package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
)

func kinds(result event.Result) (all []event.LossKind) {
	for _, loss := range result.Losses {
		all = append(all, loss.Kind)
	}
	return all
}

func TestAnExitIsJudged(t *testing.T) {
	by := func(sig proc.Signal) proc.Exit { return proc.Exit{Signal: sig, Code: 128 + int(sig)} }
	for _, c := range []struct {
		exit proc.Exit
		ok   []int
		want string
	}{
		{proc.Exit{}, nil, "stopped []"},
		{proc.Exit{Code: 143}, nil, "stopped []"},
		{by(proc.TERM), nil, "stopped []"},
		{proc.Exit{Code: 1}, nil, "incomplete [exit]"},
		{proc.Exit{Code: 130}, nil, "incomplete [exit]"},
		{proc.Exit{Code: 1}, []int{1}, "stopped []"},
		{by(proc.QUIT), nil, "incomplete [crash]"},
		{by(proc.KILL), nil, "incomplete [crash]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			j := &job{}
			_, f := j.add(with(func(b *behaviour) { b.exitsIn, b.exit = time.Second, c.exit }))
			f.policy.OKExit = c.ok
			got := results(j.run(t), 1)[0]
			if fmt.Sprint(got.Outcome, " ", kinds(got)) != c.want || *got.ExitCode != c.exit.Code {
				t.Errorf("%+v gives %+v", c, got)
			}
		})
	}
}

func TestAKillKeepsEarlierLossesAndARespawnKeepsTheKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{}
		j.add(with(func(b *behaviour) {
			b.reports, b.lost = true, []event.Loss{event.RequestsCut(2, 0)}
			b.respawn = func(context.Context) string { return "a loop started it again" }
		}))
		got := results(j.run(t), 1)[0]
		want := "killed (asleep; it cut 2 requests), and then a loop started it again"
		if got.Outcome != event.Respawned || fmt.Sprint(kinds(got)) != "[kill requests]" || got.Reason != want {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAResultSaysThatNothingWasSeen(t *testing.T) {
	for _, reports := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			j := &job{}
			j.add(with(func(b *behaviour) { b.reports, b.exitsIn = reports, 0 }))
			got := results(j.run(t), 1)[0]
			if got.Unseen() == reports || strings.Contains(got.Reason, "could not be seen") == reports {
				t.Errorf("with reports %v: %+v", reports, got)
			}
		})
	}
}

func TestAnAbortDoesNotWaitForAGuard(t *testing.T) {
	for _, verb := range []event.Verb{event.VerbStop, event.VerbKill} {
		synctest.Test(t, func(t *testing.T) {
			j := &job{plan: event.Plan{Verb: verb}}
			spec, f := j.add(stubborn)
			g := guarded(spec, f, time.Hour)
			got := results(j.run(t, at(time.Second/2, event.Abort, 0)), 1)[0]
			if got.Outcome != event.Aborted || got.ElapsedMS != 500 || f.sent != nil || g.released.Load() != 1 {
				t.Errorf("%s: got %+v, having sent %v", verb, got, f.sent)
			}
		})
	}
}

func TestCountdownEndsWhileARespawnIsWatchedFor(t *testing.T) {
	for lasts, counts := range map[time.Duration]bool{time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			j := &job{}
			j.add(with(func(b *behaviour) {
				b.exitsIn = time.Second
				b.respawn = func(context.Context) string {
					time.Sleep(lasts)
					return ""
				}
			}))
			var last event.Countdown
			for _, e := range j.run(t) {
				if stage, ok := e.Body.(event.Countdown); ok {
					last = stage
				}
			}
			if last.Deadline.IsZero() == counts {
				t.Errorf("with a watch of %s, the last stage is %+v", lasts, last)
			}
		})
	}
}
