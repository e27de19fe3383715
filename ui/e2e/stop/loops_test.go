package stop

import (
	"os"
	"os/exec"
	"path/filepath"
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

func TestAScriptThatHasLeftItsFolderIsStillRead(t *testing.T) {
	proctest.Anywhere(t)
	script := exec.Command("sh", "run.sh")
	script.Dir = proctest.Dir(t)
	text := "cd /; " + server(t, proctest.Port(t)) + " & sleep 600; true"
	proctest.Must(t, os.WriteFile(filepath.Join(script.Dir, "run.sh"), []byte(text), 0o644))
	script.Env = script.Environ() // with PWD, as from a shell
	p := proctest.Start(t, script)
	p.Await(t, "ready")
	proctest.Equal(t, "warned", strings.Contains(stop(t, 0, printed(p)).Stdout(), "may start it again"), false)
}
