package proc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

const goProgram = `package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	}
	println("ready")
	time.Sleep(time.Hour)
}
`

func TestAHandlerOfTheProgramIsToldFromOneOfItsRuntime(t *testing.T) {
	t.Parallel()
	dir := proctest.Dir(t)
	proctest.Must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(goProgram), 0o600))
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "program", "main.go")
	build.Dir = dir
	proctest.Must(t, build.Run())
	const script = "; console.log('ready'); setInterval(() => {}, 1000)"
	for _, c := range []struct {
		argv []string
		dies bool
	}{
		// A shell blocks every signal while it launches a command, though not for a subshell.
		{[]string{"sh", "-c", "(echo ready; exec sleep 1000); true"}, true},
		{[]string{"sh", "-c", "trap : TERM; echo ready; sleep 1000"}, false},
		{[]string{"sh", "-c", "trap '' TERM; echo ready; sleep 1000"}, false},
		{[]string{"python3", "-uc", "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, {15}); print('ready'); signal.sigwait({15})"}, false},
		{[]string{dir + "/program"}, true},
		{[]string{dir + "/program", "notify"}, false},
		{[]string{"node", "-e", script}, true},
		{[]string{"node", "-e", "process.on('SIGINT', () => {})" + script}, true},
		{[]string{"node", "-e", "process.on('SIGTERM', () => {})" + script}, false},
	} {
		child := proctest.Start(t, exec.Command(proctest.Need(t, c.argv[0]), c.argv[1:]...))
		child.Await(t, "ready")
		if got := proc.Read(proc.Default(), child.PID).DiesOfTerm(); got != c.dies {
			t.Errorf("%q: got %v", c.argv, got)
		}
	}
}
