package java_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func (c *console) untilPhase(phase report.Phase) {
	c.t.Helper()
	c.until("it is "+string(phase), func(s state) bool { return s.phase() == phase })
}

func TestServerWithNoGateClosesItsListenerAndOpensItAgain(t *testing.T) {
	t.Parallel()
	for server, ready := range map[string]string{"tomcat": javatest.TomcatReady, "jetty": "ready\n"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			port, command := proctest.Port(t), javatest.Jetty
			if server == "tomcat" {
				command = javatest.Tomcat
			}
			a := launch(t, command(t, 17, port))
			a.Await(t, ready)
			a.open("now")
			status := make(chan int)
			go func() { status <- get(port, "later") }()
			a.Await(t, "holding /later")

			c := a.attach()
			proctest.Equal(t, "whether the agent knows the server", c.now().hello.Serves, true)
			for range 2 {
				c.send(report.Message{Type: report.TypeQuiesce})
				proctest.Eventually(t, "the listener is closed", func() bool { return !proctest.Listens(port) })
				c.send(report.Message{Type: report.TypeResume})
				proctest.Eventually(t, "it serves again", func() bool { return get(port, "now") == http.StatusOK })
			}
			c.send(report.Message{Type: report.TypeQuiesce})
			c.untilPhase(report.PhaseDraining)
			a.open("later")
			proctest.Equal(t, "the status of the request in hand", <-status, http.StatusOK)
			c.untilPhase(report.PhaseDrained)
			a.term()
			if output := a.exits(143); strings.Contains(output, "Exception") {
				t.Error("the server has logged an exception")
			}
			s := c.end()
			proctest.Equal(t, "the losses and notes", s.losses()+fmt.Sprint(s.ofType(report.TypeNote)), "[]")
		})
	}
}

func TestAdapterThatDoesNotFitStepsAside(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Careless(t, 17, "queue", "strangeQuartz"))
	c := a.attach()
	c.send(report.Message{Type: report.TypeQuiesce})
	a.open("go")
	c.untilPhase(report.PhaseDrained)
	s := c.now()
	contains(t, fmt.Sprint(s.ofType(report.TypeNote)), "unknown version", "QuartzSchedulerThread.qs")
	proctest.Equal(t, "the tasks completed", s.pools["pool-1"].Completed, 100)
}

// Two consoles ask and withdraw in any order. The drain is in force exactly while one of them still wants it.
func TestDrainLastsWhileAnyConsoleWantsIt(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Careless(t, 17, "jobs"))
	a.open("go")
	consoles := []*console{a.attach(), a.attach()}
	random := rand.New(rand.NewPCG(15, 1))
	var wants [2]bool
	for range 6 {
		for range 1 + random.IntN(4) {
			i := random.IntN(2)
			wants[i] = !wants[i]
			consoles[i].send(report.Message{Type: map[bool]report.Type{true: report.TypeQuiesce, false: report.TypeResume}[wants[i]]})
			consoles[i].stacks()
		}
		if wants[0] || wants[1] {
			proctest.Eventually(t, "no job runs", func() bool {
				output := a.Output()
				return consoles[0].now().phase() == report.PhaseDrained && strings.Count(output, "+") == strings.Count(output, "-")
			})
			continue
		}
		before := a.Output()
		proctest.Eventually(t, "both jobs run again", func() bool {
			since := strings.TrimPrefix(a.Output(), before)
			return strings.Count(since, "+scheduled") > 1 && strings.Count(since, "+timer") > 1
		})
	}
}

// The reader of class files must follow every instruction that the JDK's own code has.
func TestBytecodeOfTheJDKIsRead(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(proctest.Dir(t), "reader")
	proctest.Must(t, os.CopyFS(dir, os.DirFS("testdata/reader")))
	a := launch(t, javatest.Java(t, 25, []string{javatest.Compile(t, dir), javatest.Jar(t)}, "softstop.agent.ReadAll"))
	proctest.Equal(t, "the output", a.exits(0), "every branch lands on an instruction")
}
