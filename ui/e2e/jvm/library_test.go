package jvm

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// Java 8 and 11 have no socket, so there the request and the reports go through the attach.
func TestLibraryIsDrainedAndReportsNothingTwice(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "pool"))
		c := a.begin("stop").AwaitStdout(`"state":"draining"`)
		proctest.Equal(t, "the signals while it drains", c.Signals(""), "")
		a.open("go")
		ends(t, c, event.Stopped, "TERM")
		holds(t, a.Output(), "deregister ready=false\n", "task\n", "db\n", "jvm hook\n")
		proctest.Equal(t, "the tasks run", strings.Count(a.Output(), "task\n"), 6)
		proctest.Equal(t, "the reports", reported(c), "hook db done, hook deregister done, hook other done, pool workers done")
		said := map[event.Body]bool{}
		for _, e := range c.Events() {
			switch e.Body.(type) {
			case event.Pool, event.Hook, event.Phase:
				proctest.Equal(t, fmt.Sprintf("whether %+v is said twice", e.Body), said[e.Body], false)
				said[e.Body] = true
			}
		}
	}, 8, 11, 17, 25)
}

func TestLibraryIsLeftDrainedAndStoppedLater(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := start(t, javatest.Library(t, jdk, "idle"))
		a.stop(event.Drained, "", "--drain-only")
		proctest.Equal(t, "the output", a.Output(), "ready\nderegister ready=false\n")
		proctest.Equal(t, "whether it was attached to", a.attached(), jdk == 8)
		a.stop(event.Stopped, "TERM")
		proctest.Equal(t, "the output", a.Output(), "ready\nderegister ready=false\ndb\njvm hook\n")
	}, 8, 17)
}

func TestFaultsAreNamedAndLaterHooksRun(t *testing.T) {
	t.Parallel()
	flags := []string{"--drain-timeout=100ms", "--term-timeout=3s"}
	for language, faulty := range map[string]func(*testing.T) *exec.Cmd{
		"go":   func(t *testing.T) *exec.Cmd { return goApp(t, "faulty") },
		"java": func(t *testing.T) *exec.Cmd { return javatest.Library(t, 17, "faulty") },
	} {
		parallel(t, language, func(t *testing.T) {
			inLines, onScreen := start(t, faulty(t)), start(t, faulty(t))
			lines, c := e2e.Start(t, e2e.Command(t, append([]string{"stop", inLines.pid}, flags...)...)), onScreen.console(flags...)
			holds(t, lines.Exits(event.ExitLostWork).Stdout(), "hook last done", "incomplete", "pool deaf would not end", "hook throws failed", "disk ", "hook hangs ran out of time")
			c.sees(`pool deaf .* stuck`, "hook throws failed", "hook hangs timeout").quits(event.Incomplete)
			holds(t, inLines.Output(), "last\n")
			holds(t, onScreen.Output(), "last\n")
		})
	}
}
