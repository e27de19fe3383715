package jvm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// thorough runs every combination of versions, and each beside a plain kill, which takes some minutes.
var thorough = os.Getenv("SOFTSTOP_TEST_THOROUGH") != ""

// ledger is an app's own account: it prints "+NAME" for work that it accepts, and "-NAME" for work that it has done.
type ledger struct{ accepted, done []string }

func ledgerOf(apps ...*app) (l ledger) {
	for _, a := range apps {
		for line := range strings.Lines(a.Output()) {
			if name, ok := strings.CutPrefix(line, "+"); ok {
				l.accepted = append(l.accepted, strings.TrimSpace(name))
			} else if name, ok := strings.CutPrefix(line, "-"); ok {
				l.done = append(l.done, strings.TrimSpace(name))
			}
		}
	}
	return l
}

func (l ledger) lost() []string {
	return slices.DeleteFunc(slices.Clone(l.accepted), func(name string) bool { return slices.Contains(l.done, name) })
}

func (l ledger) twice() int {
	return len(l.accepted) - len(slices.Compact(slices.Sorted(slices.Values(l.accepted))))
}

func (l ledger) String() string {
	return fmt.Sprintf("%d accepted, %d lost, %d twice", len(l.accepted), len(l.lost()), l.twice())
}

// losesNothing requires that the apps have accepted work, and have done each piece once.
func losesNothing(t *testing.T, apps ...*app) {
	t.Helper()
	l := ledgerOf(apps...)
	t.Log("softstop:", l)
	if len(l.accepted) == 0 || len(l.lost()) > 0 || l.twice() > 0 {
		t.Errorf("%s: %q", l, l.lost())
	}
}

// accepts waits until the app has accepted more work of each kind.
func (a *app) accepts(more int, kinds ...string) {
	a.t.Helper()
	before := a.Output()
	for _, kind := range kinds {
		wanted := strings.Count(before, "+"+kind) + more
		proctest.Eventually(a.t, "it accepts more of "+kind, func() bool { return strings.Count(a.Output(), "+"+kind) >= wanted })
	}
}

// kill ends the app as an operator would without softstop.
func (a *app) kill() *app {
	a.t.Helper()
	a.Signal(a.t, syscall.SIGTERM)
	a.Wait(a.t)
	return a
}

// draining begins a stop with no flags, and waits until the agent has begun its drain.
func (a *app) draining() *e2e.Call {
	a.t.Helper()
	return e2e.Start(a.t, e2e.Command(a.t, "stop", a.pid, "--json")).AwaitStdout(`"phase":"drain`)
}

// drains requires a clean stop with no flags, in which no adapter has stepped aside.
func (a *app) drains(gates ...string) {
	a.t.Helper()
	c := a.draining()
	a.open(gates...)
	ends(a.t, c, event.Stopped, "TERM")
	for _, fault := range []string{"cannot", "unknown", "failed"} {
		if strings.Contains(notes(c), fault) {
			a.t.Errorf("the notes are:\n%s", notes(c))
		}
	}
	results := e2e.All[event.Result](c, "")
	a.t.Log("stopped in", results[0].Time.Sub(c.Events()[0].Time))
}

// callOff ends a stop with a signal to softstop, in a drain that work of this kind keeps from ending.
func (a *app) callOff(sig syscall.Signal, kind string, halfway func()) {
	a.t.Helper()
	a.open("hold")
	proctest.Eventually(a.t, "it holds work", func() bool {
		return slices.ContainsFunc(ledgerOf(a).lost(), func(name string) bool { return strings.HasPrefix(name, kind) })
	})
	c := a.draining()
	halfway()
	c.Signal(a.t, sig)
	c.Wait(a.t)
	proctest.Equal(a.t, "the signals", c.Signals(""), "")
	proctest.Must(a.t, os.Remove(filepath.Join(a.cmd.Dir, "hold")))
}
