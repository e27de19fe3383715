package graceful

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// terminate does what softstop does in its terminate stage, and fails the test if the kill would come first.
func (r *rig) terminate(c *console, left time.Duration) {
	r.t.Helper()
	c.enter(report.Terminate, left)
	r.Stop()
	<-c.closed
	if late := time.Since(c.deadline); late >= 0 {
		r.t.Errorf("the app ended %v after the kill", late)
	}
}

func TestAPoolThatStillCompletesTasksAsksForTime(t *testing.T) {
	for _, each := range []time.Duration{100 * time.Millisecond, 3500 * time.Millisecond} {
		tasks := int64(time.Minute / each)
		for _, stage := range []report.Stage{report.Drain, report.Terminate} {
			virtual(t, func(t *testing.T, r *rig) {
				r.fill(r.Pool("workers", 1), int(tasks), each)
				r.OnStop("db", r.takes("db", 2*time.Second))
				c := r.connect(5 * time.Minute)
				if stage == report.Drain {
					c.enter(stage, 10*time.Second)
					time.Sleep(time.Minute + time.Second)
					if at := c.drainedAt(); at.IsZero() || at.After(c.deadline) {
						t.Errorf("drained at %v, with the deadline at %v", at, c.deadline)
					}
				}
				r.terminate(c, 10*time.Second)
				c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: tasks})
				c.wantHook(t, "db", report.Done)
			})
		}
	}
}

func TestTimeThatIsNotGrantedIsNotTaken(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.fill(r.Pool("workers", 1), 100, 900*time.Millisecond)
		r.OnStop("db", r.takes("db", 4*time.Second))
		c := r.connect(0)
		r.terminate(c, 10*time.Second)
		if c.last(report.TypeExtend, "").MS == 0 {
			t.Error("it did not ask")
		}
		c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: 5, Dropped: 95})
		c.wantHook(t, "db", report.Done)
	})
}

func TestWorkThatDoesNotAdvanceAsksForNothing(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.fill(r.Pool("hung", 1), 1, time.Hour)
		busy := r.Tracker("busy", After("hung"))
		go func() {
			for ; busy.Begin(); time.Sleep(100 * time.Millisecond) {
				busy.End()
			}
		}()
		c := r.connect(time.Hour)
		r.terminate(c, 10*time.Second)
		if m := c.last(report.TypeExtend, ""); m.MS != 0 {
			t.Errorf("it sent %+v", m)
		}
	})
}

func TestAHookThatReportsProgressAsksForTime(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		flush := func(ctx context.Context) error {
			for done := 1; done <= 30 && sleep(ctx, time.Second) == nil; done++ {
				Progress(ctx, done, 30)
			}
			return ctx.Err()
		}
		r.OnDrain("handover", flush)
		r.OnStop("outbox", flush)
		r.OnStop("db", nop, After("outbox"))
		c := r.connect(5 * time.Minute)
		c.enter(report.Drain, 10*time.Second)
		time.Sleep(31 * time.Second)
		r.terminate(c, 10*time.Second)
		for _, name := range []string{"handover", "outbox"} {
			if m := c.wantHook(t, name, report.Done); m.Done != 30 || m.Total != 30 || m.MS != 30000 {
				t.Errorf("got %+v", m)
			}
		}
	})
}

func TestAConsoleReplacesTheDefaultTimeoutButNotAChosenOne(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.OnStop("default", r.takes("default", 30*time.Second))
		r.OnStop("chosen", r.takes("chosen", 30*time.Second), Timeout(7*time.Second))
		c := r.connect(0)
		r.terminate(c, time.Minute)
		c.wantHook(t, "default", report.Done)
		if m := c.wantHook(t, "chosen", report.Timeout); m.MS != 7000 {
			t.Errorf("got %+v", m)
		}
	})
}

func TestNothingIsCancelledWhileTheOperatorHasPaused(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.fill(r.Pool("workers", 1), 1, time.Minute)
		r.OnStop("outbox", r.takes("outbox", time.Minute))
		r.OnStop("db", nop, After("outbox"))
		c := r.connect(0)
		c.enter(report.Terminate, 10*time.Second)
		r.Stop()
		for !r.done.happened() {
			time.Sleep(time.Second)
			c.enter(report.Terminate, 9*time.Second)
		}
		r.finish()
	})
}

func TestADeadlineWithNoKillBehindItIsForgotten(t *testing.T) {
	for name, forget := range map[string]func(*console){
		"passed":       func(*console) { time.Sleep(time.Minute) },
		"console left": func(c *console) { c.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r *rig) {
				p := r.Pool("workers", 1)
				c := r.connect(0)
				c.enter(report.Terminate, time.Second)
				forget(c)
				synctest.Wait()
				if !r.Ready() {
					t.Error("a terminate message started the drain")
				}
				r.fill(p, 1, 15*time.Second)
				r.finish()
			})
		})
	}
}

// For any mix of quick, slow and hanging work, every hook runs once and in order, the app ends before the kill, and
// each task is counted once.
func TestAnyAppEndsInOrderAndInTime(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			virtual(t, func(t *testing.T, r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				length := func() time.Duration {
					return []time.Duration{0, 130 * time.Millisecond, 1700 * time.Millisecond, time.Hour}[random.IntN(4)]
				}
				tasks := random.Int64N(20)
				p, each := r.Pool("workers", 1+random.IntN(3)), length()
				for range tasks {
					_ = p.Submit(t.Context(), func(context.Context) { time.Sleep(each) })
				}
				var runs atomic.Int64
				hooks := 1 + random.IntN(4)
				for i := range hooks {
					add, d, earlier := r.OnStop, length(), []string{}
					if i == 0 && random.IntN(2) == 0 {
						add = r.OnDrain
					}
					if i > 0 && random.IntN(2) == 0 {
						earlier = append(earlier, fmt.Sprint(random.IntN(i)))
					}
					add(fmt.Sprint(i), func(ctx context.Context) error {
						runs.Add(1)
						for _, h := range r.snapshot().hooks {
							if len(earlier) > 0 && h.Name == earlier[0] && (h.State == report.Pending || h.State == report.Running) {
								t.Errorf("hook %d ran before %+v had ended", i, h)
							}
						}
						return sleep(ctx, d)
					}, After(earlier...))
				}
				c := r.connect(time.Duration(random.IntN(20)) * time.Second)
				r.terminate(c, time.Duration(1+random.IntN(15))*time.Second)
				got := c.last(report.TypePool, "workers")
				if got.Completed+got.Dropped != tasks || got.Queued != 0 || (got.Active > 0) != (got.State == report.Stuck) && each == time.Hour {
					t.Errorf("%d tasks ended as %+v", tasks, got)
				}
				if runs.Load() != int64(hooks) || c.phase() != report.PhaseDone {
					t.Errorf("%d of %d hooks ran, and the phase is %s", runs.Load(), hooks, c.phase())
				}
			})
		})
	}
}
