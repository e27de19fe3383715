package java_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/jvm"
	"softstop.example/softstop/proc/proctest"
)

func TestAgentShowsAQueueFalling(t *testing.T) {
	onJDKs(t, everyJDK, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "drains"))
		c := a.attach()
		s := c.now()
		proctest.Equal(t, "the hello", fmt.Sprint(s.hello.Can, s.hello.Agent, s.hello.Handles), "[stacks quiesce] true []")
		proctest.Equal(t, "the pool", s.pools["pool-1"], report.Pool{Name: "pool-1", State: report.Open, Active: 2, Queued: 18})
		proctest.Equal(t, "the hook", s.hooks["Plain"], report.Hook{Name: "Plain", State: report.Pending})

		a.term()
		c.untilPool(report.Pool{Name: "pool-1", State: report.Draining, Active: 2, Queued: 18})
		s = c.untilHook("Plain", "Plain.finish:")
		proctest.Equal(t, "the requests for time before any progress", len(s.ofType(report.TypeExtend)), 0)
		a.open("go")
		c.until("it asks for time", func(s state) bool { return len(s.ofType(report.TypeExtend)) > 0 })
		a.open("rest")
		proctest.Equal(t, "the output", a.exits(143), "ready")
		s = c.end()
		if !slices.ContainsFunc(s.messages, func(m report.Message) bool { return 0 < m.Queued && m.Queued < 18 }) {
			t.Error("the queue was never seen to fall")
		}
		proctest.Equal(t, "the pool", s.pools["pool-1"], report.Pool{Name: "pool-1", State: report.Done, Completed: 20})
		proctest.Equal(t, "the phases", fmt.Sprint(s.phases), "[running terminating done]")
		proctest.Equal(t, "the losses", s.losses(), "")
		if s.hooks["Plain"].MS < 400 {
			t.Errorf("the hook is said to have taken %d ms for 500 ms of work", s.hooks["Plain"].MS)
		}
	})
}

func TestAgentTellsLostWorkFromNone(t *testing.T) {
	t.Parallel()
	for scenario, losses := range map[string]string{
		"idles":    "",
		"cancels":  "pool-1 dropped 5",
		"givesUp":  "pool-1 dropped 2",
		"abandons": "pool-1 dropped 5",
		"forks":    "ForkJoinPool-1 dropped 1",
	} {
		t.Run(scenario, func(t *testing.T) {
			onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
				a := start(t, javatest.Plain(t, jdk, scenario))
				c := a.attach()
				if scenario == "idles" {
					proctest.Equal(t, "the hooks", names(c.now().hooks), "Plain")
					c.until("its loops have started", func(s state) bool { return s.pools["pool-2"].Active == 0 })
				}
				a.term()
				a.exits(143)
				proctest.Equal(t, "the losses", c.end().losses(), losses)
			})
		})
	}
}

func TestAgentDoesNotCountATaskThatExits(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Plain(t, 17, "taskExits"))
	c := a.attach()
	a.open("go")
	a.exits(3)
	proctest.Equal(t, "the losses", c.end().losses(), "")
}

func TestAgentNeverKeepsTheJVMAlive(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "nothing"))
		first, second := a.attach(), a.attach()
		a.open("end")
		proctest.Equal(t, "the output", a.exits(0), "ready")
		for _, c := range []*console{first, second} {
			s := c.end()
			proctest.Equal(t, "the phases", fmt.Sprint(s.phases), "[running terminating done]")
			proctest.Equal(t, "the pools and hooks", len(s.pools)+len(s.hooks), 0)
		}
	})
}

func TestAgentNamesHooksThatDeadlock(t *testing.T) {
	onJDKs(t, everyJDK, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "deadlocks"))
		c := a.attach()
		a.term()
		c.untilHook("Plain.Ledger", "Plain$Ledger.run:")
		c.untilHook("Plain.Outbox", "Plain$Outbox.lambda$new$0:")
		var stacks string
		proctest.Eventually(t, "the dump has the deadlock", func() bool {
			stacks = c.stacks()
			return strings.Contains(stacks, "Found 1 deadlock.")
		})
		contains(t, jvm.Explain(stacks), `deadlock between shutdown hook "Thread-`, `" in Plain$Ledger.run:`, `and shutdown hook "Thread-`)
		a.Signal(t, syscall.SIGKILL)
		proctest.Equal(t, "the losses", c.end().losses(), "Plain.Ledger running, Plain.Outbox running, phase terminating")
	})
}

func TestAgentFollowsHooksThatFailOrAreRemoved(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "changes"))
		c := a.attach()
		proctest.Equal(t, "the hook", c.now().hooks["withdrawn"].State, report.Pending)
		a.open("go")
		c.until("the hook is withdrawn", func(s state) bool { return s.hooks["withdrawn"].State == report.Done })
		a.term()
		output := a.exits(143)
		contains(t, output, `Exception in thread "Thread-0" java.lang.IllegalStateException: disk full`)
		proctest.Equal(t, "whether the removed hook ran", strings.Contains(output, "withdrawn ran"), false)
		s := c.end()
		proctest.Equal(t, "the losses", s.losses(), "Plain failed")
		proctest.Equal(t, "the failure", s.hooks["Plain"].Detail, "java.lang.IllegalStateException: disk full")
	})
}

func TestAgentJoinsAShutdownThatHasBegun(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "hangs"))
		a.term()
		a.Await(t, "flushing")
		c := a.attach()
		proctest.Equal(t, "the phase", c.untilHook("flush", "Gate.await:").phase(), report.PhaseTerminating)
		a.open("go")
		a.exits(143)
		proctest.Equal(t, "the losses", c.end().losses(), "")
	})
}

func TestAgentSeesAnAppsUSR2(t *testing.T) {
	onJDKs(t, everyJDK, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "usr2"))
		c := a.attach()
		proctest.Equal(t, "the signals", fmt.Sprint(c.now().hello.Handles), "[USR2]")
		c.stage(report.Drain, 100)
		a.Signal(t, syscall.SIGUSR2)
		a.open("go")
		c.until("it asks for time", func(s state) bool { return len(s.ofType(report.TypeExtend)) > 0 })
		a.open("rest")
		a.Await(t, "drained on USR2")
	})
}

func TestAgentOpensNothingToTheApp(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Plain(t, 17, "pries"))
	a.attach()
	a.open("go")
	a.Await(t, "closed")
}

func TestJavaagentServesTheSocket(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.With(javatest.Plain(t, jdk, "cancels"), "-javaagent:"+javatest.Jar(t)))
		c := a.connect(jdk)
		proctest.Equal(t, "whether the agent runs", c.now().hello.Agent, true)
		a.term()
		a.exits(143)
		proctest.Equal(t, "the losses", c.end().losses(), "pool-1 dropped 5")
		absent(t, a.socket())
	})
}

func TestAgentBesideTheLibraryReportsNothingTwice(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Plain(t, jdk, "nested", javatest.Jar(t)))
		consoles := []*console{a.connect(jdk), a.attach()}
		consoles[0].until("it hears of the agent", func(s state) bool { return s.hello.Agent })
		a.term()
		consoles[0].untilPool(heldWorkers)
		a.open("go")
		contains(t, a.exits(143), strings.TrimPrefix(stopOutput, "ready"))
		for _, c := range consoles {
			s := c.end()
			proctest.Equal(t, "the hello", fmt.Sprint(s.hello.Name, s.hello.Can), "orders[drain stacks]")
			proctest.Equal(t, "the pools", names(s.pools), "workers")
			proctest.Equal(t, "the hooks", names(s.hooks), "db, deregister, other")
			proctest.Equal(t, "the losses", s.losses(), "")
		}
	})
}

func TestAgentShowsSpringsSteps(t *testing.T) {
	onJDKs(t, mainJDKs, func(t *testing.T, jdk int) {
		a := start(t, javatest.Spring(t, jdk, "plain"))
		c := a.attach()
		a.term()
		proctest.Equal(t, "the next step", c.untilHook("spring: closed event", "Gate.await:").hooks["spring: lifecycle"].State, report.Pending)
		a.open("event")
		proctest.Equal(t, "the step before", c.untilHook("spring: lifecycle", "Gate.await:").hooks["spring: closed event"].State, report.Done)
		a.open("lifecycle")
		c.untilHook("spring: beans", "Gate.await:")
		c.until("two beans of four are destroyed", func(s state) bool { h := s.hooks["spring: beans"]; return h.Done == 2 && h.Total == 4 })
		c.until("it asks for time", func(s state) bool { return len(s.ofType(report.TypeExtend)) > 0 })
		a.open("beans")
		a.exits(143)
		s := c.end()
		proctest.Equal(t, "the losses", s.losses(), "")
		proctest.Equal(t, "the beans destroyed", s.hooks["spring: beans"].Done, 4)
	})
}

func TestAgentTellsWhetherAServerCutRequests(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"tomcat", "jetty"} {
		for _, requests := range []string{"idle", "cut", "finished"} {
			if server == "jetty" && requests == "finished" {
				continue
			}
			t.Run(server+" "+requests, func(t *testing.T) {
				t.Parallel()
				stopServer(t, server, requests)
			})
		}
	}
}

func stopServer(t *testing.T, server, requests string) {
	port := proctest.Port(t)
	command, ready, pool, hook := javatest.Jetty, "ready\n", "jetty", "JettyShutdownThread"
	if server == "tomcat" {
		command, ready, pool, hook = javatest.Tomcat, javatest.TomcatReady, fmt.Sprintf("http-nio-127.0.0.1-%d-exec", port), "Catalina.CatalinaShutdownHook"
	}
	cmd := command(t, 17, port)
	a := launch(t, cmd)
	a.Await(t, ready)
	// This leaves an idle connection open.
	a.open("now")
	proctest.Equal(t, "the status", get(port, "now"), http.StatusOK)
	c := a.attach()
	proctest.Equal(t, "the hook", c.now().hooks[hook].State, report.Pending)
	c.until("its pool is idle", func(s state) bool { p, ok := s.pools[pool]; return ok && p.Active == 0 })

	held := 3
	if requests == "idle" {
		held = 0
	}
	statuses := make(chan int, held)
	for range held {
		go func() { statuses <- get(port, "later") }()
	}
	c.until("the requests show", func(s state) bool { return s.pools[pool].Active == int64(held) })
	a.term()
	losses, status := "", http.StatusOK
	switch requests {
	case "finished":
		a.Await(t, "Pausing ProtocolHandler")
		a.open("later")
	case "cut":
		losses, status = pool+" dropped 3", 0
	}
	for range held {
		proctest.Equal(t, "the status", <-statuses, status)
	}
	// The requests now end as if all were well.
	a.open("later")
	a.exits(143)
	proctest.Equal(t, "the losses", c.end().losses(), losses)
}
