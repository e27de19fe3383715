package action_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

func run(t *testing.T, c action.Command) (lines []string, err error) {
	t.Helper()
	err = c.Run(t.Context(), func(line string) { lines = append(lines, line) })
	return lines, err
}

func lastLine(t *testing.T, c action.Command) string {
	t.Helper()
	lines, err := run(t, c)
	if err != nil || len(lines) == 0 {
		t.Fatalf("%s: %q, %v", c, lines, err)
	}
	return lines[len(lines)-1]
}

func TestDetailIsTheLatestLine(t *testing.T) {
	for script, want := range map[string]string{
		`echo one; echo two >&2; echo; echo "  "`: "two",
		`printf '10%%\r50%%\r'`:                   "50%",
		`printf 'no end'`:                         "no end",
		`echo "$VALUE"`:                           "$(echo text); `x`",
		`cat; test -t 1 || pwd`:                   "/tmp",
		`printf '%0900d\n' 0`:                     strings.Repeat("0", 200),
	} {
		if got := lastLine(t, action.Command{Argv: action.Shell(script), Dir: "/tmp", Env: []string{"VALUE=$(echo text); `x`"}}); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestAFloodIsThinnedOut(t *testing.T) {
	lines, err := run(t, action.Command{Argv: []string{"seq", "200000"}})
	if err != nil || len(lines) > 500 || lines[len(lines)-1] != "200000" {
		t.Fatalf("%d lines, %v", len(lines), err)
	}
}

func TestErrorsHoldTheStatusAndNoOutput(t *testing.T) {
	for want, c := range map[string]action.Command{
		"exit status 3": {Argv: action.Shell("echo secret; exit 3")},
		"ended by TERM": {Argv: action.Shell("kill $$")},
		"cannot run absent: executable file not found in $PATH":    {Argv: []string{"absent", "secret"}},
		"cannot run /bin/sh in /absent: no such file or directory": {Argv: action.Shell("secret"), Dir: "/absent"},
		"the command is empty": {},
	} {
		if _, err := run(t, c); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func pidsIn(path string) (pids []int) {
	text, _ := os.ReadFile(path)
	for word := range strings.FieldsSeq(string(text)) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

func running(pid int) bool { return proc.Read(proc.Default(), pid).Running() }

func TestTheDeadlineEndsAllThatItStarted(t *testing.T) {
	proctest.Anywhere(t)
	proctest.Need(t, "setsid")
	dir, bystander := proctest.Dir(t), proctest.Start(t, exec.Command("sleep", "100"))
	ctx, cancel := context.WithCancel(t.Context())
	err := action.Command{Dir: dir, Argv: action.Shell(`trap '' TERM
		echo $$ >pids
		sleep 100 & echo $! >>pids
		setsid env -i sleep 100 & echo $! >>pids
		(env -i sleep 100 & echo $! >>pids)
		(setsid sleep 100 & echo $! >>pids)
		echo forked; wait`)}.Run(ctx, func(string) { cancel() })
	pids := pidsIn(filepath.Join(dir, "pids"))
	if !errors.Is(err, context.Canceled) || len(pids) != 5 {
		t.Fatalf("%v, with %v", err, pids)
	}
	for i, pid := range pids {
		proctest.Eventually(t, "process "+strconv.Itoa(i)+" ends", func() bool { return !running(pid) })
	}
	if !bystander.Running() {
		t.Fatal("a bystander was killed")
	}
}

func TestWhatIsLeftInTheBackgroundGoesOn(t *testing.T) {
	dir := proctest.Dir(t)
	lastLine(t, action.Command{Dir: dir, Argv: action.Shell(`(until test -e go; do sleep 0.01; done; seq 50000 && echo 1 >done) & echo left`)})
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	proctest.Eventually(t, "it writes and finishes", func() bool { return pidsIn(filepath.Join(dir, "done")) != nil })
}

func TestAnotherUserGetsNothingOfRoots(t *testing.T) {
	nobody := proctest.Nobody(t)
	t.Setenv("TOKEN", "secret")
	as := &inside.User{UID: int(nobody.Uid), GID: int(nobody.Gid), Groups: []int{77}}
	got := lastLine(t, action.Command{User: as, Dir: "/", Env: []string{"OWN=1"}, Argv: action.Shell(`echo "$(id -u) $(id -G) $USER [$TOKEN] $OWN"; test "$HOME" != ~root`)})
	if want := "65534 65534 77 nobody [] 1"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	if got := lastLine(t, action.Command{Argv: action.Shell("echo $TOKEN")}); got != "secret" {
		t.Fatalf("softstop's own user got %q", got)
	}
}
