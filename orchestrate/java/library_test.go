package java_test

import (
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

const (
	drainOutput = "ready|deregister ready=false|task|task|task|task|task|task"
	stopOutput  = drainOutput + "|db|jvm hook"
)

var heldWorkers = report.Pool{Name: "workers", State: report.Draining, Active: 2, Queued: 4}

// stopUnderLoad returns the orders that were accepted, and then went unanswered or unstored.
func stopUnderLoad(t *testing.T, jdk int, shutdown string) (lost []string) {
	port := proctest.Port(t)
	a := start(t, javatest.Orders(t, jdk, port, shutdown))
	var (
		clients  sync.WaitGroup
		next     atomic.Int64
		answered sync.Map
	)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for range 8 {
		clients.Go(func() {
			for {
				order := fmt.Sprint(next.Add(1))
				response, err := client.Post(fmt.Sprintf("http://127.0.0.1:%d/%s", port, order), "", nil)
				if err != nil {
					return
				}
				response.Body.Close()
				answered.Store(order, true)
			}
		})
	}
	proctest.Eventually(t, "the load has built up", func() bool { return next.Load() > 40 })
	a.term()
	lines := strings.Split(a.exits(143), "|")
	clients.Wait()
	for _, line := range lines {
		if order, ok := strings.CutPrefix(line, "accepted "); ok {
			if _, ok := answered.Load(order); !ok || !slices.Contains(lines, "stored "+order) {
				lost = append(lost, order)
			}
		}
	}
	return lost
}

func TestNothingIsLostUnderLoad(t *testing.T) {
	jdks := make([]int, 20)
	for i := range jdks {
		jdks[i] = mainJDKs[i%len(mainJDKs)]
	}
	onJDKs(t, jdks, func(t *testing.T, jdk int) {
		if lost := stopUnderLoad(t, jdk, "ordered"); len(lost) > 0 {
			t.Errorf("lost the orders %v", lost)
		}
	})
}

func TestUnorderedHooksLoseWork(t *testing.T) {
	t.Parallel()
	for range 5 {
		if len(stopUnderLoad(t, 17, "plain")) > 0 {
			return
		}
	}
	t.Error("plain hooks lost nothing, so this load proves nothing")
}

func TestDrainThenStop(t *testing.T) {
	onJDKs(t, everyJDK, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "pool"))
		c := a.connect(jdk)
		s := c.now()
		proctest.Equal(t, "the hello", fmt.Sprint(s.hello.Version, s.hello.Name, s.hello.Can, s.hello.Agent), fmt.Sprint(1, "orders", []string{"drain", "stacks"}, jdk < 17))
		opening := slices.IndexFunc(s.messages, func(m report.Message) bool { return m.Type == report.TypePhase })
		contains(t, fmt.Sprint(s.messages[:opening]), "workers", "deregister", "db")

		c.stage(report.Terminate, 0)
		c.stacks()
		proctest.Equal(t, "the phase after a terminate message alone", c.now().phase(), report.PhaseRunning)

		// The drain's time is up at once, and it must neither cancel nor claim to be done.
		c.stage(report.Drain, 0)
		proctest.Equal(t, "the phase with work left", c.untilPool(heldWorkers).phase(), report.PhaseDraining)
		a.open("go")
		s = c.until("it is drained", func(s state) bool { return s.phase() == report.PhaseDrained })
		proctest.Equal(t, "the pool", s.pools["workers"], report.Pool{Name: "workers", State: report.Done, Completed: 6})
		proctest.Equal(t, "the stop hook", s.hooks["db"].State, report.Pending)
		contains(t, c.stacks(), `"softstop-lifecycle"`, `"softstop-report"`)

		a.term()
		proctest.Equal(t, "the output", a.exits(143), stopOutput)
		s = c.end()
		proctest.Equal(t, "the phases", fmt.Sprint(s.phases), "[running draining drained terminating done]")
		proctest.Equal(t, "the losses", s.losses(), "")
		proctest.Equal(t, "the pools", names(s.pools), "workers")
	})
}

func TestFaultsAreNamedAndLaterHooksStillRun(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "faulty"))
		c := a.connect(jdk)
		c.stacks()
		c.stage(report.Terminate, 3000)
		a.term()
		contains(t, a.exits(143), "pool deaf is stuck", "hook throws failed", "hook hangs timed out", "|last|jvm hook")
		s := c.end()
		proctest.Equal(t, "the losses", s.losses(), "deaf dropped 1, hangs timeout, throws failed")
		proctest.Equal(t, "the pool's state", s.pools["deaf"].State, report.Stuck)
		contains(t, s.pools["deaf"].Detail, "Gate.await")
		proctest.Equal(t, "the failure", s.hooks["throws"].Detail, `java.lang.IllegalStateException: disk "full" é`)
		if h := s.hooks["hangs"]; !strings.HasPrefix(h.Detail, "Gate.work:") || h.Done != 40 || h.Total != 100 || h.MS == 0 {
			t.Errorf("the hook that hangs is %+v", h)
		}
	})
}

func TestStopHookGivesWayBeforeTheKill(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Library(t, 17, "patient"))
	c := a.connect(17)
	a.term()
	c.until("it asks for time for the hook's progress", func(s state) bool { return len(s.ofType(report.TypeExtend)) > 0 })
	c.stage(report.Terminate, 2000)
	contains(t, a.exits(143), "hook hangs timed out", "|last|jvm hook")
}

func TestAConsolesDeadlineReplacesTheDefaultHookTimeout(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Library(t, 17, "unhurried"))
	c := a.connect(17)
	c.stage(report.Drain, 8000)
	c.until("it is drained", func(s state) bool { return s.phase() == report.PhaseDrained })
	c.stage(report.Terminate, 60_000)
	a.term()
	proctest.Equal(t, "the output", a.exits(143), "ready|jvm hook")
	proctest.Equal(t, "the losses", c.end().losses(), "")
}

func TestEveryTriggerAtOnceRunsEachHookOnce(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		cmd := javatest.Library(t, jdk, "stops")
		cmd.Env = append(os.Environ(), "_JAVA_SR_SIGNUM=39")
		a := start(t, cmd)
		c := a.connect(jdk)
		var triggers sync.WaitGroup
		for _, sig := range append(slices.Repeat([]syscall.Signal{syscall.SIGTERM}, 10), syscall.SIGUSR2) {
			triggers.Go(func() { _ = cmd.Process.Signal(sig) })
		}
		c.stage(report.Drain, 10_000)
		a.open("stop")
		triggers.Wait()
		c.untilPool(heldWorkers)
		a.open("go")
		proctest.Equal(t, "the output", strings.Replace(a.exits(143), "|clean=true", "", 1), stopOutput)
		proctest.Equal(t, "the losses", c.end().losses(), "")
	})
}

func TestTriggers(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, scenario string
		jdks           []int
		signal         syscall.Signal
		code           int
		output         string
	}{
		{"INT", "pool", []int{17}, syscall.SIGINT, 130, stopOutput},
		{"HUP", "pool", []int{8}, syscall.SIGHUP, 129, stopOutput},
		{"stop", "stops", mainJDKs, 0, 0, drainOutput + "|db|clean=true|jvm hook"},
		{"stop from a task", "taskStops", mainJDKs, 0, 0, stopOutput},
		{"exit", "exits", mainJDKs, 0, 3, drainOutput + "|db"},
		{"last thread", "ends", mainJDKs, 0, 0, drainOutput + "|db"},
		{"exit from a task", "taskExits", mainJDKs, 0, 3, drainOutput + "|db"},
		{"exit from a fork", "forkExits", mainJDKs, 0, 3, drainOutput + "|db"},
		{"exit from a virtual thread", "virtualExits", []int{25}, 0, 3, drainOutput + "|db"},
		{"exit from the only thread", "onlyTaskExits", mainJDKs, 0, 3, "ready|deregister ready=false|softstop: pool workers dropped 6 tasks|db"},
	} {
		t.Run(test.name, func(t *testing.T) {
			onJDKs(t, test.jdks, func(t *testing.T, jdk int) {
				if test.signal != 0 && signal.Ignored(test.signal) {
					t.Skip("the JVM would inherit this signal as ignored")
				}
				a := start(t, javatest.Library(t, jdk, test.scenario))
				if a.open("stop"); test.signal != 0 {
					a.Signal(t, test.signal)
				}
				a.Await(t, "deregister")
				a.open("go")
				output := a.exits(test.code)
				if !strings.Contains(test.output, "jvm hook") {
					// Here the JVM starts its other hooks at once.
					output = strings.Replace(output, "|jvm hook", "", 1)
				}
				proctest.Equal(t, "the output", output, test.output)
			})
		})
	}
}

func TestOrder(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		contains(t, launch(t, javatest.Library(t, jdk, "ordered")).exits(0), "1|2|3 task from a request|4|5|6|7|softstop: hook 8 timed out", "clean=false")
	})
}

func TestEveryKindOfExecutor(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		output := launch(t, javatest.Library(t, jdk, "kinds")).exits(0)
		proctest.Equal(t, "the output", strings.Replace(output, "timer|", "", 1), "task|task|task|clean=true|jvm hook")
		contains(t, output, "timer|")
	})
}

func TestMistakesAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	output := launch(t, javatest.Library(t, 17, "mistakes")).exits(0)
	contains(t, output,
		`hook "a" cannot come after "b": that is a cycle`,
		`hook "a" cannot come after "a": that is a cycle`,
		`hook "a" cannot come after "nobody": no hook has that name`,
		`the name "a" is used twice`,
		`hook "a" cannot come after "late": that hook is in a later phase`,
		`hook "early" cannot come after "a": that hook runs in a later part`,
		"timeout is negative", "a name is empty", "is not a Spring application context", "already installed",
		`ran a|ran b|ran late|clean=true|"c" is too late`)
}

func TestPauseKeepsPoolsOpenAndYieldsToTheDeadline(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Library(t, 17, "paused"))
	c := a.connect(17)
	a.term()
	a.Await(t, "deregister ready=false")
	a.open("go")
	c.untilPool(report.Pool{Name: "workers", State: report.Open, Completed: 1})
	c.stage(report.Terminate, 2000)
	proctest.Equal(t, "the output", a.exits(143), "ready|deregister ready=false|taken in the pause|db|jvm hook")
	proctest.Equal(t, "the losses", c.end().losses(), "")
}

func TestCancelsWithNoConsoleAtTheDrainTimeout(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Library(t, 17, "impatient"))
	a.term()
	contains(t, a.exits(143), "interrupted at go", "pool workers dropped 6 tasks", "|db|jvm hook")
}

func TestInterruptCancelsAtOnceAndIsKept(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Library(t, 17, "interrupted"))
	c := a.connect(17)
	// Only the interrupt can end a drain that has this long.
	c.stage(report.Drain, time.Hour.Milliseconds())
	c.untilPool(heldWorkers)
	a.open("stop")
	contains(t, a.exits(0), "|db|clean=false interrupted=true")
	proctest.Equal(t, "the losses", c.end().losses(), "workers dropped 6")
}

func TestAsksForTimeWhileTasksComplete(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "slow"))
		c := a.connect(jdk)
		c.stage(report.Drain, 100)
		c.until("the queue shows", func(s state) bool { return s.pools["workers"].Queued == 39 && s.phase() == report.PhaseDraining })
		proctest.Equal(t, "the requests for time before any progress", len(c.now().ofType(report.TypeExtend)), 0)
		a.open("go")
		// Unless it is extended, this stage cancels after 3 s of the 4 s of work.
		c.stage(report.Terminate, 6000)
		a.term()
		granted := 0
		s := c.until("the stream ends", func(s state) bool {
			if asked := s.ofType(report.TypeExtend); len(asked) > granted {
				granted = len(asked)
				c.stage(report.Terminate, max(6000, asked[granted-1].MS))
			}
			return s.ended
		})
		proctest.Equal(t, "the losses", s.losses(), "")
		proctest.Equal(t, "the completed tasks", s.pools["workers"].Completed, 40)
	})
}

func TestUSR2DrainsOnlyWhenHotSpotHasLeftIt(t *testing.T) {
	t.Parallel()
	for _, moved := range []string{"39", "", "12", "99"} {
		t.Run("_JAVA_SR_SIGNUM="+moved, func(t *testing.T) {
			t.Parallel()
			cmd := javatest.Library(t, 17, "idle")
			if moved == "39" || moved == "" {
				cmd = javatest.With(javatest.Library(t, 17, "recorded"), "-XX:StartFlightRecording=settings=profile")
			}
			cmd.Env = append(os.Environ(), "_JAVA_SR_SIGNUM="+moved)
			a := start(t, cmd)
			if slices.Contains(cmd.Args, "recorded") {
				a.Await(t, "still ready=true")
			}
			c := a.attach()
			proctest.Equal(t, "whether it handles USR2", slices.Equal(c.now().hello.Handles, []string{"USR2"}), moved == "39")
			if moved == "39" {
				a.Signal(t, syscall.SIGUSR2)
				c.until("it is drained", func(s state) bool { return s.phase() == report.PhaseDrained })
			}
		})
	}
}

func TestXrsIsSaidOnceAndStopStillWorks(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.With(javatest.Library(t, 17, "stops"), "-Xrs"))
	a.open("stop", "go")
	output := a.exits(0)
	proctest.Equal(t, "the warnings", strings.Count(output, "cannot handle signals"), 1)
	contains(t, output, "db|clean=true")
}

func TestSpringClosesAfterTheDrain(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Spring(t, jdk, "library"))
		c := a.attach()
		proctest.Equal(t, "the hooks", names(c.now().hooks), "spring")
		// After System.exit, Spring's own hook would run at once.
		a.open("event", "lifecycle", "stop")
		c.untilPool(report.Pool{Name: "workers", State: report.Draining, Active: 1})
		a.open("go")
		c.until("the beans that it has destroyed earn time", func(s state) bool {
			return s.hooks["spring"].Done == 2 && s.hooks["spring"].Total == 4 && len(s.ofType(report.TypeExtend)) > 0
		})
		a.open("beans")
		contains(t, a.exits(0), "task saw active=true", "closing on softstop-hook-spring")
		proctest.Equal(t, "the losses", c.end().losses(), "")
	})
}

func TestTheManualsProgram(t *testing.T) {
	page, err := os.ReadFile("../../docs/java.md")
	proctest.Must(t, err)
	program := regexp.MustCompile("(?s)```java\n(import .*?)```").FindSubmatch(page)
	if program == nil {
		t.Fatal("docs/java.md has no whole program")
	}
	src := proctest.Dir(t)
	proctest.Must(t, os.WriteFile(filepath.Join(src, "Orders.java"), program[1], 0o644))
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		port := proctest.Port(t)
		a := launch(t, javatest.Java(t, jdk, []string{javatest.Compile(t, src), javatest.Jar(t)}, "Orders", fmt.Sprint(port)))
		a.Await(t, "listening")
		proctest.Equal(t, "the readiness", get(port, "ready"), http.StatusOK)
		proctest.Equal(t, "the order's status", get(port, "order"), http.StatusAccepted)
		a.term()
		proctest.Eventually(t, "it is not ready", func() bool { return get(port, "ready") != http.StatusOK })
		contains(t, a.exits(143), "leaving the load balancer", "ledger closed")
		ledger, err := os.ReadFile(filepath.Join(a.cmd.Dir, "ledger.txt"))
		proctest.Must(t, err)
		proctest.Equal(t, "the ledger", string(ledger), "order\n")
	})
}

// get returns the status of a request, or 0 if it was not answered.
func get(port int, path string) int {
	client := http.Client{Timeout: 2 * proctest.Patience}
	response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/%s", port, path))
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}
