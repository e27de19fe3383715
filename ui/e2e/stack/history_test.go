package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestTheHistoryTellsOfARunAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	s := newStack(t, `services:
  app:
    pidfile: pid
    start: KEY=hunter2 sh app.sh --password hunter2
    env: {TOKEN: hunter2}
    ready: {exec: "echo hunter2; test -s pid"}
    drain: [{exec: "KEY='a hunter2' sleep 0.1; echo hunter2"}, {http: "http://u:hunter2@127.0.0.1:<closed>/hunter2?key=hunter2"}]
    terminate: {timeout: 0.3}
`)
	s.write("app.sh", `trap '' TERM; echo "$@"; test -e pid && exit 1; echo $$ >pid; sh -c 'sleep 100; true' "$@"`)
	s.run(0, "start", "app")
	s.run(0, "stop", "app", "--dry-run")
	restart := s.command("restart", "app")
	restart.Env = append(restart.Env, "SUDO_USER=deploy", "KEY=hunter2")
	e2e.Start(t, restart).Exits(5).Says("--password hunter2")

	s.run(0, "history").Says("restart", "deploy", "app", "1 killed")
	s.run(0, "history", "last").Says("exec sleep", "TERM", "KILL", "killed", "exit status 1")
	s.run(1, "history", "20200101-000000-000000")
	records, _ := filepath.Glob(s.state + "/softstop/*.jsonl")
	proctest.Equal(t, "records", len(records), 2)
	files, _ := filepath.Glob(s.state + "/softstop/*")
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "hunter2") {
			t.Errorf("%s holds a secret:\n%s", file, text)
		}
	}
}

func TestTheHistoryOutlivesACrash(t *testing.T) {
	t.Parallel()
	s, _ := sleeper(t, "drain: {exec: sleep 20, timeout: 1m}")
	stop := s.begin("stop", "app", "--json").AwaitStdout(`"event":"hook"`)
	records := func() []string { found, _ := filepath.Glob(s.state + "/softstop/*.jsonl"); return found }
	proctest.Eventually(t, "the stage is recorded", func() bool {
		text, _ := os.ReadFile(strings.Join(records(), ""))
		return strings.Contains(string(text), `"event":"stage"`)
	})
	s.run(0, "history").Says("in progress")
	stop.Signal(t, syscall.SIGKILL)
	stop.Wait(t)
	s.run(0, "history").Says("cut short")
	s.run(0, "history", "last").Says("exec sleep", "cut short")

	proctest.Must(s.t, os.WriteFile(records()[0], []byte(`{"softstop_history":2}`+"\n"), 0o600))
	s.run(0, "history").Says("newer softstop")
	s.run(2, "history", "last").Says("newer softstop")
}

func TestTheBriefestRunWarnsOfItsHistory(t *testing.T) {
	t.Parallel()
	s := newStack(t, "services: {app: {process: never-started}}")
	s.state = s.path("softstop.yaml")
	for range 20 {
		s.run(0, "stop", "app").Says("not recorded in the history")
	}
}

func TestAHistoryThatCannotBeWrittenBlocksNoStop(t *testing.T) {
	t.Parallel()
	s, app := sleeper(t, "")
	s.state = s.path("softstop.yaml")
	s.run(0, "stop", fmt.Sprint(app.PID), "--json").Says("not recorded in the history").Ends("app", event.Stopped)
}
