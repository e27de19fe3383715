package graceful

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

// rig is an app with no signals and no socket file.
type rig struct {
	*App
	t     *testing.T
	start time.Time

	logMu sync.Mutex
	ran   []string
}

func newRig(t *testing.T, options ...Option) *rig {
	r := &rig{App: newApp("test", append(options, Logger(slog.New(slog.DiscardHandler)))...), t: t, start: time.Now()}
	go r.run()
	return r
}

// virtual runs a test in virtual time.
func virtual(t *testing.T, test func(*testing.T, *rig), options ...Option) {
	synctest.Test(t, func(t *testing.T) {
		test(t, newRig(t, options...))
		// Work that ignores its context must be gone before the bubble ends.
		time.Sleep(100 * time.Hour)
	})
}

// connect attaches a console and lets main reach Wait.
func (r *rig) connect(grant time.Duration) *console {
	ours, theirs := net.Pipe()
	go serve(r.App, theirs, r.done)
	go func() { _ = r.Wait() }()
	return newConsole(ours, grant)
}

// takes is a hook that notes when it starts.
func (r *rig) takes(name string, d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		r.logMu.Lock()
		r.ran = append(r.ran, fmt.Sprint(name, "@", time.Since(r.start)))
		r.logMu.Unlock()
		return sleep(ctx, d)
	}
}

func (r *rig) wantRan(want ...string) {
	r.t.Helper()
	r.logMu.Lock()
	defer r.logMu.Unlock()
	slices.Sort(want)
	if slices.Sort(r.ran); !slices.Equal(r.ran, want) {
		r.t.Errorf("ran %v, want %v", r.ran, want)
	}
}

// finish stops the app, and checks that the error has each of the parts, or that there is none.
func (r *rig) finish(parts ...string) {
	r.t.Helper()
	r.Stop()
	err := r.Wait()
	if len(parts) == 0 && err != nil {
		r.t.Errorf("unexpected error: %v", err)
	}
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.t.Errorf("the error is %v, want one with %q", err, part)
		}
	}
}

func (r *rig) fill(p *Pool, tasks int, each time.Duration) {
	r.t.Helper()
	for range tasks {
		if err := p.Submit(context.Background(), func(ctx context.Context) { _ = sleep(ctx, each) }); err != nil {
			r.t.Fatal(err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func nop(context.Context) error { return nil }

func TestOrderOfTheWholeLifecycle(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.OnStop("logs", r.takes("logs", 0), Phase(1))
		r.OnStop("db", r.takes("db", time.Second), After("outbox", "leave"))
		r.OnStop("outbox", r.takes("outbox", time.Second))
		r.OnStop("cache", r.takes("cache", 3*time.Second))
		r.OnStop("metrics", r.takes("metrics", time.Second), Phase(-1))
		r.OnDrain("leave", r.takes("leave", time.Second))
		r.fill(r.Pool("workers", 1), 5, time.Second)
		r.finish()
		r.wantRan("leave@0s", "metrics@5s", "outbox@6s", "cache@6s", "db@7s", "logs@9s")
	})
}

func TestReadinessFallsAtOnceAndPoolsStayOpenThroughThePause(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		health := func() int {
			w := httptest.NewRecorder()
			r.ReadyHandler().ServeHTTP(w, nil)
			return w.Code
		}
		jobs := r.Tracker("jobs")
		r.OnDrain("leave", r.takes("leave", time.Second))
		r.connect(0)
		if health() != http.StatusOK {
			t.Error("not ready at the start")
		}
		r.Drain()
		<-r.Draining()
		if health() != http.StatusServiceUnavailable {
			t.Error("ready in the drain")
		}
		time.Sleep(3999 * time.Millisecond)
		if !jobs.Begin() {
			t.Fatal("refused work in the pause")
		}
		jobs.End()
		time.Sleep(2 * time.Millisecond)
		if jobs.Begin() {
			t.Error("took work after the pause")
		}
		r.finish()
	}, Pause(3*time.Second))
}

func TestADrainAloneCancelsNothingAndSaysDrainedAtOnce(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		const long = time.Minute + time.Millisecond
		r.fill(r.Pool("workers", 1), 1, long)
		r.OnStop("db", nop)
		c := r.connect(0)
		c.enter(report.Drain, time.Second)
		time.Sleep(2 * time.Minute)
		if at := c.drainedAt().Sub(r.start); at != long {
			t.Errorf("drained at %v, want %v", at, long)
		}
		c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: 1})
		c.wantHook(t, "db", report.Pending)
		r.finish()
	})
}

func TestFaultyRegistrationsFailBeforeAnythingRuns(t *testing.T) {
	for want, register := range map[string]func(*rig){
		`hook "a" is registered twice`:       func(r *rig) { r.OnDrain("a", nop); r.OnStop("a", nop) },
		`pool "a" is registered twice`:       func(r *rig) { r.Tracker("a"); r.Tracker("a") },
		`after "b", which is not registered`: func(r *rig) { r.OnStop("a", nop, After("b")) },
		"(a after a)":                        func(r *rig) { r.OnStop("a", nop, After("a")) },
		"(a after b after a)":                func(r *rig) { r.OnStop("a", nop, After("b")); r.OnStop("b", nop, After("a")) },
		"(c after d after c)":                func(r *rig) { r.OnStop("c", nop, After("d")); r.OnStop("d", nop, Phase(1)) },
		"(e after f after e)":                func(r *rig) { r.OnDrain("e", nop, After("f")); r.OnStop("f", nop) },
		"needs a name":                       func(r *rig) { r.OnStop("", nop) },
		"has no function":                    func(r *rig) { r.OnStop("a", nil) },
		"needs a positive timeout":           func(r *rig) { r.OnStop("a", nop, Timeout(0)) },
		"needs at least one worker":          func(r *rig) { r.Pool("a", 0) },
	} {
		t.Run(want, func(t *testing.T) {
			virtual(t, func(t *testing.T, r *rig) {
				r.OnDrain("sound", r.takes("sound", 0))
				register(r)
				if err := r.Wait(); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v", err)
				}
				r.finish(want)
				r.wantRan()
			})
		})
	}
	virtual(t, func(t *testing.T, r *rig) { r.finish("must not be negative") }, Pause(-1))
}

func TestAStopDuringStartUpCoversWhatIsRegisteredLater(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		early := r.Tracker("early")
		r.Stop()
		time.Sleep(time.Second)
		if early.Begin() {
			t.Error("the drain waited for Wait")
		}
		r.fill(r.Pool("late", 1), 2, time.Second)
		r.OnStop("db", r.takes("db", 0))
		r.finish()
		r.wantRan("db@3s")
		if err := r.Pool("too late", 1).Submit(t.Context(), func(context.Context) {}); !errors.Is(err, ErrDraining) {
			t.Errorf("a pool that nothing will drain answered %v", err)
		}
	})
}

func TestNoHookBlocksTheRest(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.OnStop("fails", func(context.Context) error { return fs.ErrClosed })
		r.OnStop("panics", func(context.Context) error { panic("boom") })
		r.OnStop("exits", func(context.Context) error { runtime.Goexit(); return nil })
		r.OnStop("hangs", func(context.Context) error { time.Sleep(time.Hour); return nil })
		r.OnStop("slow", r.takes("slow", time.Hour), Timeout(time.Second), Phase(1))
		r.OnStop("last", r.takes("last", 0), Phase(2))
		r.finish(`"panics": panic: boom`, `"exits": its goroutine exited`, `"hangs": gave up after 5s`, `"slow": gave up after 1s`)
		r.wantRan("slow@5.05s", "last@6.05s")
		if err := r.Wait(); !errors.Is(err, fs.ErrClosed) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the causes are lost from %v", err)
		}
	})
	virtual(t, func(t *testing.T, r *rig) {
		r.OnStop("nil error", func(context.Context) error { return (*fs.PathError)(nil) })
		r.finish(`hook "nil error": <nil>`)
	})
}

func TestWithNoConsoleTheDrainHasTwentySecondsFromTheStop(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.fill(r.Pool("workers", 1), 10, 7*time.Second)
		r.OnStop("db", r.takes("db", 0))
		r.Drain()
		time.Sleep(10 * time.Second)
		r.finish(`pool "workers": 6 dropped`)
		r.wantRan("db@30s")
	})
}

func TestInterruptingTheWaiterCancelsAtOnce(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.fill(r.Pool("workers", 1), 3, time.Hour)
		r.OnStop("db", r.takes("db", 0))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := r.Shutdown(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("the interrupt is lost from %v", err)
		}
		r.finish("3 dropped")
		r.wantRan("db@1s")
	})
}

func TestWhatWaitsBehindHungWorkGetsAShortTurn(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		r.OnDrain("hangs", r.takes("hangs", time.Hour), Timeout(time.Hour))
		r.OnDrain("leave", r.takes("leave", 0), After("hangs"))
		r.fill(r.Pool("workers", 1), 1, 20500*time.Millisecond)
		c := r.connect(0)
		r.finish(`"hangs"`)
		<-c.closed
		c.wantHook(t, "leave", report.Done)
		c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: 1})
		if !c.drainedAt().IsZero() {
			t.Error("a drain that was cut said drained")
		}
	})
}

func TestAPoolAfterAnotherTakesItsWork(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		mail, jobs := r.Pool("mail", 1, After("jobs")), r.Tracker("jobs")
		jobs.Begin()
		time.AfterFunc(time.Second, func() { r.fill(mail, 1, time.Second); jobs.End() })
		r.OnStop("db", r.takes("db", 0))
		r.finish()
		r.wantRan("db@2s")
	})
}

func TestSubmitWaitsForRoomUntilItsContextEndsOrThePoolDrains(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		p := r.Pool("workers", 1, Queue(1))
		r.fill(p, 2, 5*time.Second)
		never := func(context.Context) { t.Error("a refused task ran") }
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := p.Submit(ctx, never); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		time.AfterFunc(time.Second, r.Drain)
		if err := p.Submit(t.Context(), never); !errors.Is(err, ErrDraining) || time.Since(r.start) != 2*time.Second {
			t.Errorf("got %v after %v", err, time.Since(r.start))
		}
		r.finish()
	})
}

func TestATaskMayPanicOrStopTheApp(t *testing.T) {
	virtual(t, func(t *testing.T, r *rig) {
		p := r.Pool("workers", 1)
		for _, task := range []func(context.Context){
			func(context.Context) { panic("long before the stop") },
			func(context.Context) { time.Sleep(time.Second); r.Stop() },
			func(context.Context) { time.Sleep(time.Second); panic("in the drain") },
			func(context.Context) {},
		} {
			_ = p.Submit(t.Context(), task)
		}
		c := r.connect(0)
		<-c.closed
		c.wantPool(t, report.Pool{Name: "workers", State: report.Done, Completed: 3, Dropped: 1})
	})
}
