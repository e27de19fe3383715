package servers

import (
	"slices"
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

func (s *server) earnsTime(pid string) {
	t := s.t
	t.Helper()
	call := stop(t, "--term-timeout", "3s", pid)
	first := await(t, call, "the terminate stage begins", func(e event.Countdown) bool { return e.Stage == report.Terminate })
	await(t, call, "the deadline moves", func(e event.Countdown) bool {
		return e.Stage == report.Terminate && e.Deadline.After(first.Is.Deadline)
	})
	s.release()
	call.Exits(0).Says("is still").Ends("", event.Stopped)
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
			s.earnsTime(pid)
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
			isKilledOnTime(t, pid)
		})
	}
}

func isKilledOnTime(t *testing.T, pid string) {
	t.Helper()
	call := stop(t, "--term-timeout", "3s", pid).Exits(4)
	call.Ends("", event.Killed)
	stages := e2e.All[event.Countdown](call, "")
	stages = slices.DeleteFunc(stages, func(e e2e.Timed[event.Countdown]) bool { return e.Is.Stage != report.Terminate })
	proctest.Equal(t, "how many deadlines the terminate stage had", len(stages), 1)
}

// flusher has a thread that writes all the time, and a hook that waits for the file "go", writing or not.
const flusher = `import java.nio.file.*;
class Flusher {
	static void repeat(String file) {
		try {
			for (; !Files.exists(Path.of("go")); Thread.sleep(100)) {
				if (file != null) Files.writeString(Path.of(file), "item 12\n");
			}
		} catch (Exception e) {
			throw new IllegalStateException(e);
		}
	}
	public static void main(String[] args) {
		Runtime.getRuntime().addShutdownHook(new Thread(() -> repeat(args.length > 0 ? args[0] : null)));
		System.out.println("ready");
		repeat("heartbeat");
	}
}`

func TestAJVMEarnsTimeByItsHooksWritesAndNotByItsHeartbeat(t *testing.T) {
	t.Parallel()
	start := func(args ...string) (s *server, pid string) {
		s = newServer(t).write("Flusher.java", flusher)
		s.Process = proctest.Start(t, s.command(nil, "java", append([]string{"-XX:TieredStopAtLevel=1", "Flusher.java"}, args...)...))
		s.Await(t, "ready")
		return s, strconv.Itoa(s.PID)
	}
	writing, pid := start("ledger")
	writing.earnsTime(pid)
	_, pid = start()
	isKilledOnTime(t, pid)
}
