package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/fault"
)

// listScene plays at the list of webHost.
func listScene(t *testing.T, name string, play func(o *operator)) {
	t.Run(name, func(t *testing.T) {
		scene(t, func(t *testing.T) { play(open(t, webHost(), Options{})) })
	})
}

func (o *operator) names() string {
	var names []string
	for _, e := range o.c.list.shown {
		names = append(names, e.Name)
	}
	return strings.Join(names, " ")
}

func TestFilter(t *testing.T) {
	for filter, want := range map[string]string{
		"orders":         "orders orders.jar vim old-readers",
		"ORDERS.j":       "orders.jar vim",
		":80":            "nginx orders.jar 订单服务",
		"8081":           "orders.jar",
		"977":            "redis-server",
		":8089":          "",
		"ana":            "old-readers orders vim",
		"rdsrv":          "redis-server",
		"java space xmx": "orders.jar",
		"订单":             "订单服务",
		"worker":         "nginx nginx",
	} {
		listScene(t, filter, func(o *operator) {
			if got := o.press("/ " + filter).names(); got != want || o.c.list.at != 0 {
				o.Fatalf("shows %q with the cursor at %d, want %q", got, o.c.list.at, want)
			}
		})
	}
	listScene(t, "keys in a burst", func(o *operator) { o.press("/redis enter s").planned("[[977]]") })
	listScene(t, "no match", func(o *operator) { o.press("/zzz enter s").sees("nothing matches", "!s stop").planned("[]") })
	listScene(t, "clearing stays on what was found", func(o *operator) { o.press("/vim esc").sees("› vim", "redis").press("s").planned("[[5001]]") })
	listScene(t, "esc and a key close behind it", func(o *operator) {
		o.press("/vim").send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("?"), Alt: true})
		o.sees("Keys")
	})
}

func TestServicesComeFirst(t *testing.T) {
	listScene(t, "tab", func(o *operator) {
		o.sees("!vim").press("tab")
		if got := o.names(); got != "nginx orders.jar redis-server 订单服务 mailer old-readers orders vim systemd" {
			o.Fatal(got)
		}
	})
	scene(t, func(t *testing.T) {
		open(t, webHost(), Options{Request: orchestrate.Request{Selection: orchestrate.Selection{Words: []string{"vim"}}}}).sees("vim", "!tab")
		m := webHost()
		m.rows = m.rows[7:10]
		open(t, m, Options{}).sees("vim", "!tab")
	})
}

func TestCursorFollowsItsProcess(t *testing.T) {
	listScene(t, "past a new row", func(o *operator) {
		o.press("down").change(func() { o.rows = append(o.rows, process(7, "aaa", "ana", "aaa", ":1")) })
		o.wait(refreshEvery)
		o.sees("aaa").press("s").planned("[[4388]]")
	})
	listScene(t, "not to the next with its PID", func(o *operator) {
		o.press("down").change(func() { o.rows[5].Stamp++ })
		o.wait(2 * refreshEvery)
		o.press("s").sees("orders.jar has exited").press("space r w enter").planned("[]")
		o.press("down").sees("!exited").press("s").planned("[[4388]]")
	})
	listScene(t, "to a service's new process, only after a restart from here", func(o *operator) {
		o.change(func() { o.rows[5].InFile = true })
		o.wait(refreshEvery)
		o.press("/8081 enter r y")
		o.jobs[0].says(1, ends(event.Stopped, 20), event.Result{Step: event.StartStep, Outcome: event.Started})
		o.change(func() { o.rows[5].PID = 6000 })
		o.wait(refreshEvery)
		o.press("esc").sees("› orders.jar 6000", "!exited")
		o.change(func() { o.rows[5].PID = 6001 })
		o.wait(refreshEvery)
		o.press("s").sees("orders.jar has exited")
	})
	listScene(t, "when it stops listening", func(o *operator) {
		o.press("down").change(func() { o.rows[5].Ports = nil })
		o.wait(refreshEvery)
		o.press("s").planned("[[4388]]")
	})
	listScene(t, "through sorting", func(o *operator) {
		if got := o.press("o").names(); got != "订单服务 orders.jar nginx redis-server mailer" {
			o.Fatal(got)
		}
		if got := o.press("o").names(); got != "redis-server orders.jar 订单服务 nginx mailer" {
			o.Fatal(got)
		}
		o.press("s").planned("[[4120]]")
	})
	listScene(t, "into and out of a tree", func(o *operator) {
		o.sees("nginx +2", "!4121").press("right down down").sees("› └ nginx 4122").press("left").sees("› nginx +2 4120", "!4121")
	})
}

func TestMarks(t *testing.T) {
	listScene(t, "count when hidden", func(o *operator) {
		o.press("space /redis enter space").sees("2 marked (1 hidden)").press("s").planned("[[4120 977]]")
	})
	listScene(t, "all but the protected", func(o *operator) {
		o.press("tab *").sees("8 marked").press("G space").sees("systemd cannot be stopped: it is PID 1").press("*").sees("!marked")
	})
	listScene(t, "that have exited do not pass to the cursor", func(o *operator) {
		o.press("space down").exit(4120)
		o.wait(refreshEvery)
		o.press("s").sees("what was marked has exited").planned("[]")
	})
}

func TestOnlyAPlanThatWasShownIsAccepted(t *testing.T) {
	begun := func(o *operator, want int) {
		o.Helper()
		if got := len(o.c.session.launches); got != want {
			o.Fatalf("%d plans have begun, want %d", got, want)
		}
	}
	listScene(t, "y while it is prepared", func(o *operator) {
		o.delay = 100 * time.Millisecond
		o.press("s y").wait(time.Second)
		begun(o.sees("Plan: stop 1 target"), 0)
		begun(o.press("y"), 1)
	})
	listScene(t, "y in a burst or a paste", func(o *operator) {
		o.press("sy yum").send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("y"), Paste: true})
		begun(o.sees("Plan:"), 0)
	})
	listScene(t, "backing out lets go of the targets", func(o *operator) {
		o.press("s esc").delay = time.Second
		o.press("s esc").wait(2 * time.Second)
		begun(o.sees("softstop web-01"), 0)
		if !o.jobs[0].closed || !o.jobs[1].closed {
			o.Fatal("a job was left open")
		}
	})
	listScene(t, "a refused claim", func(o *operator) {
		o.claimed = fault.New("nginx is already being stopped").Try("watch it")
		o.press("s y").sees("Refused", "already being stopped", "hint: watch it").press("esc").sees("softstop web-01")
	})
	scene(t, func(t *testing.T) {
		begun(open(t, webHost(), Options{DryRun: true}).press("s").sees("!y stop").press("y").sees("dry run"), 0)
	})
}

func TestAStoppedRowOffersStart(t *testing.T) {
	listScene(t, "alone", func(o *operator) {
		o.press("G").sees("› mailer", "s start", "!s stop", "!r restart").press("s").sees("Plan: start 1 target", "y start now")
	})
	listScene(t, "not beside one that runs", func(o *operator) { o.press("space G space").sees("s stop", "r restart") })
}

func TestRestartOfAProcessInNoFile(t *testing.T) {
	listScene(t, "the cursor goes with it", func(o *operator) {
		o.press("down").sees("r restart").press("r y")
		j := o.jobs[0]
		j.says(1, ends(event.Stopped, 20))
		j.emit(event.Event{Time: time.Now(), ID: 1, PID: 6000, Body: event.Result{Step: event.StartStep, Outcome: event.Started}})
		o.change(func() { o.rows[5].PID = 6000 })
		o.settle()
		o.press("esc").sees("› orders.jar 6000", "!exited")
	})
}

func TestAServiceThatCannotBeSeenIsNotCalledStopped(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := webHost()
		m.rows[10].Unknown = "its pidfile cannot be read"
		o := open(t, m, Options{}).press("G").sees("mailer unknown", "its pidfile cannot be read", "!not running", "!s start")
		o.press("s r").planned("[]")
	})
}

func TestOtherProcessesDoNotReplaceTheLastService(t *testing.T) {
	listScene(t, "", func(o *operator) {
		o.change(func() { o.rows = o.rows[7:10] })
		o.wait(refreshEvery)
		o.sees("0 services", "!vim", "tab show all").press("tab").sees("vim")
	})
}

func TestWhatAilsARowComesBeforeHowItStops(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := webHost()
		m.figures[977] = orchestrate.Figures{StopsBy: "TERM", Health: orchestrate.Health{State: orchestrate.Suspended}}
		open(t, m, Options{}).sees("16h suspended")
	})
}

func TestPlansCarryTheSettings(t *testing.T) {
	scene(t, func(t *testing.T) {
		o := open(t, webHost(), Options{Request: orchestrate.Request{Settings: orchestrate.Settings{Drain: "USR1"}}}).press("r")
		if r := o.requests[0]; r.Verb != event.VerbRestart || r.Settings.Drain != "USR1" || !r.All || !r.Attended {
			t.Fatalf("%+v", r)
		}
	})
}

func TestKeysWaitForTheFirstListing(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := webHost()
		m.delay = time.Second
		o := open(t, m, Options{}).press("/:6379 enter s y").sees("reading the processes")
		o.wait(3 * time.Second)
		o.sees("Plan: stop 1 target").planned("[[977]]")
	})
}

func crowd(n int) *machine {
	m := &machine{plan: simplePlan}
	for pid := 1000; pid < 1000+n; pid++ {
		m.rows = append(m.rows, process(pid, fmt.Sprint("app", pid), "app", fmt.Sprint("/usr/bin/app --id ", pid)))
	}
	return m
}

func TestOnlyRowsInViewAreMeasured(t *testing.T) {
	scene(t, func(t *testing.T) {
		o := open(t, crowd(5000), Options{})
		o.wait(4 * refreshEvery)
		const inView = 20
		if o.measured != 5*inView || o.described != inView {
			t.Fatalf("measured %d and described %d", o.measured, o.described)
		}
		o.press("o")
		if o.measured != 4*inView+5000 || o.described != inView {
			t.Fatalf("sorted by CPU, measured %d and described %d", o.measured, o.described)
		}
	})
}

func TestAPanicClosesTheConsoleInOrder(t *testing.T) {
	listScene(t, "in a call of the host", func(o *operator) {
		o.panics = true
		_, _, _ = o.press("enter").closingSummary()
		if o.c.crash == nil || !strings.Contains(o.c.crash.Error(), "no details") {
			o.Fatal(o.c.crash)
		}
	})
}

func TestThisMachineIsOneOfTheHosts(t *testing.T) {
	listScene(t, "beside another", func(o *operator) {
		o.sees("!HOST").change(func() { o.rows[5].Host = "web-2" })
		o.wait(refreshEvery)
		o.sees("2 hosts", "nginx +2 (here)", "orders.jar web-2")
	})
}
