package console

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
	"softstop.example/softstop/ui/terminal"
)

const stageTime = 1500 * time.Millisecond

// draining returns a console whose confirmed stop of a stubborn app has just begun.
func draining(t *testing.T, stage time.Duration, flags ...string) (*session, *app) {
	a := startApp(t, "stubborn", "stubborn")
	s := open(t, append([]string{"stop", a.pid(), "--drain", "USR1", "--drain-timeout", stage.String(), "--term-timeout", stage.String()}, flags...)...)
	s.Sees("y stop now")
	s.Press("y")
	a.got("USR1")
	return s, a
}

func TestThePlanGoesOnWithoutItsTerminal(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*session){
		"hang-up":        func(s *session) { s.HangUp() },
		"HUP":            func(s *session) { s.Signal(s.t, syscall.SIGHUP) },
		"TSTP":           func(s *session) { s.Signal(s.t, syscall.SIGTSTP) },
		"stalled reader": func(s *session) { s.Stall() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, a := draining(t, stageTime)
			lose(s)
			if status := a.Wait(t); status.Signal() != syscall.SIGKILL {
				t.Fatalf("status %#x", status)
			}
			// The upper bound only has to tell the schedule from one that waited until the terminal was given up.
			if took := time.Since(a.got("USR1")); took < stageTime || took > terminal.StallAfter {
				t.Fatalf("killed %s after its drain began", took)
			}
			a.got("TERM")
			s.recorded(4, "killed")
			if name != "hang-up" {
				s.ModesAreRestored()
			}
		})
	}
}

func TestQuittingAsksAndLetsThePlanGoOn(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "left-alone")
	s := open(t, "stop", "--yes", "--drain-timeout", "50s", a.pid())
	s.Sees("left-alone drain")
	s.Press("q").Sees("let it go on")
	s.Press("y").Sees("The plan goes on")
	s.IsRestored()
	a.release("first", "second", "hook")
	s.Exits(0).Sees("Ended: 1 stopped")
}

func TestPausedOrHeldTargetOutlivesTheTerminal(t *testing.T) {
	t.Parallel()
	for name, play := range map[string]func(*testing.T) (*session, *app){
		"paused at a hang-up": func(t *testing.T) (*session, *app) {
			s, a := draining(t, time.Minute)
			s.Press("p").Sees("paused")
			s.HangUp()
			return s, a
		},
		"held behind a stalled reader": func(t *testing.T) (*session, *app) {
			s, a := draining(t, stageTime, "--kill", "never")
			s.Stall()
			s.Press("\x1b") // makes it draw, should the board be still by now
			return s, a
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, a := play(t)
			s.Exits(5)
			if !a.Running() {
				t.Fatal("it was killed")
			}
		})
	}
}

func TestRestartStartsAfterAHangUp(t *testing.T) {
	t.Parallel()
	a, dir := startReporting(t, "phoenix"), proctest.Dir(t)
	file := filepath.Join(dir, "softstop.yaml")
	yaml := fmt.Sprintf("services:\n  phoenix:\n    process: phoenix\n    start: %s reporting phoenix %s\n    log: log\n", program(t, "phoenix"), a.gates)
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	s := open(t, "restart", "--yes", "-c", file, "--drain-timeout", "50s", "phoenix")
	s.Sees("phoenix drain")
	s.HangUp()
	a.release("first", "second", "hook")
	s.recorded(0, "started")
	proctest.Eventually(t, "the new process is ready", func() bool {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		return strings.Contains(string(log), "ready")
	})
	e2e.Run(t, 0, "stop", "-c", file, "phoenix")
}

func TestAbort(t *testing.T) {
	t.Parallel()
	for name, abort := range map[string]func(*session){
		"Ctrl-C": func(s *session) { s.Press("\x03") },
		"TERM":   func(s *session) { s.Signal(s.t, syscall.SIGTERM) },
	} {
		for _, stalled := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " stalled ", stalled), func(t *testing.T) {
				t.Parallel()
				s, a := draining(t, time.Minute)
				if stalled {
					s.Stall()
				}
				abort(s)
				s.Exits(5).ModesAreRestored()
				if !a.Running() || strings.Contains(a.Output(), "TERM") {
					t.Fatalf("the abort went further: %s", a.Output())
				}
				s.recorded(5, "aborted")
				if !stalled {
					s.Sees(`Left drained but running: stubborn \(` + a.pid())
					s.IsRestored()
				}
			})
		}
	}
}

func TestABackgroundJobLeavesTheTerminalAlone(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "backgrounded")
	a.release("first", "second", "hook")
	shell := exec.Command(proctest.Need(t, "bash"), "-mc", `"$0" stop --yes "$1" & wait $!`, e2e.Binary(t), a.pid())
	newTerminal(t).Run(shell).Exits(0).Sees("backgrounded: stopped")
}

func TestAPanicRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	s := newTerminal(t)
	s.Resize(200, 80)
	s.Run(exec.Command(program(t, "console"), "panicking")).Exits(2).Sees("the console crashed: .*nil pointer")
	s.IsRestored()
}

func TestAPanicInAnyGoroutineRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	a := startApp(t, "witness", "stubborn")
	s := newTerminal(t)
	s.Resize(200, 80)
	// The shell is the next to use the terminal, and looks at it the moment that softstop has gone.
	s.Run(exec.Command("sh", "-c", `was=$(stty -g); "$0" crashing; code=$?; test "$was" = "$(stty -g)" && exit $code`, program(t, "console")))
	s.After("", "filter").After("/"+a.pid()+"\rs", "y stop now").Press("y").Exits(2).IsRestored()
	s.Sees("panic: out of cheese", "fixture_test.go")
}

// This guards the order of initialisation on which ui/termguard depends.
func TestNoCommandQueriesTheTerminal(t *testing.T) {
	t.Parallel()
	a := startApp(t, "unasked", "stubborn")
	find := open(t, "find", a.pid())
	find.Exits(0).Sees(a.pid())
	list := open(t, a.pid())
	list.Sees("unasked")
	list.Press("q").Exits(0).IsRestored()
	if query := regexp.MustCompile(`\x1b(\]|\[[0-9?>]*[nc])`).FindString(find.Bytes() + list.Bytes()); query != "" {
		t.Fatalf("the terminal was asked %q", query)
	}
}
