// Package console tests the built binary in a real pseudo-terminal.
package console

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/graceful"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui"
	"softstop.example/softstop/ui/e2e"
	"softstop.example/softstop/ui/termguard"
)

// The test binary is also the apps: "reporting NAME FOLDER" and "stubborn", and a console that is "panicking", or
// "crashing" in a goroutine that is not its own.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 4 && os.Args[1] == "reporting":
		reporting(os.Args[2], os.Args[3])
	case len(os.Args) > 1 && os.Args[1] == "stubborn":
		stubborn()
	case len(os.Args) == 2 && os.Args[1] == "panicking":
		termguard.Restore()
		// Every call of this host is a nil dereference.
		exit, _ := ui.Run(ui.Options{Host: struct{ orchestrate.Host }{}})
		os.Exit(exit)
	case len(os.Args) == 2 && os.Args[1] == "crashing":
		termguard.Restore()
		_, _ = ui.Run(ui.Options{Host: local.New(nil), Record: func(*event.Feed, func(string)) { panic("out of cheese") }})
	default:
		proctest.Main(m)
	}
}

// reporting has ten tasks and a hook, which end when files of their names appear in a folder.
func reporting(name, gates string) {
	pass := func(gate string) {
		for {
			if _, err := os.Stat(filepath.Join(gates, gate)); err == nil {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	app := graceful.New(name, graceful.Logger(slog.New(slog.DiscardHandler)))
	pool := app.Pool(name+"-pool", 2, graceful.Queue(10))
	for i := range 10 {
		_ = pool.Submit(context.Background(), func(context.Context) { pass([]string{"first", "second"}[i/5]) })
	}
	app.OnStop(name+"-hook", func(context.Context) error { pass("hook"); return nil }, graceful.Timeout(time.Minute))
	fmt.Println("ready")
	_ = app.Wait()
}

// stubborn says when each signal came, and obeys none.
func stubborn() {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM)
	fmt.Println("ready")
	for sig := range signals {
		fmt.Println(map[os.Signal]string{syscall.SIGUSR1: "USR1", syscall.SIGTERM: "TERM"}[sig], time.Now().UnixMilli())
	}
}

// program returns a path of that name that runs the test binary.
func program(t *testing.T, name string) string {
	t.Helper()
	self, err := os.Executable()
	path := filepath.Join(proctest.Dir(t), name)
	if err == nil {
		err = os.Symlink(self, path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

type app struct {
	*proctest.Process
	t     *testing.T
	gates string
}

func startApp(t *testing.T, name string, args ...string) *app {
	t.Helper()
	a := &app{Process: proctest.Start(t, exec.Command(program(t, name), args...)), t: t}
	a.Await(t, "ready")
	return a
}

func startReporting(t *testing.T, name string) *app {
	t.Helper()
	gates := t.TempDir()
	a := startApp(t, name, "reporting", name, gates)
	a.gates = gates
	return a
}

func (a *app) pid() string { return strconv.Itoa(a.PID) }

func (a *app) release(gates ...string) {
	for _, gate := range gates {
		if err := os.WriteFile(filepath.Join(a.gates, gate), nil, 0o600); err != nil {
			a.t.Fatal(err)
		}
	}
}

// got returns when a stubborn app got a signal.
func (a *app) got(signal string) time.Time {
	a.t.Helper()
	a.Await(a.t, signal)
	ms, _ := strconv.ParseInt(regexp.MustCompile(signal + ` (\d+)`).FindStringSubmatch(a.Output())[1], 10, 64)
	return time.UnixMilli(ms)
}

// session is softstop in a terminal, with a history of its own.
type session struct {
	*e2e.Terminal
	t     *testing.T
	state string
}

func newTerminal(t *testing.T) *session {
	t.Helper()
	return &session{e2e.NewTerminal(t), t, "XDG_STATE_HOME=" + t.TempDir()}
}

func (s *session) start(env []string, args ...string) *session {
	s.Run(e2e.Command(s.t, args...), append(env, s.state)...)
	return s
}

func open(t *testing.T, args ...string) *session {
	t.Helper()
	return newTerminal(t).start(nil, args...)
}

// recorded requires an exit code, and a text in the history.
func (s *session) recorded(exit int, texts ...string) {
	s.t.Helper()
	s.Exits(exit)
	cmd := e2e.Command(s.t, "history")
	cmd.Env = append(os.Environ(), s.state)
	e2e.Start(s.t, cmd).Exits(0).Says(texts...)
}
