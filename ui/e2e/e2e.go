// Package e2e drives the built softstop binary. The packages under it test the product as users call it.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
)

// Root is the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(proctest.Scratch(), "bin", "softstop")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, ".")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// Build builds softstop once, for a test that must not spend that time later.
func Build(t testing.TB) {
	t.Helper()
	_, err := build()
	proctest.Must(t, err)
}

// Binary returns the path of softstop, where every user can run it. It could then be called on anything, so the test
// needs namespaces.
func Binary(t testing.TB) string {
	t.Helper()
	proctest.NeedNamespaces(t)
	path, err := build()
	proctest.Must(t, err)
	return path
}

// Command prepares a call of softstop. The test needs namespaces unless the call names only its own processes, by PID.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if !proctest.Isolated() && !selectsOnly(proctest.Descends, args) {
		proctest.NeedNamespaces(t)
	}
	path, err := build()
	proctest.Must(t, err)
	return exec.Command(path, args...)
}

// harmlessFlags select nothing, and say whether each takes a value.
var harmlessFlags = map[string]bool{
	"--json": false, "--plain": false, "--yes": false, "--dry-run": false, "--drain-only": false, "--no-attach": false,
	"--drain": true, "--drain-timeout": true, "--term": true, "--term-timeout": true, "--kill": true,
	"--max-extend": true, "--ok-exit": true,
}

// selectsOnly reports whether a call acts on nothing but PIDs that pass a test. What it does not know, it distrusts.
func selectsOnly(own func(pid int) bool, args []string) bool {
	if len(args) == 0 || !slices.Contains([]string{"stop", "kill", "status", "watch", "logs"}, args[0]) {
		return false
	}
	selects := false
	for i := 1; i < len(args); i++ {
		name, _, joined := strings.Cut(args[i], "=")
		if takesValue, known := harmlessFlags[name]; known {
			if takesValue && !joined {
				i++
			}
			continue
		}
		pid, err := strconv.Atoi(args[i])
		if err != nil || !own(pid) {
			return false
		}
		selects = true
	}
	return selects
}

// Call is a softstop that has been started with no terminal.
type Call struct {
	*proctest.Process
	t      testing.TB
	stdout string
}

// Start starts a command. Its standard error is the Process's output.
func Start(t testing.TB, cmd *exec.Cmd) *Call {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd.Stdout = out
	c := &Call{Process: proctest.Start(t, cmd), t: t, stdout: out.Name()}
	t.Cleanup(func() {
		if text := c.Stdout(); t.Failed() {
			t.Logf("standard output of %s:\n%s", cmd, text[max(0, len(text)-8000):])
		}
	})
	return c
}

// Run calls softstop and requires an exit code.
func Run(t testing.TB, exit int, args ...string) *Call {
	t.Helper()
	return Start(t, Command(t, args...)).Exits(exit)
}

// Exits waits for the call to end and requires an exit code.
func (c *Call) Exits(want int) *Call {
	c.t.Helper()
	if got := c.Wait(c.t); got.ExitStatus() != want {
		c.t.Fatalf("exit code %d (status %#x), want %d", got.ExitStatus(), got, want)
	}
	return c
}

// Stdout is the standard output so far.
func (c *Call) Stdout() string { return proctest.ReadFile(c.stdout) }

// Says requires each text to be in the standard output or error.
func (c *Call) Says(texts ...string) *Call {
	c.t.Helper()
	for _, text := range texts {
		if !strings.Contains(c.Stdout()+c.Output(), text) {
			c.t.Fatalf("the output lacks %q", text)
		}
	}
	return c
}

// AwaitStdout waits until the standard output holds text.
func (c *Call) AwaitStdout(text string) *Call {
	c.t.Helper()
	proctest.Eventually(c.t, "softstop prints "+text, func() bool { return strings.Contains(c.Stdout(), text) })
	return c
}

// Events reads the whole lines that --json has written so far.
func (c *Call) Events() (events []event.Event) {
	c.t.Helper()
	for line := range strings.Lines(c.Stdout()) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			c.t.Fatalf("%v in %s", err, line)
		}
		events = append(events, e)
	}
	return events
}

// Timed is the body of an event together with the event.
type Timed[B event.Body] struct {
	event.Event
	Is B
}

// All returns the events of one kind about a target, or about any if target is "".
func All[B event.Body](c *Call, target string) (found []Timed[B]) {
	c.t.Helper()
	for _, e := range c.Events() {
		if body, ok := e.Body.(B); ok && (target == "" || e.Target == target) {
			found = append(found, Timed[B]{e, body})
		}
	}
	return found
}

// Ends requires the outcome of a target's last result, and returns that result.
func (c *Call) Ends(target string, want event.Outcome) event.Result {
	c.t.Helper()
	results := All[event.Result](c, target)
	if len(results) == 0 || results[len(results)-1].Is.Outcome != want {
		c.t.Fatalf("results of %q: %+v, want %s", target, results, want)
	}
	return results[len(results)-1].Is
}

// Signals lists the signals that went to a target, in order and joined by spaces.
func (c *Call) Signals(target string) string {
	c.t.Helper()
	var names []string
	for _, sent := range All[event.Signal](c, target) {
		names = append(names, sent.Is.Signal)
	}
	return strings.Join(names, " ")
}
