package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/lipgloss"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/fault"
)

const nginx, orders, redis event.ID = 1, 2, 3

// boardScene plays at a stop in which nginx terminates, orders.jar drains and redis-server waits for it.
func boardScene(t *testing.T, name string, play func(o *operator, j *job)) {
	t.Run(name, func(t *testing.T) {
		scene(t, func(t *testing.T) {
			o, j := openBoard(t, webHost(), event.VerbStop, 4120, 4388, 977)
			j.says(nginx, stage(report.Terminate, 10*time.Second))
			j.says(orders, stage(report.Drain, 10*time.Second))
			o.settle()
			play(o, j)
		})
	})
}

func TestCommands(t *testing.T) {
	for keys, want := range map[string]string{
		"e p a":             "extend 0, pause 0, abort 0",
		"down down e p a":   "extend 2, pause 2, abort 2",
		"down up a":         "abort 0",
		"down enter e":      "extend 1",
		"down down n":       "",
		"down down n y":     "next 2",
		"down down n n y":   "",
		"G n y":             "next 3",
		"K n n":             "",
		"K y n n":           "kill 1, kill 2",
		"down n":            "",
		"down n y":          "kill 1",
		"down n n y":        "",
		"n":                 "",
		"n y y":             "next 2",
		"K":                 "",
		"Ky":                "",
		"K esc y":           "",
		"K y":               "kill 1, kill 2",
		"K y n":             "kill 1, kill 2",
		"K y y":             "kill 1, kill 2, kill 3",
		"G K y":             "kill 3",
		"q e p esc":         "",
		"q a":               "abort 0",
		"K ctrl+c":          "abort 0",
		"down enter ctrl+c": "abort 0",
	} {
		boardScene(t, keys, func(o *operator, j *job) { o.press(keys).sent(j, want) })
	}
	boardScene(t, "a data store is named", func(o *operator, _ *job) {
		o.press("K").sees("Kill nginx, orders.jar now?").press("y").sees("Kill redis-server? It is a data store")
	})
	boardScene(t, "a late y does not fall on the data store", func(o *operator, j *job) {
		o.press("K")
		j.says(nginx, ends(event.Stopped, 20))
		j.says(orders, ends(event.Stopped, 20))
		o.settle()
		o.press("y").sent(j, "")
	})
	boardScene(t, "a late n does not skip a drain", func(o *operator, j *job) {
		o.press("down K up")
		j.says(nginx, ends(event.Stopped, 20))
		o.settle()
		o.press("n").sees("the question had ended").press("up n").sees("End the drain of orders.jar now?").sent(j, "")
	})
	boardScene(t, "a late y does not end the next stage", func(o *operator, j *job) {
		o.press("n")
		j.says(orders, stage(report.Terminate, time.Second))
		o.settle()
		o.press("y").sent(j, "")
	})
	boardScene(t, "a late a does not abort the others", func(o *operator, j *job) {
		j.says(nginx, event.Countdown{Stage: report.Terminate, Held: true})
		o.settle()
		j.says(nginx, ends(event.Stopped, 20))
		o.settle()
		o.press("a").sent(j, "")
		o.press("a").sent(j, "abort 0")
	})
	boardScene(t, "a blocked terminal delays no key", func(o *operator, j *job) {
		o.blocked = true
		o.press("down a").sees("Keys act on all").sent(j, "abort 1")
		o.blocked = false
		o.send(redrawMsg{})
		o.sees("Keys act on nginx")
	})
	boardScene(t, "a question ends with its target", func(o *operator, j *job) {
		o.press("down K").sees("Kill nginx")
		j.says(nginx, ends(event.Stopped, 20))
		o.settle()
		o.sees("!Kill nginx", "!K kill").press("y").sent(j, "")
	})
}

func TestCountdown(t *testing.T) {
	boardScene(t, "falls, and warns near the kill", func(o *operator, _ *job) {
		o.wait(time.Second)
		o.sees("▶ nginx terminate ███████░ 9.0s left → kill")
		o.wait(6100 * time.Millisecond)
		o.sees("7.1s ! nginx terminate ██░░░░░░ 2.9s left", "▶ orders.jar drain")
	})
	boardScene(t, "freezes, and then nothing is drawn", func(o *operator, j *job) {
		j.says(nginx, event.Countdown{Stage: report.Terminate, Paused: true, LeftMS: 4200})
		j.says(orders, event.Countdown{Stage: report.Drain, Paused: true, LeftMS: 4200})
		j.says(redis, event.Countdown{Paused: true})
		o.wait(time.Second)
		frames := o.frames
		o.wait(time.Minute)
		if o.frames != frames {
			o.Fatalf("%d frames of a still board", o.frames-frames)
		}
		o.sees("paused, 4.2s left", "redis-server paused waits for orders.jar", "p resume").press("p").sent(j, "resume 0")
		j.says(nginx, stage(report.Terminate, 4200*time.Millisecond))
		o.wait(1050 * time.Millisecond)
		o.sees("3.2s left")
	})
}

func TestHeldTargetIsAskedAbout(t *testing.T) {
	for keys, want := range map[string]string{"e": "extend 3", "a": "abort 3", "K": "", "K y": "kill 3", "y": "", "esc e": "extend 0"} {
		boardScene(t, keys, func(o *operator, j *job) {
			j.says(redis, event.Countdown{Stage: report.Terminate, Held: true})
			o.settle()
			o.sees("redis-server is out of time").press(keys).sent(j, want)
		})
	}
}

func TestClosing(t *testing.T) {
	ended := func(o *operator, wantExit int, want string) {
		o.Helper()
		if scrollback, exit, err := o.closingSummary(); exit != wantExit || err != nil || !strings.Contains(scrollback, want) {
			o.Fatalf("exit %d, %v:\n%s", exit, err, scrollback)
		}
	}
	boardScene(t, "by itself at the end", func(o *operator, j *job) {
		for _, id := range []event.ID{nginx, orders, redis} {
			j.says(id, ends(event.Stopped, 1))
		}
		ended(o, event.ExitDone, "3 stopped")
	})
	boardScene(t, "by an abort", func(o *operator, j *job) {
		o.press("ctrl+c")
		for id, left := range map[event.ID]report.Stage{nginx: report.Terminate, orders: report.Drain, redis: ""} {
			j.says(id, event.Result{Step: event.StopStep, Outcome: event.Aborted, Left: left})
		}
		ended(o, event.ExitUnfinished, "Told to terminate, and left running: nginx (4120)\nLeft drained but running: orders.jar (4388)\n")
	})
	boardScene(t, "and letting it go on", func(o *operator, j *job) {
		o.press("q").sees("let it go on?").press("y")
		<-o.closed
		closed := o.c.session.close()
		o.sent(j, "detach 0")
		for _, id := range []event.ID{nginx, orders, redis} {
			j.says(id, ends(event.Stopped, 1))
		}
		<-closed
		ended(o, event.ExitDone, "3 stopped")
	})
	scene(t, func(t *testing.T) {
		for _, key := range []string{"esc", "n", "q", "ctrl+c"} {
			m := webHost()
			j := m.job(event.VerbStop, 4120)
			if ended(open(t, m, Options{Job: j}).press(key), event.ExitRefused, "nothing was signalled"); j.emit != nil || !j.closed {
				t.Fatalf("%s left the job begun or open", key)
			}
		}
	})
	scene(t, func(t *testing.T) {
		m := webHost()
		j := m.job(event.VerbStop, 4120)
		j.refusal = fault.New("claimed")
		o := open(t, m, Options{Job: j, Confirmed: true})
		if _, exit, err := o.closingSummary(); exit != event.ExitRefused || err == nil {
			t.Fatal(exit, err)
		}
	})
}

func TestAbortWaitsForASlowClaim(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := webHost()
		j := m.job(event.VerbStop, 4120)
		j.delay = time.Second
		o := open(t, m, Options{Job: j, Confirmed: true}).press("ctrl+c")
		o.wait(2 * time.Second)
		o.sent(j, "abort 0")
	})
}

func TestWatch(t *testing.T) {
	listScene(t, "counts up and sends nothing", func(o *operator) {
		o.press("w").sees("Watching 1 target", "no shutdown seen yet")
		j := o.jobs[0]
		j.says(1, event.Pool{Name: "workers", State: report.Open, Active: 2}, event.Countdown{Stage: report.Drain})
		o.wait(2550 * time.Millisecond)
		o.sees("drain for 2.5s", "pool workers").press("n e p K y a").sent(j, "")
		o.press("esc").sees("softstop web-01").sent(j, "abort 0")
		j.says(1, ends(event.Aborted, 1))
		if _, exit, _ := o.press("q").closingSummary(); exit != event.ExitDone {
			o.Fatalf("exit %d", exit)
		}
	})
}

func TestAnySignOfAShutdownEndsTheWait(t *testing.T) {
	for name, sign := range map[string]event.Body{
		"a closed listener": event.Progress{Listener: event.ListenerClosed},
		"a phase":           event.Phase{Phase: report.PhaseDraining},
		"a pool":            event.Pool{Name: "workers", State: report.Draining},
		"a hook":            event.Hook{Hook: report.Hook{Name: "flush", State: report.Running}},
	} {
		listScene(t, name, func(o *operator) {
			o.press("w").jobs[0].says(1, sign)
			o.settle()
			o.sees("▶ nginx shutting down", "!no shutdown seen")
		})
	}
}

func TestAnActionIsNotCalledAHook(t *testing.T) {
	boardScene(t, "", func(o *operator, j *job) {
		j.says(orders, event.Hook{Hook: report.Hook{Name: "hold new clients", State: report.Running}, Action: true})
		o.settle()
		o.sees("hold new clients running", "!hook")
	})
}

func TestUnseenWorkGetsNoTick(t *testing.T) {
	boardScene(t, "", func(o *operator, j *job) {
		j.says(nginx, event.Result{Step: event.StopStep, Outcome: event.Stopped, Saw: []event.Source{}, Reason: "its work could not be seen"})
		o.settle()
		o.sees("1 done", "○ nginx stopped its work could not be seen", "!✓")
	})
}

func TestLongNamesNeverWrapTheTimeline(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := webHost()
		const long = "org.springframework.boot.loader.launch.JarLauncher"
		m.rows[5].Name = long
		o, j := openBoard(t, m, event.VerbRestart, 4388)
		j.says(1, stage(report.Drain, time.Second), ends(event.Incomplete, 12_300))
		j.says(1, stage(event.StartStage, time.Second), event.Result{Step: event.StartStep, Outcome: event.Started, ElapsedMS: 61_000})
		scrollback, _, _ := o.closingSummary()
		for line := range strings.Lines(scrollback) {
			if lipgloss.Width(line) > o.c.width || !strings.Contains(scrollback, long) || !strings.Contains(scrollback, "started in 1m1s") {
				t.Fatal(scrollback)
			}
		}
	})
}

func TestNamesakesAreToldApart(t *testing.T) {
	scene(t, func(t *testing.T) {
		o, _ := openBoard(t, webHost(), event.VerbStop, 4121, 4122)
		o.press("G K").sees("nginx (4121)", "Kill nginx (4122) now?")
	})
}

func TestRestart(t *testing.T) {
	scene(t, func(t *testing.T) {
		o, j := openBoard(t, webHost(), event.VerbRestart, 4388, 977)
		j.says(1, stage(report.Terminate, time.Second), ends(event.Stopped, 300))
		o.settle()
		o.sees("Restarting 2 targets", "orders.jar stopped in 0.3s waits for redis-server to start")
		j.says(2, ends(event.Stopped, 100), stage(event.StartStage, time.Minute))
		o.wait(time.Second)
		o.sees("redis-server start ███████░ 59.0s left", "!K kill")
		j.says(2, event.Result{Step: event.StartStep, Outcome: event.Started, ElapsedMS: 1000})
		o.settle()
		o.sees("stopped in 0.1s, started in 1s as PID 977")
	})
}

func TestUrgentTargetsComeFirstAmongMany(t *testing.T) {
	scene(t, func(t *testing.T) {
		o, j := openBoard(t, crowd(200), event.VerbStop)
		for _, target := range j.plan.Targets {
			j.says(target.ID, stage(report.Drain, 10*time.Second), event.Pool{Name: "workers", State: report.Draining, Active: 4})
		}
		o.press("down").settle()
		j.says(150, stage(report.Terminate, time.Second))
		j.says(199, event.Hook{Hook: report.Hook{Name: "flush", State: report.Failed}})
		j.says(2, ends(event.Stopped, 1))
		o.settle()
		lines := strings.Split(o.screen(), "\n")
		if !strings.Contains(lines[1], "app1149") || !strings.Contains(lines[2], "app1198") || !strings.Contains(lines[4], "pool workers") {
			t.Fatal(o.screen())
		}
		o.sees("!app1001").press("a").sent(j, "abort 1")
	})
}

func BenchmarkFrame(b *testing.B) {
	c := newConsole(Options{}, 160, 50)
	listing, _ := crowd(5000).List(b.Context(), c.Request.Selection, 0)
	c.list.Update(listingMsg{Listing: listing})
	board := newBoard(c, newStory(simplePlan(crowd(200).rows, event.VerbStop)), &launch{})
	for _, t := range board.tracks {
		board.apply([]event.Event{{ID: t.ID, Time: time.Now(), Body: stage(report.Drain, time.Hour)}})
	}
	for name, s := range map[string]screen{"board": board, "list": c.list} {
		c.screens = []screen{s}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.render()
			}
		})
	}
}
