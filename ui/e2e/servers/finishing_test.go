package servers

import (
	"strconv"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// finisher takes a step ten times a second from TERM until the file "go" is there.
func finisher(t *testing.T, setUp, step string) (s *server, pid string) {
	s = newServer(t).write("batch.py", `import os, signal, subprocess, threading, time
`+setUp+`
def finish(*_):
    while not os.path.exists("go"):
        `+step+`
        time.sleep(0.1)
    os._exit(0)
signal.signal(signal.SIGTERM, finish)
print("ready", flush=True)
time.sleep(600)
`)
	s.Process = proctest.Start(t, s.command(nil, "python3", "batch.py"))
	s.Await(t, "ready")
	return s, strconv.Itoa(s.PID)
}

func TestAProgramThatIsStillFinishingEarnsTime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setUp, step string }{
		"an open file":          {`ledger = open("ledger", "a")`, `print(7, file=ledger, flush=True)`},
		"a file that it closes": {"", `with open("ledger", "a") as ledger: ledger.write("item 12\n")`},
		"processes that end":    {`jobs = [subprocess.Popen("cat", stdin=subprocess.PIPE) for _ in range(40)]`, `jobs and jobs.pop().communicate(); time.sleep(0.2)`},
		"threads that end": {
			"turn = threading.Semaphore(0)\nfor _ in range(200): threading.Thread(target=turn.acquire).start()", `turn.release()`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, pid := finisher(t, c.setUp, c.step)
			call := stop(t, "--term-timeout", "3s", pid)
			first := await(t, call, "the terminate stage begins", func(e event.Stage) bool { return e.Stage == report.Terminate })
			await(t, call, "the deadline moves", func(e event.Stage) bool {
				return e.Stage == report.Terminate && e.Deadline.After(first.Is.Deadline)
			})
			s.release()
			call.Exits(0).Says("is still").Ends("batch.py", event.Stopped)
		})
	}
}

func TestAProgramThatShowsNothingIsKilledOnTime(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]string{
		"asleep":             "pass",
		"only logging":       `print("still waiting", flush=True)`,
		"polling with tools": `subprocess.run(["sleep", "0.5"])`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, pid := finisher(t, "", step)
			call := stop(t, "--term-timeout", "3s", pid).Exits(4)
			call.Ends("batch.py", event.Killed)
			proctest.Equal(t, "how many stages were announced", len(e2e.All[event.Stage](call, "")), 2)
		})
	}
}
