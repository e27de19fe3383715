package signals

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestNoWorkIsLostInATree(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, script string
		// done is also who must come up, the careless aside.
		done string
	}{
		{"a worker stops its own job", `actor worker w 'actor job j'; true`, "j w"},
		{"even a job that listens", `actor worker w 'actor listener j'; true`, "j w"},
		{"after a cd", `cd . && actor worker w 'actor job j'`, "j w"},
		{"under a script under a script", `sh -c "actor worker w 'actor job j'; true"; true`, "j w"},
		{"under a wrapper under a script", `timeout -k 0.1 600 actor worker w; true`, "w"},
		{"under a script that tidies up", `exec bash -c 'trap "rm -f x" EXIT; actor worker w; true'`, "w"},
		{"a job outlives a worker with no handler", `exec actor careless c 'actor job j'`, "j"},
		{"a script's step is finished", `actor job j; actor job next`, "j"},
		{"a reader reaches the end", `actor worker w | actor formatter f >log`, "f w"},
		{"two readers do", `actor worker w | cat | actor formatter f`, "f w"},
		{"a server's reader does", `actor server s | actor formatter f && echo then done >>ledger`, "f s then"},
		{"a reader that listens does", `actor server s | actor shipper f`, "f s"},
		{"a reader of a named pipe does", `mkfifo p; actor formatter f <p & actor worker w >p`, "f w"},
		{"a reader that is the writer's child does", `exec bash -c 'exec actor worker w > >(actor formatter f)'`, "f w"},
		{"a server that is fed is asked", `sleep 600 | actor server s`, "s"},
		{"a pipe that has ended makes no reader", "echo settings | actor worker w", "w"},
		{"a forwarded signal is not repeated", `exec actor forwarder p 'actor worker w'`, "p w"},
		{"nor one from a trap", `actor worker w & trap "kill $!" TERM; wait`, "w"},
		{"a server's trap runs", `actor server s & trap "kill $!; wait; echo then done >>ledger" TERM; wait`, "s then"},
		{"a script tidies up after its server", `actor server s; sleep 0.8; echo then done >>ledger`, "s then"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t).write("run.sh", c.script+"\n")
			actors := len(strings.Fields(strings.TrimSuffix(c.done, "then"))) + strings.Count(c.script, "careless")
			call := s.stop(s.start("sh run.sh", actors))
			s.wantDone(c.done)
			wantNoExtension(t, call)
		})
	}
}

// wantNoExtension requires that nothing had to wait for the end of the terminate stage to get its signal.
func wantNoExtension(t *testing.T, call *e2e.Call) {
	t.Helper()
	entered := 0
	for _, stage := range e2e.All[event.Countdown](call, "") {
		if stage.Is.Stage == "terminate" && !stage.Is.Deadline.IsZero() {
			entered++
		}
	}
	proctest.Equal(t, "the deadlines of the terminate stage", entered, 1)
}

func TestNothingIsKilledWithoutHavingBeenAsked(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a command that holds up a trap":   `trap 'echo bye' TERM; actor worker w`,
		"a reader that does not end":       `sleep 600 | actor worker w`,
		"a server that the trap passes by": `sleep 600 & h=$!; actor server w & trap "kill $h" TERM; wait`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t).write("run.sh", script+"\n").write("go", "")
			e2e.Run(t, 0, "stop", "--term-timeout", "2s", strconv.Itoa(s.start("sh run.sh", 1).PID))
			s.wantDone("w")
		})
	}
}

func TestAnIdleOrphanIsNamedAndThenAsked(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	call := s.stop(s.start(`actor careless c 'actor careless helper'`, 2)).Says("waiting for actor (")
	proctest.Equal(t, "the signals", call.Signals(""), "TERM TERM")
	wantNoExtension(t, call)
}

func TestAJobThatUsesNoCPUIsFinished(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	waiter := s.start(`actor waiter w 'actor sleeper j'`, 2)
	awaitWait(t, waiter)
	s.stop(waiter)
	s.wantDone("j")
}

func TestAJobThatRunsOutOfTimeIsALoss(t *testing.T) {
	t.Parallel()
	waiter := newScene(t).start(`actor waiter w 'actor careless j'`, 2)
	awaitWait(t, waiter)
	e2e.Run(t, 4, "stop", "--term-timeout", "1s", strconv.Itoa(waiter.PID)).Says("its job actor (", "ran out of time")
}

func awaitWait(t *testing.T, p *proctest.Process) {
	t.Helper()
	proctest.Eventually(t, "it waits for its job", func() bool {
		function, _ := os.ReadFile(procfs.Path(p.PID, "wchan"))
		return strings.Contains(string(function), "do_wait")
	})
}

func TestAChildOfATermHandlerIsFollowed(t *testing.T) {
	t.Parallel()
	for _, script := range []string{`exec actor leaver l 'actor sleeper j'`, `actor leaver l 'actor sleeper j'; true`} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			s := newScene(t).write("run.sh", script)
			s.stop(s.start("sh run.sh", 1))
			s.wantDone("j")
		})
	}
}

func TestAWorkerThatHoldsUpATrapIsAskedBeforeTheDeadline(t *testing.T) {
	t.Parallel()
	s := newScene(t).write("run.sh", "trap 'echo bye' TERM; actor worker w\n").write("go", "")
	call := e2e.Run(t, 0, "stop", "--json", "--term-timeout", "1h", strconv.Itoa(s.start("sh run.sh", 1).PID))
	s.wantDone("w")
	wantNoExtension(t, call)
}

func TestAnOrphanedPoolIsNotWaitedForAsReaders(t *testing.T) {
	t.Parallel()
	s := newScene(t).write("pool.py", `import concurrent.futures, signal
pool = concurrent.futures.ProcessPoolExecutor(2)
pool.submit(int).result()
print("p up", file=open("ledger", "a"), flush=True)
signal.pause()`)
	pool := s.start("/usr/bin/python3 pool.py", 1)
	wantNoExtension(t, e2e.Run(t, 0, "stop", "--json", "--term-timeout", "1h", strconv.Itoa(pool.PID)))
}

func TestAChildThatHasLeftTheSessionIsNamedAndNotSignalled(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.stop(s.start(`env DETACH=1 actor leaver l 'actor sleeper j'`, 1)).Says("it may have left")
	s.await("done", 1)
}

func TestAnOrphanOfAnotherProgramIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	worker := s.start(`actor worker w`, 1)
	call := e2e.Start(t, e2e.Command(t, "stop", "--json", strconv.Itoa(worker.PID))).AwaitStdout(`"signal":"TERM"`)
	other := newScene(t)
	other.start(`sh -c 'actor job j &'`, 1)
	s.write("go", "")
	proctest.Equal(t, "the signals", call.Exits(0).Signals(""), "TERM")
	other.write("go", "").await("done", 1)
}

func TestThePlanSaysThatTermWillEndANodeScript(t *testing.T) {
	t.Parallel()
	for handler, warned := range map[string]bool{"": true, `process.on("SIGTERM", () => {});`: false} {
		s := newScene(t).write("job.js", handler+`setTimeout(() => require("fs").writeFileSync("ledger", "j up\n"), 400); setInterval(() => {}, 1000)`)
		script := s.start(proctest.Need(t, "node")+" job.js", 1)
		plan := e2e.Run(t, 0, "stop", "--dry-run", strconv.Itoa(script.PID))
		proctest.Equal(t, "the warning", strings.Contains(plan.Stdout(), "will end it at once"), warned)
	}
}

func TestAClientStopsBeforeItsServer(t *testing.T) {
	t.Parallel()
	for _, family := range []string{"tcp", "unix"} {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			s, address := newScene(t), "broker.sock"
			if family == "tcp" {
				address = strconv.Itoa(proctest.Port(t))
			}
			broker := s.start("env ADDRESS="+address+" actor broker b", 1)
			client := s.start("env ADDRESS="+address+" actor client c", 2)
			s.await("connected", 1)
			s.stop(broker, client).Says("clients stop before servers")
			proctest.Equal(t, "the order", strings.Join(s.those("done"), " "), "c b")
		})
	}
}

func TestAWriterStopsBeforeItsReader(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	reader := s.start("sh -c 'mkfifo p; echo p up >>ledger; exec actor worker r <p'", 1)
	writer := s.start("actor worker w >p", 3)
	s.stop(reader, writer)
	proctest.Equal(t, "the order", strings.Join(s.those("asked"), " "), "w r")
	s.wantDone("r w")
}
