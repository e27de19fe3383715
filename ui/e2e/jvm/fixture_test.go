// Package jvm tests the built binary on real JVMs, and on Go apps that use the library.
package jvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/graceful"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// The test binary is also the Go apps, "faulty" and "wedged".
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "app" {
		proctest.Main(m)
	}
	app := graceful.New("orders", graceful.Logger(slog.New(slog.DiscardHandler)))
	if os.Args[2] == "faulty" {
		_ = app.Pool("deaf", 1).Submit(context.Background(), func(context.Context) { wedge() })
		app.OnStop("throws", func(context.Context) error { panic(errors.New("disk full")) })
		app.OnStop("hangs", func(context.Context) error { wedge(); return nil }, graceful.After("throws"))
		app.OnStop("last", func(context.Context) error { fmt.Println("last"); return nil }, graceful.After("hangs"))
	}
	fmt.Println("ready")
	if os.Args[2] == "wedged" {
		wedge()
	}
	_ = app.Wait()
}

//go:noinline
func wedge() { time.Sleep(time.Hour) }

func goApp(t *testing.T, scenario string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	proctest.Must(t, err)
	return exec.Command(self, "app", scenario)
}

// holds requires the parts to be in text, in this order.
func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%.4000s", part, text)
		}
	}
}

// parallel runs a subtest beside the others.
func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func onJDKs(t *testing.T, test func(t *testing.T, jdk int), jdks ...int) {
	t.Parallel()
	for _, jdk := range jdks {
		parallel(t, fmt.Sprint("jdk", jdk), func(t *testing.T) { test(t, jdk) })
	}
}

type app struct {
	*proctest.Process
	t   *testing.T
	cmd *exec.Cmd
	pid string
}

func launch(t *testing.T, cmd *exec.Cmd) *app {
	t.Helper()
	proctest.Anywhere(t)
	e2e.Build(t)
	p := proctest.Start(t, cmd)
	return &app{Process: p, t: t, cmd: cmd, pid: strconv.Itoa(p.PID)}
}

func start(t *testing.T, cmd *exec.Cmd) *app {
	t.Helper()
	return launch(t, cmd).ready()
}

// ready waits until the app says so. On a busy machine, a large one needs more than the usual patience.
func (a *app) ready() *app {
	a.t.Helper()
	limit := time.Now().Add(3 * proctest.Patience)
	for a.Running() && time.Now().Before(limit) && !strings.Contains(a.Output(), "ready\n") {
		time.Sleep(5 * time.Millisecond)
	}
	a.Await(a.t, "ready\n")
	return a
}

// nohup starts an app as a script does, so that it ignores HUP, INT and QUIT, and the script has gone.
func nohup(t *testing.T, cmd *exec.Cmd) *app {
	t.Helper()
	script := exec.Command("sh", append([]string{"-c", `nohup "$@" & echo $! >pid`, "sh"}, cmd.Args...)...)
	script.Dir = cmd.Dir
	a := start(t, script)
	a.Wait(t)
	pid, err := os.ReadFile(cmd.Dir + "/pid")
	proctest.Must(t, err)
	a.pid = strings.TrimSpace(string(pid))
	return a
}

func (a *app) open(gates ...string) *app {
	a.t.Helper()
	javatest.Open(a.t, a.cmd, gates...)
	return a
}

// begin starts a command on the app. No deadline passes in it unless flags shorten one.
func (a *app) begin(verb string, flags ...string) *e2e.Call {
	a.t.Helper()
	return e2e.Start(a.t, e2e.Command(a.t, append([]string{verb, a.pid, "--json", "--drain-timeout=1m", "--term-timeout=1m"}, flags...)...))
}

// stop requires an outcome, with its exit code, and the signals that led to it.
func (a *app) stop(outcome event.Outcome, signals string, flags ...string) *e2e.Call {
	a.t.Helper()
	return ends(a.t, a.begin("stop", flags...), outcome, signals)
}

func ends(t *testing.T, c *e2e.Call, outcome event.Outcome, signals string) *e2e.Call {
	t.Helper()
	c.Exits(outcome.Exit(event.VerbStop)).Ends("", outcome)
	proctest.Equal(t, "the signals", c.Signals(""), signals)
	return c
}

// attached reports whether the JVM has been asked to attach, by the socket that it opens then.
func (a *app) attached() bool {
	_, err := os.Stat("/tmp/.java_pid" + a.pid)
	return err == nil
}

func notes(c *e2e.Call) string {
	var text strings.Builder
	for _, note := range e2e.All[event.Note](c, "") {
		fmt.Fprintln(&text, note.Is.Text)
	}
	return text.String()
}

// reported lists the last state of each pool and hook.
func reported(c *e2e.Call) string {
	states := map[string]report.State{}
	for _, pool := range e2e.All[event.Pool](c, "") {
		states["pool "+pool.Is.Name] = pool.Is.State
	}
	for _, hook := range e2e.All[event.Hook](c, "") {
		if !hook.Is.Action {
			states["hook "+hook.Is.Name] = hook.Is.State
		}
	}
	var all []string
	for name, state := range states {
		all = append(all, name+" "+string(state))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

// waited requires that a signal came no sooner than the last deadline of the stage before it.
func waited(t *testing.T, c *e2e.Call, stage report.Stage, signal string) {
	t.Helper()
	var deadline time.Time
	for _, e := range e2e.All[event.Countdown](c, "") {
		if e.Is.Stage == stage {
			deadline = e.Is.Deadline
		}
	}
	for _, sent := range e2e.All[event.Signal](c, "") {
		if sent.Is.Signal == signal && (deadline.IsZero() || sent.Time.Before(deadline)) {
			t.Errorf("%s came at %s, and the %s stage's deadline was %s", signal, sent.Time, stage, deadline)
		}
	}
}

// evidence reads the private file that a result names.
func evidence(t *testing.T, result event.Result) string {
	t.Helper()
	info, err := os.Stat(result.Evidence)
	proctest.Must(t, err)
	proctest.Equal(t, "the evidence's mode", info.Mode(), 0o600)
	text, err := os.ReadFile(result.Evidence)
	proctest.Must(t, err)
	return string(text)
}

// console is the console in a terminal.
type console struct {
	*proctest.Process
	t      *testing.T
	keys   *os.File
	screen *vt.SafeEmulator
}

// console opens the console on the app, and confirms its stop.
func (a *app) console(flags ...string) *console {
	t := a.t
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		proctest.Missing(t, "a pseudo-terminal")
	}
	defer tty.Close()
	proctest.Must(t, pty.Setsize(tty, &pty.Winsize{Cols: 160, Rows: 40}))
	c := &console{t: t, keys: master, screen: vt.NewSafeEmulator(160, 40)}
	go func() { _, _ = io.Copy(c.screen, master) }()
	go func() { _, _ = io.Copy(master, c.screen) }()
	t.Cleanup(func() {
		if master.Close(); t.Failed() {
			t.Logf("the screen:\n%s", c.text())
		}
	})
	cmd := e2e.Command(t, append([]string{a.pid, "--drain-timeout=1m", "--term-timeout=1m"}, flags...)...)
	cmd.Env = append(os.Environ(), "TERM=xterm-256color")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setctty: true}
	c.Process = proctest.Start(t, cmd)
	c.sees(" " + a.pid + " ").press("s").sees("terminate")
	proctest.Equal(t, "whether the list or the plan has attached", a.attached(), false)
	return c.press("y")
}

func (c *console) text() string { return ansi.Strip(c.screen.Render()) }

func (c *console) press(keys string) *console {
	c.t.Helper()
	_, err := c.keys.WriteString(keys)
	proctest.Must(c.t, err)
	return c
}

// sees waits until the screen matches each pattern.
func (c *console) sees(patterns ...string) *console {
	c.t.Helper()
	for _, pattern := range patterns {
		re := regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +"))
		proctest.Eventually(c.t, "the screen shows "+pattern, func() bool { return re.MatchString(c.text()) })
	}
	return c
}

// quits leaves the console once the stop has ended.
func (c *console) quits(outcome event.Outcome) {
	c.t.Helper()
	c.sees("1 " + string(outcome)).press("q")
	proctest.Equal(c.t, "the exit code", c.Wait(c.t).ExitStatus(), outcome.Exit(event.VerbStop))
}

func hooksNamed(c *e2e.Call, name string) (reports []report.Hook) {
	for _, hook := range e2e.All[event.Hook](c, "") {
		if hook.Is.Name == name {
			reports = append(reports, hook.Is.Hook)
		}
	}
	return reports
}
