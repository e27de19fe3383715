package stress

import (
	"bytes"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// trigger calls fire when a text is first written to it.
type trigger struct {
	text []byte
	fire func()
}

func (w *trigger) Write(p []byte) (int, error) {
	if w.fire != nil && bytes.Contains(p, w.text) {
		w.fire()
		w.fire = nil
	}
	return len(p), nil
}

func TestKilledSoftstopIsFinishedByTheNext(t *testing.T) {
	var interrupted, suspended atomic.Int64
	rounds(t, *kills, func(t *testing.T, _ int, r *rand.Rand) {
		trees := randomTrees(r, 20, false)
		for _, tree := range trees {
			for j := range tree {
				tree[j].suspended = false
				// One that forks since the first run and leaves at the second's drain can orphan a child between two
				// listings, which is a stated limit.
				if tree[j].term == forks {
					tree[j].drain = stays
				}
			}
		}
		c := assemble(t, trees, nil)
		first := c.command("--all", "--if-running", c.name)
		// The clock alone would seldom hit the short stages.
		moments := []struct {
			after  string
			within time.Duration
		}{{"", (drainMS + termMS) * time.Millisecond}, {`"signal":"TERM"`, 5 * time.Millisecond}, {`"stage":"kill","action"`, time.Millisecond}, {"is stuck", 5 * time.Millisecond}}
		moment := moments[r.IntN(len(moments))]
		delay := time.Duration(r.Int64N(int64(moment.within)))
		kill := func() {
			time.Sleep(delay)
			_ = first.Process.Kill()
		}
		if moment.after != "" {
			first.Stdout = &trigger{[]byte(moment.after), kill}
		}
		began := time.Now()
		proctest.Must(t, first.Start())
		if moment.after == "" {
			kill()
		}
		_ = first.Wait()
		lived := time.Since(began)
		if first.exit() < 0 {
			interrupted.Add(1)
		}

		lives, states := c.ledger(), c.living()
		for _, l := range lives {
			if states[l.pid] != "T" || !l.ended.IsZero() {
				continue
			}
			suspended.Add(1)
			if lived < termMS*time.Millisecond {
				t.Errorf("suspended before the kill stage: %+v", l)
			}
		}

		second := c.run(c.command("--all", "--if-running", c.name))
		if second.exit() != event.ExitDone && second.exit() != event.ExitLostWork {
			t.Errorf("the second run's exit code is %d: %s", second.exit(), &second.stderr)
		}
		c.finish()
		history := e2e.Command(t, "history")
		history.Env = second.Env
		if out, err := history.CombinedOutput(); err != nil {
			t.Errorf("history: %v: %s", err, out)
		}
	})
	t.Logf("%d runs were cut short, which left %d processes between STOP and KILL", interrupted.Load(), suspended.Load())
}
