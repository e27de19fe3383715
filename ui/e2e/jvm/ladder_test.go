package jvm

import (
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestClassicLadderNeedsNoFlags(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		a := nohup(t, javatest.Plain(t, jdk, "classic"))
		c := a.stop(event.Killed, "USR2 TERM KILL", "--term-timeout=1s")
		holds(t, a.Output(), "handled USR2", "flushing")
		waited(t, c, report.Terminate, "KILL")
		result := c.Ends("", event.Killed)
		holds(t, result.Reason, "flush", "Gate.await:")
		holds(t, evidence(t, result), "Full thread dump", `"flush"`, "com.acme.Gate.await")
		proctest.Equal(t, "whether the attach socket is left", a.attached(), false)
	}, 8, 17, 25)
}

func TestDrainSignalRunsTheHandlerAndThenTheHook(t *testing.T) {
	t.Parallel()
	a := nohup(t, javatest.Plain(t, 17, "classic")).open("go")
	c := a.stop(event.Stopped, "USR2 TERM", "--drain=USR2")
	holds(t, a.Output(), "handled USR2", "flushing")
	proctest.Equal(t, "the reports", reported(c), "hook flush done")
}

func TestUSR2NeverGoesToAJVMWithNoHandler(t *testing.T) {
	onJDKs(t, func(t *testing.T, jdk int) {
		for flag, note := range map[string]string{
			"--yes":        "",
			"--drain=USR2": "the app does not handle USR2, which can crash a JVM; --no-attach with --drain USR2 takes it on trust",
		} {
			a := nohup(t, javatest.Plain(t, jdk, "hangs")).open("go")
			holds(t, notes(a.stop(event.Stopped, "TERM", flag)), note)
			holds(t, a.Output(), "flushing")
		}
	}, 8, 17, 25)
}

func TestUSR2NeverGoesToAJVMThatCannotBeChecked(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.With(javatest.Plain(t, 17, "classic"), "-XX:+DisableAttachMechanism")).open("go")
	holds(t, notes(a.stop(event.Stopped, "TERM", "--drain=USR2")), "cannot check that the app handles USR2", "--no-attach")
}

func TestUSR2IsCheckedWithoutTheAgent(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.With(javatest.Plain(t, 21, "classic"), "-XX:-EnableDynamicAgentLoading")).open("go")
	a.stop(event.Stopped, "USR2 TERM", "--drain-timeout=500ms")
	holds(t, a.Output(), "handled USR2", "flushing")
}

func TestNoAttach(t *testing.T) {
	t.Parallel()
	for flag, signals := range map[string]string{"--yes": "TERM KILL", "--drain=USR2": "USR2 TERM KILL"} {
		parallel(t, flag, func(t *testing.T) {
			a := start(t, javatest.Plain(t, 17, "classic"))
			c := a.begin("stop", "--no-attach", flag, "--drain-timeout=300ms", "--term-timeout=500ms")
			result := ends(t, c, event.Killed, signals).Ends("", event.Killed)
			proctest.Equal(t, "the reports", reported(c), "")
			proctest.Equal(t, "whether threads were dumped", strings.Contains(evidence(t, result)+a.Output(), "Full thread dump"), false)
		})
	}
}

func TestLookingDoesNotAttach(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Plain(t, 17, "classic"))
	for _, args := range [][]string{{"find"}, {"status"}, {"--dry-run"}, {"stop", "--dry-run", "--drain=USR2"}, {"kill", "--dry-run"}} {
		e2e.Run(t, 0, append(args, a.pid)...).Says("com.acme.Plain")
	}
	e2e.Run(t, 0, "stop", "--dry-run", a.pid).Says("USR2", "only if attach shows that the app handles it")
	watch := a.begin("watch").AwaitStdout(`"plan"`)
	proctest.Equal(t, "whether it was attached to", a.attached(), false)
	a.open("go", "end")
	ends(t, watch, event.Stopped, "")
	proctest.Equal(t, "the reports of a watch", reported(watch), "")
	proctest.Equal(t, "the output", a.Output(), "ready\nflushing\n")
}

func TestIgnoredSignalsAreNotWaitedOn(t *testing.T) {
	t.Parallel()
	a := nohup(t, javatest.Plain(t, 17, "hangs")).open("go")
	holds(t, notes(a.stop(event.Stopped, "TERM", "--drain=HUP", "--term=INT")), "drain signal skipped: it ignores HUP")
	holds(t, a.Output(), "flushing")
}

func TestKill(t *testing.T) {
	t.Parallel()
	a := start(t, javatest.Plain(t, 17, "classic"))
	c := a.begin("kill").Exits(0)
	proctest.Equal(t, "the signals", c.Signals(""), "KILL")
	holds(t, evidence(t, c.Ends("", event.Killed)), "com.acme.Plain")
	proctest.Equal(t, "the end", a.Wait(t).Signal().String(), "killed")
	proctest.Equal(t, "the output", a.Output(), "ready\n")
}
