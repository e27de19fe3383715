package jvm

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// Each scenario runs alone, so that no other work can cover for work that is not seen.
func TestCarelessAppLosesNothing(t *testing.T) {
	t.Parallel()
	for scenario, jdks := range map[string][]int{
		"queue": {8, 25}, "pipeline": {11}, "flusher": {8, 25}, "timerFlusher": {8, 25}, "racingHooks": {17}, "forkJoin": {8, 25},
		"futures": {8, 21, 25}, "virtual": {21, 25}, "virtualFlusher": {21, 25}, "delayed": {17, 25},
		"retries": {17}, "ownWorker": {11}, "jobs": {8, 25}, "hookNeedsJob": {17},
	} {
		if thorough && !strings.HasPrefix(scenario, "virtual") && scenario != "delayed" {
			jdks = []int{8, 11, 17, 21, 25}
		}
		t.Run(scenario, func(t *testing.T) {
			onJDKs(t, func(t *testing.T, jdk int) {
				a := start(t, javatest.Careless(t, jdk, scenario))
				a.drains("go")
				losesNothing(t, a)
				if thorough {
					t.Log("kill:", ledgerOf(start(t, javatest.Careless(t, jdk, scenario)).open("go").kill()))
				}
			}, jdks...)
		})
	}
}

func TestDrainNoneOnlyWatches(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Careless(t, 21, "queue", "virtual", "futures"))
	result := a.stop(event.Incomplete, "TERM", "--drain=none").Ends("", event.Incomplete)
	lost := 0
	for _, loss := range result.Losses {
		lost += loss.Count
	}
	proctest.Equal(t, "the tasks lost", lost, len(ledgerOf(a).lost()))
}

func TestWhatAHookSubmitsIsDoneAndLogged(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := start(t, javatest.Careless(t, jdk, "lastWords"))
		a.stop(event.Stopped, "TERM")
		losesNothing(t, a)
		log, err := os.ReadFile(a.cmd.Dir + "/log")
		proctest.Must(t, err)
		holds(t, string(log), "last words")
	}, 8, 25)
}

func TestLoopsAreNoWork(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		c := start(t, javatest.Careless(t, jdk, "loops")).stop(event.Stopped, "TERM")
		proctest.Equal(t, "the notes", notes(c), "")
	}, 8, 25)
}

func TestWhatMayNeverEndIsStillRunningAndNotLost(t *testing.T) {
	t.Parallel()
	c := start(t, javatest.Careless(t, 17, "waits")).stop(event.Stopped, "TERM")
	holds(t, notes(c), "still running in pool pool-1", "Careless.lambda$waits$", "still running in pool pool-2")
}

func TestPoolThatIsFedForEverEndsTheDrain(t *testing.T) {
	t.Parallel()
	c := start(t, javatest.Careless(t, 17, "fed")).stop(event.Incomplete, "TERM")
	holds(t, notes(c), "pool pool-1 gets new work as fast as it finishes it")
}

func TestFallingBacklogEarnsTime(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Careless(t, 17, "longQueue"))
	c := a.begin("stop", "--drain-timeout=2s").AwaitStdout(`"phase":"draining"`)
	a.open("go")
	ends(t, c, event.Stopped, "TERM")
	losesNothing(t, a)
}

func TestDrainEndsWhenTheUSR2HandlersWorkHas(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := start(t, javatest.Careless(t, jdk, "usr2Thread"))
		a.stop(event.Stopped, "USR2 TERM", "--drain-timeout=1h")
		losesNothing(t, a)
	}, 8, 25)
}

// The drain gets as far as holding the jobs, and then waits for the runs that have begun.
func TestJobsRunAgainWhenTheStopIsCalledOff(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		parallel(t, sig.String(), func(t *testing.T) {
			a := start(t, javatest.Careless(t, 17, "jobs", "stuckJob")).open("go")
			c := a.draining()
			a.settles("")
			c.Signal(t, sig)
			a.accepts(3, "scheduled", "timer")
			a.drains("stuck")
			losesNothing(t, a)
		})
	}
}

// settles waits until the app has accepted no work of a kind for long enough to show that its intake is closed.
func (a *app) settles(kind string) {
	a.t.Helper()
	last, looks := -1, 0
	proctest.Eventually(a.t, "it accepts no more work", func() bool {
		now := strings.Count(a.Output(), "+"+kind)
		looks++
		if now != last {
			last, looks = now, 0
		}
		return looks > 100
	})
}

func TestJVMWithAFullHeapIsLeftUnattached(t *testing.T) {
	t.Parallel()
	for _, collector := range []string{"Serial", "G1"} {
		parallel(t, collector, func(t *testing.T) {
			full := func(options ...string) *app {
				cmd := javatest.Careless(t, 17, "fullHeap")
				cmd.Args = slices.Concat(cmd.Args[:1], options, []string{"-XX:+Use" + collector + "GC", "-Xmx64m"}, cmd.Args[slices.Index(cmd.Args, "-cp"):])
				return start(t, cmd)
			}
			ballast := strings.Fields(full().kill().Output())[1]
			a := full("-Dballast="+ballast, "-XX:+ExitOnOutOfMemoryError")
			holds(t, notes(a.stop(event.Stopped, "TERM")), "cannot attach", "of heap free")
			holds(t, a.Output(), "the hook ran")
		})
	}
}

func TestJVMThatDiesOfTheAttachIsALoss(t *testing.T) {
	t.Parallel()
	cmd := javatest.With(javatest.Careless(t, 17, "dieOnAttach"), "-Djava.security.manager=allow")
	c := start(t, cmd).begin("stop").Exits(event.Incomplete.Exit(event.VerbStop))
	holds(t, c.Ends("", event.Incomplete).Reason, "while softstop attached")
}

func TestWatchShowsAnotherSoftstopsStop(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "drains"))
		watch := e2e.Start(t, e2e.Command(t, "watch", a.pid, "--json")).AwaitStdout(`"plan"`)
		stop := a.draining()
		watch.AwaitStdout(`"queued":18`).AwaitStdout(`"stage":"drain"`)
		a.open("go", "rest")
		ends(t, stop, event.Stopped, "TERM")
		ends(t, watch, event.Stopped, "TERM")
		proctest.Equal(t, "what the watch saw", reported(watch), "hook Plain done, pool pool-1 done")
	}, 8)
}

func TestStuckHookShowsThreeFrames(t *testing.T) {
	t.Parallel()
	c := start(t, javatest.Careless(t, 17, "deepHook")).stop(event.Killed, "TERM KILL", "--term-timeout=2s")
	reason := c.Ends("", event.Killed).Reason
	holds(t, reason, "Gate.await:", " < Careless.step:", " < Careless.job:")
	proctest.Equal(t, "the frames", strings.Count(reason, " < ")+1, 3)
}
