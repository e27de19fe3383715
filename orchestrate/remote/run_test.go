package remote

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/fault"
)

const stack = `
services:
  proxy: {process: proxy, depends_on: [app]}
  app: {process: app, hosts: [a, b], depends_on: [db]}
  db: {process: db, hosts: [a]}
`

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestOrderHoldsAcrossHosts(t *testing.T) {
	inBubble(t, "depends_on", func(t *testing.T) {
		w := newWorld(t, stack)
		w.begin(event.VerbStop, 0, orchestrate.Selection{Stack: true}).ends(0, "proxy stopped", "app@a stopped", "app@b stopped", "db@a stopped")
		same(t, w.log, "0s stop proxy@", "3s stop app@a", "3s stop app@b", "6s stop db@a", "9s detach all@a", "9s detach all@b")
		same(t, w.machines["a"].history, "app stopped", "db stopped")
	})
	inBubble(t, "parallel", func(t *testing.T) {
		w := newWorld(t, "", "a, b", "c,a")
		r := w.begin(event.VerbRestart, 1, selecting("x"))
		r.ends(0, "x@a stopped", "x@a started", "x@b stopped", "x@b started", "x@c stopped", "x@c started")
		same(t, w.log[:6], "0s stop x@a", "3s start x@a", "6s stop x@b", "9s start x@b", "12s stop x@c", "15s start x@c")
		plan := r.events[0].Body.(event.Plan)
		for _, e := range r.events[1 : len(r.events)-1] {
			if plan.Targets[e.ID-1].Host != e.Host {
				t.Errorf("%+v has the ID of another host's target", e)
			}
		}
	})
}

func TestADependantOnAnotherHostIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		selected, stopped []string
		want              string
	}{
		{[]string{"app"}, nil, "app@a: proxy; app@b: proxy; "},
		{[]string{"app"}, []string{"proxy"}, ""},
		{[]string{"app", "proxy"}, nil, ""},
		{[]string{"db"}, nil, "db@a: app@b; "},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, stack)
			w.machines[here].absent = c.stopped
			job, err := w.prepare(event.VerbStop, 0, selecting(c.selected...))
			if err != nil {
				t.Fatal(err)
			}
			defer job.Close()
			got := ""
			for _, target := range job.Plan().Targets {
				for _, warning := range target.Warnings {
					got += event.Name(target.Host, target.Name) + ": " + strings.TrimSuffix(warning, " depends on it and is not being stopped") + "; "
				}
			}
			if got != c.want {
				t.Errorf("%v: got %q, want %q", c, got, c.want)
			}
		})
	}
}

func TestCommandsReachTheirTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a,b")
		r := w.begin(event.VerbStop, 0, selecting("x", "y"))
		time.Sleep(time.Second)
		for _, c := range []event.Command{{Op: event.Extend, ID: 4}, {Op: event.Pause}, {Op: event.Extend, ID: 5}} {
			r.Send(c)
		}
		r.Wait(time.Second)
		same(t, w.log[4:7], "1s extend y@b", "1s pause all@a", "1s pause all@b")
	})
}

// breaks are the ways in which a link goes.
var breaks = map[string]func(*machine){
	"closed": func(m *machine) { m.cut() },
	"silent": func(m *machine) { m.stalled.Store(true) },
}

func TestLostLink(t *testing.T) {
	for how, sever := range breaks {
		inBubble(t, how+" in a roll", func(t *testing.T) {
			w := newWorld(t, "", "a,b")
			r := w.begin(event.VerbRestart, 1, selecting("x", "y"))
			time.Sleep(time.Second)
			sever(w.machines["a"])
			r.ends(5, "x@a unknown", "y@a skipped", "x@b skipped", "y@b skipped")
			if !strings.Contains(fmt.Sprint(r.events), "because x@a ended as unknown") {
				t.Errorf("no reason names the lost target in %v", r.events)
			}
			if took := time.Since(w.began); took > time.Second+silence+beat {
				t.Errorf("the loss was noticed after %s", took)
			}
			w.end()
			same(t, w.machines["a"].history, "x stopped", "x started", "y skipped")
			same(t, w.machines["b"].history, "x skipped", "y skipped")
		})
		inBubble(t, how+" between the halves of a restart", func(t *testing.T) {
			w := newWorld(t, stack, "a")
			r := w.begin(event.VerbRestart, 0, selecting("app", "db"))
			time.Sleep(stepTime + time.Second)
			sever(w.machines["a"])
			r.ends(5, "app@a stopped", "db@a unknown", "app@a unknown")
			w.end()
			if got := strings.Join(w.machines["a"].history, ", "); got != "app stopped, db stopped, db started, app started" {
				t.Errorf("the host recorded %s", got)
			}
		})
		inBubble(t, how+" before what it depends on is stopped", func(t *testing.T) {
			w := newWorld(t, stack, "a")
			r := w.begin(event.VerbRestart, 0, selecting("app", "db"))
			time.Sleep(time.Second)
			sever(w.machines["a"])
			r.ends(5, "app@a unknown", "db@a skipped")
			w.end()
			same(t, w.machines["a"].history, "app stopped", "db skipped", "app started")
		})
		inBubble(t, how+" after the operator killed one that waited", func(t *testing.T) {
			w := newWorld(t, "", "a,b")
			r := w.begin(event.VerbStop, 1, selecting("x"))
			r.Send(event.Command{Op: event.Kill, ID: 2})
			time.Sleep(time.Second)
			sever(w.machines["b"])
			r.ends(5, "x@a stopped", "x@b unknown")
		})
	}
	inBubble(t, "of a host whose turn has not come", func(t *testing.T) {
		w := newWorld(t, "", "a,b,c")
		r := w.begin(event.VerbStop, 1, selecting("x"))
		time.Sleep(time.Second)
		w.machines["c"].cut()
		r.ends(5, "x@a stopped", "x@b skipped", "x@c skipped")
	})
	inBubble(t, "of a host that has finished", func(t *testing.T) {
		w := newWorld(t, "", "a,b,c")
		r := w.begin(event.VerbStop, 1, selecting("x"))
		time.Sleep(stepTime + time.Second)
		w.machines["a"].cut()
		r.ends(0, "x@a stopped", "x@b stopped", "x@c stopped")
	})
	inBubble(t, "in a watch", func(t *testing.T) {
		w := newWorld(t, "", "a")
		r := w.begin(event.VerbWatch, 0, selecting("x"))
		time.Sleep(time.Second)
		w.machines["a"].cut()
		r.ends(5, "x@a unknown")
		w.end()
		same(t, w.log, "0s stop x@a", "1s detach all@a")
		same(t, w.machines["a"].history)
	})
}

// Whenever a link goes, the console's outcomes agree with the host's, and nothing is left down.
func TestLostLinkAtAnyMoment(t *testing.T) {
	for seed := range uint64(60) {
		inBubble(t, fmt.Sprint(seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, stack)
			r := w.begin(event.VerbRestart, dice.IntN(3), orchestrate.Selection{Stack: true})
			time.Sleep(time.Duration(dice.IntN(24)) * time.Second)
			breaks[[]string{"closed", "silent"}[dice.IntN(2)]](w.machines[[]string{"a", "b"}[dice.IntN(2)]])
			r.Wait(time.Second)
			w.end()
			log := strings.Join(w.log, "\n") + "\n"
			for _, target := range []string{"proxy@", "app@a", "app@b", "db@a"} {
				stops, starts := strings.Count(log, " stop "+target+"\n"), strings.Count(log, " start "+target+"\n")
				shown := slices.Contains(outcomes(r.events), strings.TrimSuffix(target, "@")+" skipped")
				// A start is skipped, and said to be, only when what it depends on is not known to run.
				if stops > 1 || starts > stops || starts > 0 && shown || starts < stops && !shown {
					t.Errorf("%s: the outcomes are %q after\n%s", target, outcomes(r.events), log)
				}
			}
		})
	}
}

func TestIdleLinkStaysUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a")
		job, err := w.prepare(event.VerbStop, 0, selecting("x"))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		run, err := orchestrate.Begin(job)
		if err != nil || run.Wait(0).Exit != 0 {
			t.Fatal("the plan did not run after an hour at the prompt:", err)
		}
	})
}

func TestAbortEndsAHostThatOnlyBeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a")
		w.machines["a"].tamper = func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(`"job":`), []byte(`"x":`)) }
		r := w.begin(event.VerbStop, 0, selecting("x"))
		time.Sleep(time.Minute)
		r.Send(event.Command{Op: event.Abort})
		r.ends(5, "x@a unknown")
	})
}

func TestOneRefusalRefusesAll(t *testing.T) {
	inBubble(t, "unreachable", func(t *testing.T) {
		w := newWorld(t, "", "a,down,b")
		w.machines["b"].absent = []string{"x"}
		_, err := w.prepare(event.VerbStop, 0, selecting("x"))
		if err == nil || err.Error() != "down: cannot be reached" || fault.IsNoMatch(err) {
			t.Errorf("got %#v", err)
		}
	})
	inBubble(t, "no match", func(t *testing.T) {
		w := newWorld(t, "", "a,b")
		w.machines["b"].absent = []string{"x"}
		_, err := w.prepare(event.VerbStop, 0, selecting("x"))
		if refuses(t, err, `b: nothing matches "x"`, "--if-running"); !fault.IsNoMatch(err) {
			t.Error("it is not a failure to match")
		}
		job, err := w.Prepare(t.Context(), orchestrate.Request{Verb: event.VerbStop, Selection: selecting("x"), IfRunning: true})
		if err != nil {
			t.Fatal(err)
		}
		if run, err := orchestrate.Begin(job); err != nil || run.Wait(0).Counts[event.Stopped] != 1 {
			t.Error("--if-running did not stop it where it runs:", err)
		}
	})
	for _, host := range []string{"b", here} {
		inBubble(t, "claimed on "+host, func(t *testing.T) {
			w := newWorld(t, stack)
			w.machines[host].refusal = fault.New("another softstop has it")
			job, _ := w.prepare(event.VerbRestart, 0, orchestrate.Selection{Stack: true})
			_, err := orchestrate.Begin(job)
			refuses(t, err, onHost(host, "another softstop has it"))
			if a := w.machines["a"]; a.jobs.Load() != 0 || a.history != nil || strings.Contains(fmt.Sprint(w.log), " st") {
				t.Errorf("a has %d jobs and the history %q, after %q", a.jobs.Load(), a.history, w.log)
			}
		})
	}
	inBubble(t, "given up", func(t *testing.T) {
		w := newWorld(t, "", "a")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := w.Prepare(ctx, orchestrate.Request{Verb: event.VerbStop, Selection: selecting("x")})
		synctest.Wait()
		if refuses(t, err, "canceled"); w.machines["a"].jobs.Load() != 0 {
			t.Error("the host keeps the job")
		}
	})
}
