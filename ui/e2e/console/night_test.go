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
	s.sees("y stop now")
	s.press("y")
	a.got("USR1")
	return s, a
}

func TestThePlanGoesOnWithoutItsTerminal(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*session){
		"hang-up":        func(s *session) { s.master.Close() },
		"HUP":            func(s *session) { s.Signal(s.t, syscall.SIGHUP) },
		"TSTP":           func(s *session) { s.Signal(s.t, syscall.SIGTSTP) },
		"stalled reader": (*session).stall,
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
			if s.exits(4).recorded("killed"); name != "hang-up" {
				s.modesAreRestored()
			}
		})
	}
}

func TestQuittingAsksAndLetsThePlanGoOn(t *testing.T) {
	t.Parallel()
	a := startReporting(t, "left-alone")
	s := open(t, "stop", "--yes", "--drain-timeout", "50s", a.pid())
	s.sees("left-alone drain")
	s.press("q").sees("let it go on")
	s.press("y").sees("The plan goes on")
	s.isRestored()
	a.release("first", "second", "hook")
	s.exits(0).sees("Ended: 1 stopped")
}

func TestPausedOrHeldTargetOutlivesTheTerminal(t *testing.T) {
	t.Parallel()
	for name, play := range map[string]func(*testing.T) (*session, *app){
		"paused at a hang-up": func(t *testing.T) (*session, *app) {
			s, a := draining(t, time.Minute)
			s.press("p").sees("paused")
			s.master.Close()
			return s, a
		},
		"held behind a stalled reader": func(t *testing.T) (*session, *app) {
			s, a := draining(t, stageTime, "--kill", "never")
			s.stall()
			s.press("\x1b") // makes it draw, should the board be still by now
			return s, a
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, a := play(t)
			if s.exits(5); !a.Running() {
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
	s.sees("phoenix drain")
	s.master.Close()
	a.release("first", "second", "hook")
	s.exits(0).recorded("started")
	proctest.Eventually(t, "the new process is ready", func() bool {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		return strings.Contains(string(log), "ready")
	})
	e2e.Run(t, 0, "stop", "-c", file, "phoenix")
}

func TestAbort(t *testing.T) {
	t.Parallel()
	for name, abort := range map[string]func(*session){
		"Ctrl-C": func(s *session) { s.press("\x03") },
		"TERM":   func(s *session) { s.Signal(s.t, syscall.SIGTERM) },
	} {
		for _, stalled := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " stalled ", stalled), func(t *testing.T) {
				t.Parallel()
				s, a := draining(t, time.Minute)
				if stalled {
					s.stall()
				}
				abort(s)
				if s.exits(5).modesAreRestored(); !a.Running() || strings.Contains(a.Output(), "TERM") {
					t.Fatalf("the abort went further: %s", a.Output())
				}
				if s.recorded("aborted"); !stalled {
					s.sees(`Left drained but running: stubborn \(` + a.pid())
					s.isRestored()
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
	newTerminal(t).run(shell).exits(0).sees("backgrounded: stopped")
}

func TestAPanicRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	s := newTerminal(t)
	s.resize(200, 80)
	s.run(exec.Command(program(t, "console"), "panicking")).exits(2).sees("the console crashed: .*nil pointer")
	s.isRestored()
}

// This guards the order of initialisation on which ui/termguard depends.
func TestNoCommandQueriesTheTerminal(t *testing.T) {
	t.Parallel()
	a := startApp(t, "unasked", "stubborn")
	find := open(t, "find", a.pid())
	find.exits(0).sees(a.pid())
	list := open(t, a.pid())
	list.sees("unasked")
	list.press("q").exits(0).isRestored()
	if query := regexp.MustCompile(`\x1b(\]|\[[0-9?>]*[nc])`).FindString(find.bytes() + list.bytes()); query != "" {
		t.Fatalf("the terminal was asked %q", query)
	}
}
