package stack

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// slow is found only once there is a file named "go".
const slow = `services:
  app:
    match: ^sleep <app>
    start: echo x >>starts; until test -e go; do sleep 0.02; done; exec sleep <app>
`

func TestManyStartsGiveOneProcess(t *testing.T) {
	t.Parallel()
	s := newStack(t, slow)
	var calls []*e2e.Call
	for range 4 {
		calls = append(calls, s.begin("start", "app", "--json"))
	}
	for _, c := range calls {
		c.AwaitStdout(`"event":"stage"`)
	}
	s.write("go", "")
	var outcomes []string
	for _, c := range calls {
		outcomes = append(outcomes, steps(c.Exits(0)))
	}
	slices.Sort(outcomes)
	proctest.Equal(t, "outcomes", fmt.Sprint(outcomes), "[app:start app:running app:start app:running app:start app:running app:start app:started]")
	proctest.Equal(t, "starts", s.read("starts"), "x\n")
}

func TestTwoUsersStartOneProcess(t *testing.T) {
	t.Parallel()
	nobody, s := proctest.Nobody(t), newStack(t, slow)
	first := s.begin("start", "app")
	s.await("starts", "x")
	// This user cannot see the mark in root's command, so only the lock holds it back.
	proctest.Must(s.t, os.Chmod(s.path("app.out"), 0o666))
	proctest.Must(s.t, os.Chmod(s.path("starts"), 0o666))
	cmd := s.command("start", "app", "--json")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
	second := e2e.Start(t, cmd).AwaitStdout(`"event":"stage"`)
	s.write("go", "")
	first.Exits(0)
	second.Exits(0).Ends("app", event.Running)
	proctest.Equal(t, "starts", s.read("starts"), "x\n")
}

func TestAServiceOutlivesItsTerminalAndInheritsNothing(t *testing.T) {
	t.Parallel()
	s := newStack(t, "services: {app: {match: ^sleep <app>, start: sleep <app>}}")
	caller := "trap '' HUP INT QUIT PIPE TERM TSTP USR2; exec 7>lock; env "
	if exec.Command("env", "--block-signal=USR1", "true").Run() == nil {
		caller += "--block-signal=USR1"
	}
	shell := s.inside(exec.Command("sh", "-c", "("+caller+" softstop start app --plain); echo $? >exit; read line"))
	terminal, err := pty.Start(shell)
	proctest.Must(s.t, err)
	go func() { _, _ = io.Copy(io.Discard, terminal) }()
	s.await("exit", "\n")
	proctest.Equal(t, "exit code", s.read("exit"), "0\n")
	// The kernel hangs up the terminal's foreground group when its session leader ends.
	proctest.Must(s.t, shell.Process.Signal(syscall.SIGHUP))
	_ = shell.Wait()
	terminal.Close()

	app := s.process("app")
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", app.PID))
	for i := range files {
		files[i], _ = os.Readlink(files[i])
	}
	proctest.Equal(t, "open files", fmt.Sprint(files), fmt.Sprint([]string{os.DevNull, s.path("app.out"), s.path("app.out")}))
	if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", app.PID)); !regexp.MustCompile(`SigBlk:\s0+\nSigIgn:\s0+\n`).Match(status) {
		t.Errorf("it blocks or ignores a signal:\n%s", status)
	}
	proctest.Equal(t, "has a terminal", app.Stat().Terminal, false)
}

func TestAFailedStartHoldsBackItsDependants(t *testing.T) {
	t.Parallel()
	s := newStack(t, `services:
  db: {port: <db>, start: "echo 'the disk is full' >&2; printf '\\033[2J'; exit 1"}
  app: {match: ^sleep <app>, start: sleep <app>, depends_on: db}
  other: {match: ^sleep <other>, start: sleep <other>}
`)
	s.run(5, "start", "--stack").Says("the disk is full", `\x1b[2J`, "exit status 1")
	s.run(3, "status", "app")
	s.run(0, "status", "other")
}

func TestOnlyAStartBringsInADependency(t *testing.T) {
	t.Parallel()
	s := newStack(t, `services:
  db: {match: ^sleep <db>, start: sleep <db>}
  app: {match: ^sleep <app>, start: sleep <app>, depends_on: db}
`)
	s.run(0, "restart", "app").Says("it depends on db, which is not running")
	s.run(3, "status", "db")
	s.run(0, "start", "app").Says("check that it is ready")
	s.run(0, "status", "db")
}

func TestRootRestartsWithTheOldGroups(t *testing.T) {
	t.Parallel()
	as, s := proctest.Nobody(t), newStack(t, "services: {app: {user: nobody, match: ^sleep <app>, start: sleep <app>}}")
	as.Groups = []uint32{77}
	cmd := exec.Command("sleep", fmt.Sprint(s.port("app")))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	old := proctest.Start(t, cmd)
	restart := s.command("restart", "app")
	restart.Env = append(restart.Env, "TOKEN=secret")
	e2e.Start(t, restart).Exits(0)
	old.Wait(t)
	app := s.process("app")
	proctest.Equal(t, "the new process", fmt.Sprint(app.Status().UID, app.Status().EGID, app.Status().Groups, app.Getenv("TOKEN")), "65534 65534 [77]")
}

func TestRestartRefusesBeforeItStopsAnything(t *testing.T) {
	t.Parallel()
	s := newStack(t, `services:
  sound: {match: ^sleep <sound>, start: sleep <sound>}
  silent: {match: ^sleep <silent>}
  missing: {match: ^sleep <missing>, start: ./absent.sh}
  homeless: {match: ^sleep <homeless>, start: sleep 1, dir: gone}
`)
	var running []*proctest.Process
	for _, name := range []string{"sound", "missing", "homeless"} {
		running = append(running, proctest.Start(t, exec.Command("sleep", fmt.Sprint(s.port(name)))))
	}
	for selector, why := range map[string]string{
		"silent": "no start command", "missing": "absent.sh", "homeless": "gone",
	} {
		s.run(2, "restart", "sound", selector).Says(why)
	}
	s.run(0, "restart", "sound", "--dry-run")
	if files, _ := os.ReadDir(s.dir); len(files) != 1 || slices.ContainsFunc(running, func(p *proctest.Process) bool { return !p.Running() }) {
		t.Fatalf("something was stopped, or made: %v", files)
	}
}
