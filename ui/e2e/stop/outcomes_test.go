package stop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// python starts a program that prints "ready".
func python(t *testing.T, source string) *proctest.Process {
	t.Helper()
	p := proctest.Start(t, exec.Command(proctest.Need(t, "python3"), "-uc", "import os, signal, sys, time\n"+source))
	p.Await(t, "ready")
	return p
}

func exitsWith(code int) string {
	return fmt.Sprintf("signal.signal(signal.SIGTERM, lambda *_: sys.exit(%d))\nprint('ready')\ntime.sleep(600)", code)
}

// lost writes a result's losses as "kind count".
func lost(result event.Result) string {
	var all []string
	for _, loss := range result.Losses {
		all = append(all, fmt.Sprint(loss.Kind, " ", loss.Count))
	}
	return strings.Join(all, ", ")
}

func TestAFailedSaveIsIncompleteUnlessItsCodeIsClean(t *testing.T) {
	proctest.Anywhere(t)
	result := stop(t, 4, python(t, exitsWith(1)).PID).Ends("", event.Incomplete)
	proctest.Equal(t, "the losses", lost(result), "exit 1")
	proctest.Equal(t, "the exit code", *result.ExitCode, 1)

	stop(t, 0, python(t, exitsWith(1)).PID, "--ok-exit=3,1").Says(`"losses":[]`, `"exit_code":1`)
	stop(t, 0, python(t, exitsWith(143)).PID).Ends("", event.Stopped)
}

func TestTheFileNamesCleanCodes(t *testing.T) {
	dir := proctest.Dir(t)
	proctest.Must(t, os.WriteFile(dir+"/pid", fmt.Append(nil, python(t, exitsWith(7)).PID), 0o644))
	proctest.Must(t, os.WriteFile(dir+"/softstop.yaml", []byte("services: {app: {pidfile: pid, ok_exit: 7}}"), 0o644))
	e2e.Run(t, 0, "stop", "--json", "-c", dir+"/softstop.yaml", "app").Ends("app", event.Stopped)
}

func TestAWrappersCodeDoesNotCount(t *testing.T) {
	wrapper := shell(t, server(t, proctest.Port(t))+"; exit 1")
	proctest.Equal(t, "the exit code", *stop(t, 0, wrapper.PID).Ends("", event.Stopped).ExitCode, 0)
	proctest.Equal(t, "the wrapper's", wrapper.Wait(t).ExitStatus(), 1)
}

func TestAWorkerThatCrashesDuringTheStopIsALoss(t *testing.T) {
	proctest.Anywhere(t)
	// The master waits without reaping, so that the status can be read on any kernel.
	master := python(t, `
worker = os.fork()
if worker == 0:
    time.sleep(600)
def finish(*_):
    os.kill(worker, signal.SIGSEGV)
    os.waitid(os.P_PID, worker, os.WEXITED | os.WNOWAIT)
    time.sleep(0.3)
    sys.exit(0)
signal.signal(signal.SIGTERM, finish)
print('ready')
time.sleep(600)`)
	result := stop(t, 4, master.PID).Says("was ended by SEGV").Ends("", event.Incomplete)
	proctest.Equal(t, "the losses", lost(result), "crash 1")
}

func TestWhatCannotBeSeenIsSaid(t *testing.T) {
	proctest.Anywhere(t)
	p := python(t, "print('ready')\ntime.sleep(600)")
	proctest.Eventually(t, "it has had time to set a handler", func() bool {
		return time.Since(proc.Read(proc.Default(), p.PID).Stat().Started) > 400*time.Millisecond
	})
	stop(t, 0, p.PID).Says("TERM, which will end it at once", "its work could not be seen", `"saw":[]`)
}

func TestDrainOnlyFailsWhereNothingCanDrain(t *testing.T) {
	proctest.Anywhere(t)
	p := python(t, exitsWith(0))
	call := stop(t, 5, p.PID, "--drain-only").Says("nothing can drain it")
	call.Ends("", event.Held)
	if call.Signals("") != "" || !p.Running() {
		t.Error("it was signalled")
	}
}

func TestARespawnDoesNotHideAKill(t *testing.T) {
	dir := proctest.Dir(t)
	proctest.Must(t, os.WriteFile(dir+"/app.py", []byte(`import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), "ready", flush=True)
time.sleep(600)`), 0o644))
	loop := shell(t, "while true; do "+proctest.Need(t, "python3")+" "+dir+"/app.py; done")
	result := stop(t, 5, printed(loop), "--term-timeout=200ms").Ends("", event.Respawned)
	proctest.Equal(t, "the losses", lost(result), "kill 1")
	if !strings.HasPrefix(result.Reason, "killed") || !strings.Contains(result.Reason, "started it again") || result.Evidence == "" {
		t.Errorf("got %+v", result)
	}
}

func TestNothingIsSentAfterAnAbortWhileRunsvDoesNotAnswer(t *testing.T) {
	for _, verb := range []string{"stop", "kill"} {
		t.Run(verb, func(t *testing.T) {
			dir := proctest.Dir(t)
			proctest.Must(t, os.WriteFile(dir+"/run", []byte("#!/bin/sh\necho $$ ready\nexec sleep 600\n"), 0o755))
			runsv := proctest.Start(t, exec.Command(proctest.Need(t, "runsv"), dir))
			runsv.Await(t, "ready")
			pid := printed(runsv)
			awaitSleep(t, pid)
			proctest.Eventually(t, "runsv has noted its child", func() bool {
				noted, _ := os.ReadFile(filepath.Join(dir, "supervise", "pid"))
				return len(noted) > 0
			})
			runsv.Signal(t, syscall.SIGSTOP)
			call := e2e.Start(t, e2e.Command(t, verb, "--json", fmt.Sprint(pid)))
			proctest.Eventually(t, "softstop asks runsv", func() bool {
				return slices.ContainsFunc(e2e.All[event.Hook](call, ""), func(h e2e.Timed[event.Hook]) bool { return h.Is.Name == "sv once" })
			})
			call.Signal(t, syscall.SIGINT)
			call.Exits(5).Ends("", event.Aborted)
			if call.Signals("") != "" || !running(pid) {
				t.Error("it was signalled")
			}
		})
	}
}
