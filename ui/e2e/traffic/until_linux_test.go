package traffic

import (
	"os/exec"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestUntilExitWaitsForAJobToEndByItself(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	job := exec.Command(proctest.Need(t, "/usr/bin/python3"), "-c", "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)")
	job.Dir = s.dir
	s.Process = proctest.Start(t, job)
	s.stop("--until", "done").Exits(2).Says("--until", "exit")
	call := s.stop("--until", "exit").AwaitStdout(`"action":"until exit"`)
	s.release()
	call.Exits(0).Ends("", event.Stopped)
	proctest.Equal(t, "signals sent", len(e2e.All[event.Signal](call, "")), 0)
}
