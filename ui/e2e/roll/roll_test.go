package roll

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

var roll = []string{"restart", "--stack", "--parallel", "1", "--json"}

// pair has two replicas, of which the first has some more keys.
func pair(t *testing.T, keys string) *site {
	t.Helper()
	return nodeSite(t).services("  a: {port: <a>, start: node app.js <a>, " + keys + "}\n  b: {port: <b>, start: node app.js <b>}")
}

func outcomes(call *e2e.Call) string {
	var list []string
	for _, result := range e2e.All[event.Result](call, "") {
		list = append(list, result.Target+" "+string(result.Is.Outcome))
	}
	return strings.Join(list, ", ")
}

func TestALossHaltsTheRoll(t *testing.T) {
	t.Parallel()
	s := pair(t, "env: {FAIL_SAVE: 1}")
	halted := s.run(5, roll...).Says("a lost work", "--keep-going")
	halted.Ends("a", event.Started)
	halted.Ends("b", event.Skipped)
	call := s.run(4, append(roll, "--keep-going", "--delay", "700ms")...)
	proctest.Equal(t, "the outcomes", outcomes(call), "a incomplete, a started, b stopped, b started")
	if pause := e2e.All[event.Countdown](call, "b")[0].Time.Sub(e2e.All[event.Result](call, "a")[1].Time); pause < 700*time.Millisecond {
		t.Errorf("it paused for %s", pause)
	}
	s.run(2, "restart", "--stack", "--delay", "1").Says("add --parallel 1")
}

func TestAfterStartRunsOnceItIsReady(t *testing.T) {
	t.Parallel()
	s := pair(t, `after_start: [{http: "http://127.0.0.1:<a>/"}, "echo $SOFTSTOP_NAME $SOFTSTOP_PID >>joined; test ! -e closed"]`)
	first, _ := post(s.port("a"))
	s.run(0, "start", "--stack")
	call := s.write("closed", "").run(5, roll...).Says("after_start: exec echo failed: exit status 1")
	second, _ := post(s.port("a"))
	proctest.Equal(t, "the outcomes", outcomes(call), "a stopped, a failed, b skipped")
	proctest.Equal(t, "who joined", s.read("joined"), fmt.Sprintf("a %s\na %s\n", first, second))
}

func TestARollWaitsUntilTheTrafficIsBack(t *testing.T) {
	t.Parallel()
	s := pair(t, "drain: {exec: 'touch out; until test -e go; do sleep 0.01; done'}")
	l := s.load("a")
	call := e2e.Start(t, s.softstop(roll...)).AwaitStdout(`"event":"hook"`)
	l.end()
	s.write("go", "")
	call.AwaitStdout("waiting for its traffic")
	proctest.Equal(t, "the outcomes so far", outcomes(call), "a stopped")
	l = s.load("a")
	proctest.Equal(t, "the outcomes", outcomes(call.Exits(0)), "a stopped, a started, b stopped, b started")
	l.end()
	if strings.Contains(call.Stdout(), "no traffic") {
		t.Error("it did not see the traffic come back")
	}
}
