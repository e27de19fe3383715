package stop

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// shell starts a script that prints "ready".
func shell(t *testing.T, script string) *proctest.Process {
	t.Helper()
	proctest.Anywhere(t)
	p := proctest.Start(t, exec.Command("sh", "-c", script))
	p.Await(t, "ready")
	return p
}

// printed is the PID that a script has printed before anything else.
func printed(p *proctest.Process) int {
	pid, _ := strconv.Atoi(strings.Fields(p.Output())[0])
	return pid
}

func running(pid int) bool { return proc.Read(proc.Default(), pid).Running() }

func awaitSleep(t *testing.T, pid int) {
	t.Helper()
	proctest.Eventually(t, fmt.Sprintf("%d is sleep", pid), func() bool { return proc.Read(proc.Default(), pid).Is("sleep") })
}

func stop(t *testing.T, exit, pid int, flags ...string) *e2e.Call {
	t.Helper()
	return e2e.Run(t, exit, append([]string{"stop", "--json", strconv.Itoa(pid)}, flags...)...)
}

// server returns a shell command for a server that prints its PID and "ready", and "finished" a moment after TERM.
func server(t *testing.T, port int) string {
	t.Helper()
	path := filepath.Join(proctest.Dir(t), "server.py")
	const source = `import os, signal, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
def finish(*_):
    time.sleep(0.2)
    print("finished", flush=True)
    sys.exit()
signal.signal(signal.SIGTERM, finish)
print(os.getpid(), "ready", flush=True)
time.sleep(600)
`
	if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s %s %d", proctest.Need(t, "/usr/bin/python3"), path, port)
}

func TestAProcessThatBecomesAZombieHasStopped(t *testing.T) {
	t.Parallel()
	parent := shell(t, "sleep 600 & echo $! ready; exec sleep 601")
	awaitSleep(t, parent.PID)
	awaitSleep(t, printed(parent))
	stop(t, 0, printed(parent)).Ends("sleep", event.Stopped)
	stop(t, 1, printed(parent)).Says("already exited")
	e2e.Run(t, 3, "status", strconv.Itoa(printed(parent)))
	if !parent.Running() {
		t.Error("its parent was signalled")
	}
}

func TestASuspendedProcessRunsItsHandler(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	p := shell(t, "exec "+server(t, proctest.Port(t)))
	p.Signal(t, syscall.SIGSTOP)
	proctest.Eventually(t, "it is suspended", func() bool { return proc.Read(proc.Default(), p.PID).Stat().Suspended })
	stop(t, 0, p.PID).Ends("server.py", event.Stopped)
	p.Await(t, "finished")
}

func TestAWrapperIsLookedThrough(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	p := shell(t, server(t, proctest.Port(t))+" | tee /dev/null; echo cleaned up")
	call := stop(t, 0, p.PID)
	results := e2e.All[event.Result](call, "")
	if len(results) != 1 || results[0].PID != printed(p) || p.Wait(t) != 0 || !strings.HasSuffix(p.Output(), "finished\ncleaned up\n") {
		t.Errorf("results %+v, and the wrapper ended with %v", results, p.Wait(t))
	}
}

func TestALockIsLookedThrough(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	p := shell(t, "exec "+proctest.Need(t, "flock")+" "+filepath.Join(t.TempDir(), "lock")+" "+server(t, proctest.Port(t)))
	if stop(t, 0, p.PID).Ends("server.py", event.Stopped); p.Wait(t) != 0 {
		t.Errorf("the wrapper ended with %v", p.Wait(t))
	}
}

func TestASupervisorThatHandsDownAPortIsNotSelected(t *testing.T) {
	t.Parallel()
	port, path := proctest.Port(t), filepath.Join(t.TempDir(), "systemd")
	const source = `import socket, subprocess, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print(subprocess.Popen(["sleep", "600"], pass_fds=[listener.fileno()]).pid, "ready", flush=True)
time.sleep(600)
`
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	p := shell(t, fmt.Sprintf("exec %s %s %d", proctest.Need(t, "/usr/bin/python3"), path, port))
	if e2e.Run(t, 0, "stop", "--all", fmt.Sprint(":", port)); !p.Running() || running(printed(p)) {
		t.Error("the stop did not take the service alone")
	}
}

func TestAWrapperThatOutlivesItsServersGetsTERM(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	ports := []int{proctest.Port(t), proctest.Port(t)}
	p := shell(t, server(t, ports[0])+" & "+server(t, ports[1])+" & sleep 600; true")
	proctest.Eventually(t, "both are ready", func() bool { return strings.Count(p.Output(), "ready") == 2 })
	stop(t, 0, p.PID).Says(`"stopped":2`)
	if p.Wait(t).Signal() != syscall.SIGTERM || strings.Count(p.Output(), "finished") != 2 {
		t.Errorf("the wrapper ended with %v", p.Wait(t))
	}
}

func TestSelectingAServerSparesItsParent(t *testing.T) {
	t.Parallel()
	port := proctest.Port(t)
	p := shell(t, server(t, port)+"; exec sleep 600")
	e2e.Run(t, 0, "stop", fmt.Sprint(":", port))
	awaitSleep(t, p.PID)
}

func TestAChildThatIgnoresTERMIsKilledAfterItsParentHasGone(t *testing.T) {
	t.Parallel()
	p := shell(t, `setsid sh -c 'trap "" TERM; echo $$ ready; exec sleep 600' & wait`)
	call := stop(t, 4, p.PID, "--term-timeout", "0.5")
	result := call.Ends("sh", event.Killed)
	evidence, _ := os.ReadFile(result.Evidence)
	info, _ := os.Stat(result.Evidence)
	if running(printed(p)) || result.ElapsedMS < 500 || !strings.Contains(string(evidence), "ignores TERM") || info.Mode().Perm() != 0o600 {
		t.Errorf("%+v with the evidence %q", result, evidence)
	}
	if got := call.Signals("sh"); got != "TERM TERM KILL" {
		t.Errorf("sent %s", got)
	}
}

func TestACrashIsIncomplete(t *testing.T) {
	t.Parallel()
	p := shell(t, `ulimit -c 0; trap 'kill -SEGV $$' TERM; echo ready; while :; do sleep 0.05; done`)
	parent := shell(t, `sh -c 'ulimit -c 0; trap "kill -SEGV \$\$" TERM; echo $$ ready; while :; do sleep 0.05; done' & exec sleep 600`)
	awaitSleep(t, parent.PID)
	// A zombie shows its status on every kernel, and one that has been reaped only on newer ones.
	stop(t, 4, printed(parent)).Says("ended by SEGV").Ends("sh", event.Incomplete)
	e2e.Run(t, 0, "kill", strconv.Itoa(p.PID)).Says("killed")
}

func TestAnUnhandledDrainSignalIsNotSent(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	p := proctest.Start(t, exec.Command("sleep", "600"))
	stop(t, 0, p.PID, "--drain", "12").Says("does not handle USR2")
	if got := p.Wait(t).Signal(); got != syscall.SIGTERM {
		t.Errorf("it was ended by %v", got)
	}
}

func TestDrainOnlyAndNeverKillLeaveItRunning(t *testing.T) {
	t.Parallel()
	p := shell(t, `trap 'echo draining' USR1; trap '' TERM; echo ready; while :; do sleep 0.05; done`)
	stop(t, 0, p.PID, "--drain-only", "--drain", "usr1", "--drain-timeout", "200ms").Ends("sh", event.Drained)
	p.Await(t, "draining")
	stop(t, 5, p.PID, "--kill", "never", "--term-timeout", "200ms").Ends("sh", event.Held)
	if !p.Running() {
		t.Error("it has exited")
	}
}

func TestASecondStopIsRefusedAndAnAbortNeverEscalates(t *testing.T) {
	t.Parallel()
	p := shell(t, `trap '' TERM; echo ready; exec sleep 600`)
	awaitSleep(t, p.PID)
	first := e2e.Start(t, e2e.Command(t, "stop", "--json", "--term-timeout", "10m", strconv.Itoa(p.PID))).AwaitStdout(`"signal":"TERM"`)
	e2e.Run(t, 2, "kill", strconv.Itoa(p.PID)).Says("already being stopped", strconv.Itoa(first.PID))
	first.Signal(t, syscall.SIGINT)
	if first.Exits(5).Ends("sleep", event.Aborted); !p.Running() {
		t.Error("it has exited")
	}
	second := e2e.Start(t, e2e.Command(t, "stop", "--json", "--term-timeout", "10m", strconv.Itoa(p.PID))).AwaitStdout(`"signal":"TERM"`)
	second.Signal(t, syscall.SIGQUIT)
	second.Exits(5).Ends("sleep", event.Aborted)
	e2e.Run(t, 0, "kill", strconv.Itoa(p.PID))
}

func TestTheCallingShellIsNeverSelected(t *testing.T) {
	t.Parallel()
	script := `"$0" stop --match 'calling-shel[l]|unique-word'; echo "pattern $?"; "$0" stop $$; echo "pid $?"`
	p := proctest.Start(t, exec.Command("sh", "-c", script, e2e.Binary(t), "calling-shell"))
	if p.Wait(t) != 0 || !strings.Contains(p.Output(), "pattern 1") || !strings.Contains(p.Output(), "pid 2") {
		t.Errorf("the shell ended with %v", p.Wait(t))
	}
}

func TestTheRestOfTheCallIsNeverSelected(t *testing.T) {
	t.Parallel()
	target := proctest.Start(t, exec.Command("sleep", "607"))
	watch := e2e.Start(t, exec.Command("timeout", "600", e2e.Binary(t), "watch", "--match", "^sleep 607|rest-of-call")).AwaitStdout("Plan")
	script := filepath.Join(t.TempDir(), "rest-of-call")
	// Each reader opens the pipe of the gate once it runs, and softstop starts after that.
	const source = `cd "${0%/*}"; mkfifo gate
{ : <gate; "$1" stop rest-of-call; echo "name $?"; } | { : >gate; while read -r line; do echo "$line"; done; }
{ exec 3<gate; "$1" stop --match rest-of-call; echo "pattern $?" >&2; } | tee gate rest-of-call.log`
	if err := os.WriteFile(script, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	p := proctest.Start(t, exec.Command("sh", script, e2e.Binary(t)))
	if p.Wait(t) != 0 || !strings.Contains(p.Output(), "name 1") || !strings.Contains(p.Output(), "pattern 1") || !watch.Running() || !target.Running() {
		t.Errorf("the script ended with %v", p.Wait(t))
	}
}

func TestAServiceUnderAnInteractiveShellIsNotSwallowed(t *testing.T) {
	t.Parallel()
	proctest.Anywhere(t)
	cmd := exec.Command("sh", "-i")
	typed, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	port := proctest.Port(t)
	p := proctest.Start(t, cmd)
	if _, err := io.WriteString(typed, server(t, port)+" &\n"); err != nil {
		t.Fatal(err)
	}
	p.Await(t, "ready")
	stop(t, 4, p.PID, "--term-timeout", "0.2").Says("runs under it: server.py")
	if !proctest.Listens(port) || strings.Contains(p.Output(), "finished") {
		t.Error("the service was signalled")
	}
}

func TestAServiceOfTheFileUnderATargetKeepsItsOwnRules(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := shell(t, fmt.Sprintf(`sh -c 'trap "" TERM; echo $$ >%s/inner.pid; echo $$ ready; exec sleep 600' & exec sleep 601`, dir))
	awaitSleep(t, p.PID)
	awaitSleep(t, printed(p))
	file := filepath.Join(dir, "softstop.yaml")
	if err := os.WriteFile(file, []byte("services:\n  inner: {pidfile: inner.pid, role: store, terminate: {timeout: 200ms}}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	call := stop(t, 5, p.PID, "-c", file)
	call.Ends("sleep", event.Stopped)
	if call.Ends("inner", event.Held); !running(printed(p)) {
		t.Error("the store was killed")
	}
}

func TestAnotherUsersProcessRefusesTheWholePlan(t *testing.T) {
	t.Parallel()
	asNobody := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.SysProcAttr, cmd.Dir = &syscall.SysProcAttr{Credential: proctest.Nobody(t)}, "/"
		return cmd
	}
	port := proctest.Port(t)
	own, roots := proctest.Start(t, asNobody(exec.Command("sleep", "600"))), shell(t, "exec "+server(t, port))
	e2e.Start(t, asNobody(e2e.Command(t, "stop", strconv.Itoa(own.PID), strconv.Itoa(roots.PID)))).Exits(2).Says("no permission", "hint: ")
	e2e.Start(t, asNobody(e2e.Command(t, "stop", "--if-running", fmt.Sprint(":", port)))).Exits(2).Says("owner cannot be read")
	if !own.Running() || !roots.Running() {
		t.Error("something was signalled")
	}
}

func TestAPIDThatIsAlsoAPortIsPointedOut(t *testing.T) {
	t.Parallel()
	var p *proctest.Process
	for p == nil || p.PID <= 1024 {
		if os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte("5000"), 0) != nil {
			proctest.Missing(t, "ns_last_pid")
		}
		p = proctest.Start(t, exec.Command("sleep", "600"))
	}
	shell(t, "exec "+server(t, p.PID))
	stop(t, 0, p.PID).Says("also a listening port")
	stop(t, 1, p.PID).Says(fmt.Sprintf("write :%d", p.PID))
}
