package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

// planScene plays at the plan for some workers and redis-server, whose warning is the only one.
func planScene(t *testing.T, name string, workers int, play func(o *operator)) {
	t.Run(name, func(t *testing.T) {
		scene(t, func(t *testing.T) {
			m := crowd(workers)
			m.rows = append(m.rows, process(977, "redis-server", "redis", "redis-server"))
			play(open(t, m, Options{Job: m.job(event.VerbStop)}))
		})
	})
}

func TestPlanScreen(t *testing.T) {
	planScene(t, "thirteen targets fit, under the warning", 12, func(o *operator) {
		o.sees("1 warning ! redis-server: 2 clients", "first app1000", "last redis-server", "!↓ more", "!up to 10s")
		o.press("enter").sees("app1000 PID 1000 app request → TERM → KILL drain socket request, up to 10s")
	})
	planScene(t, "few targets begin with their details", 1, func(o *operator) { o.sees("waits for app1000 (its client)") })
	planScene(t, "every line can be reached", 30, func(o *operator) {
		o.sees("↓ more").press("d")
		var seen strings.Builder
		for range 40 {
			seen.WriteString(o.press("down").screen())
		}
		for pid := 1000; pid < 1030; pid++ {
			if !strings.Contains(seen.String(), fmt.Sprint("PID ", pid)) {
				o.Fatalf("%d was never shown", pid)
			}
		}
		o.sees("a data store is never killed", "!↓ more").press("g").sees("redis-server: 2 clients")
	})
}

func TestOneKeyMakesARestartRoll(t *testing.T) {
	listScene(t, "", func(o *operator) {
		o.press("down space down space r").sees("o one at a time").press("o").sees("restart 2 targets, 1 at a time", "o all at once")
		o.press("y").jobs[1].says(1, ends(event.Stopped, 20))
		o.settle()
		o.sees("redis-server waits for orders.jar to be back", "!waits for redis-server")
		if !o.jobs[0].closed || o.jobs[0].emit != nil {
			o.Fatal("the first plan was begun, or left open")
		}
	})
}

func TestExpectedTime(t *testing.T) {
	listScene(t, "from the history", func(o *operator) {
		recordStop(o.T, o.machine, time.Hour, ends(event.Stopped, 13_900), 4120)
		o.press("s").sees("Plan: stop 1 target, about 14s (1m5s at worst)", "from the history")
	})
	listScene(t, "from a backlog and its rate", func(o *operator) {
		backlog := func(completed int64) orchestrate.Activity {
			pools := []report.Pool{{Name: "workers", Queued: 60, Completed: completed}}
			return orchestrate.Activity{Busy: new(60), App: &orchestrate.App{Pools: pools}}
		}
		o.change(func() { o.details.Row, o.activity = o.rows[1], backlog(0) })
		o.press("s").sees("!at worst").change(func() { o.activity = backlog(3) })
		o.wait(time.Second)
		o.sees("about 6s", "60 in hand")
	})
	listScene(t, "that is a guess says so", func(o *operator) { o.press("s").sees("about 1s", "is a guess") })
}
