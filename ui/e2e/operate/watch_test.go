package operate

import (
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestAWatchShowsAnotherSoftstopsStopOfAJVM(t *testing.T) {
	app := proctest.Start(t, javatest.Plain(t, 17, "hangs"))
	app.Await(t, "ready")
	watch := e2e.Start(t, e2e.Command(t, "watch", "--json", pid(app))).AwaitStdout(`"event":"plan"`)

	first := e2e.Start(t, e2e.Command(t, "stop", "--json", "--term-timeout=10m", pid(app)))
	watch.AwaitStdout("another softstop, PID " + pid(first.Process)).AwaitStdout(`"signal":"TERM"`).AwaitStdout(`"event":"hook"`)
	stages := e2e.All[event.Countdown](watch, "")
	if last := stages[len(stages)-1].Is; last.Stage != "terminate" || last.Deadline.IsZero() {
		t.Errorf("the last stage is %+v", last)
	}
	first.Signal(t, syscall.SIGINT)
	first.Exits(5)
	watch.AwaitStdout("has ended as aborted")

	want := e2e.Run(t, 4, "stop", "--json", "--term-timeout=2", pid(app)).Ends("", event.Killed)
	proctest.Equal(t, "the reason", watch.Exits(4).Ends("", event.Killed).Reason, want.Reason)
	proctest.Equal(t, "the signals", watch.Signals(""), "TERM TERM KILL")
}

func TestAWatchSaysWhenTheOtherSoftstopHasDied(t *testing.T) {
	deaf := python(t, "deaf.py", "import signal; signal.signal(signal.SIGTERM, print)\n"+server)
	stop := e2e.Start(t, e2e.Command(t, "stop", "--json", "--term-timeout=10m", pid(deaf))).AwaitStdout(`"signal":"TERM"`)
	watch := e2e.Start(t, e2e.Command(t, "watch", pid(deaf))).AwaitStdout("sent TERM")
	stop.Signal(t, syscall.SIGKILL)
	watch.AwaitStdout("has left it running")
}
