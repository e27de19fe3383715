package stop

import (
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
)

func TestOnlyALoopThatWouldRunTheTargetAgainIsWarnedOf(t *testing.T) {
	for script, repeats := range map[string]bool{
		"while true; do SERVER; done":                                   true,
		"while true; do SERVER & wait $!; done":                         true,
		"i=0; while [ $i -lt 1 ]; do SERVER & i=$((i+1)); done; wait":   false,
		"until test -d /; do sleep 1; done; SERVER; sleep 600":          false,
		"(SERVER; true) & while true; do sleep 600; /bin/uname; done":   false,
		"i=0; while [ $i -lt 1 ]; do (SERVER; :) & i=1; done; sleep 60": false,
	} {
		t.Run(script, func(t *testing.T) {
			proctest.Anywhere(t)
			p := shell(t, strings.Replace(script, "SERVER", server(t, proctest.Port(t)), 1))
			exit, outcome := 0, event.Stopped
			if repeats {
				exit, outcome = 5, event.Respawned
			}
			call := stop(t, exit, printed(p))
			call.Ends("", outcome)
			proctest.Equal(t, "warned", strings.Contains(call.Stdout(), "may start it again"), repeats)
		})
	}
}
