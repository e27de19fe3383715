package ui

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/fault"
)

func TestGoldenScreens(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := webHost()
		orders := m.rows[5]
		m.details = orchestrate.Details{
			Row: orders, Supervisor: "supervisord, as orders", Targets: simplePlan(m.rows[5:6], event.VerbStop).Targets,
			Serves: []string{"nginx"}, DependsOn: []string{"redis-server"},
			Tree: []orchestrate.Member{{PID: 4388, Command: orders.Command}, {PID: 4391, Depth: 1, Command: "convert in.png out.webp"}},
		}
		m.activity = orchestrate.Activity{
			App: &orchestrate.App{
				Phase: report.PhaseRunning,
				Pools: []report.Pool{{Name: "workers", State: report.Open, Active: 3, Queued: 40}},
				Hooks: []report.Hook{{Name: "outbox", State: report.Pending}},
			},
			Progress: event.Progress{Listener: event.ListenerOpen, Connections: new(2), Clients: []string{"nginx"}},
			Busy:     new(43), Health: orchestrate.Health{State: orchestrate.Ready},
		}
		for order := range 60 {
			m.writes(4388, fmt.Sprintf("12:04:%02d \x1b[32mINFO\x1b[0m order %d accepted", order, 88200+order))
		}
		m.evidence = "\"outbox\" RUNNABLE\n\tat com.acme.Outbox.flush(Outbox.java:88)\n"
		recordStop(t, m, 73*time.Hour, ends(event.Stopped, 13_900), 4388)
		o := open(t, m, Options{Record: history.Record})
		o.press("space down space down space down space up up").golden("list")
		o.press("enter").golden("details")
		o.press("esc l /order space 8825 enter n").golden("log")
		o.press("esc esc ?").golden("help")
		o.press("esc s").wait(time.Second)
		o.golden("plan")
		o.press("y")
		const chinese, jar, redis = 2, 3, 4
		j := m.jobs[0]
		j.says(nginx, stage(report.Drain, 10*time.Second))
		j.says(chinese, stage(report.Drain, 2*time.Second), event.Progress{Listener: event.ListenerClosed, Connections: new(3), Workers: 2})
		j.says(jar, stage(report.Drain, 10*time.Second),
			event.Pool{Name: "http", State: report.Draining, Active: 20},
			event.Pool{Name: "workers", State: report.Draining, Active: 3, Queued: 40},
			event.Hook{Hook: report.Hook{Name: "deregister", State: report.Done, MS: 200}},
			event.Hook{Hook: report.Hook{Name: "outbox", State: report.Pending}})
		o.wait(1400 * time.Millisecond)
		j.says(nginx, ends(event.Stopped, 1400))
		o.wait(600 * time.Millisecond)
		j.says(chinese, stage(report.Terminate, 5*time.Second), event.Signal{Signal: "TERM"})
		j.says(jar, event.Hook{Hook: report.Hook{Name: "outbox", State: report.Running, Done: 40, Total: 100, Detail: "Outbox.flush:88"}})
		o.wait(2760 * time.Millisecond)
		j.says(jar, event.Pool{Name: "http", State: report.Draining, Active: 5}, event.Pool{Name: "workers", State: report.Draining, Active: 3, Queued: 27})
		o.press("down down down").settle()
		o.golden("board")
		o.press("g")
		o.wait(2200 * time.Millisecond)
		j.says(chinese, ends(event.Stopped, 7000))
		o.wait(3 * time.Second)
		j.says(jar, event.Pool{Name: "http", State: report.Done, Completed: 20}, event.Pool{Name: "workers", State: report.Done, Completed: 31, Dropped: 12},
			stage(report.Terminate, 10*time.Second), event.Signal{Signal: "TERM"})
		o.wait(10 * time.Second)
		killed := ends(event.Killed, 20010)
		killed.Reason, killed.Evidence = "hook outbox was still running", "/var/lib/softstop/evidence/orders.jar-4388.txt"
		j.says(jar, stage(report.Kill, 5*time.Second), event.Signal{Signal: "KILL"})
		o.wait(10 * time.Millisecond)
		j.says(jar, killed)
		j.says(redis, stage(report.Terminate, 10*time.Second))
		o.wait(2 * time.Second)
		j.says(redis, ends(event.Stopped, 2000))
		o.settle()
		o.golden("end")
		o.press("down down down enter").golden("target")
		o.press("esc esc").sees("softstop web-01", "!marked")
		creditRoot(t)
		o.press("h").golden("history")
		scrollback, exit, err := o.press("q").closingSummary()
		o.matches("scrollback", scrollback)
		if exit != event.ExitLostWork || err != nil {
			t.Fatalf("exit %d, %v", exit, err)
		}
	})
}

// creditRoot makes the history the same whoever runs the test.
func creditRoot(t *testing.T) {
	records, _ := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "softstop", "*.jsonl"))
	for _, path := range records {
		record, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, bytes.Replace(record, fmt.Appendf(nil, `"uid":%d,`, os.Geteuid()), []byte(`"uid":0,`), 1), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// hostile has a title change, a screen clear, a carriage return, a C1 escape, a reversal of direction and a stray byte.
const hostile = "x\x1b]0;owned\a\x1b[2J\r\u009b31m\u202e\xff"

func hostileHost() *machine {
	m := &machine{stacks: hostile + "\n" + hostile, evidence: hostile}
	for pid := 10; pid < 14; pid++ {
		row := process(pid, hostile, hostile, hostile, hostile)
		row.Host = hostile
		m.rows = append(m.rows, row)
	}
	m.rows[3].Protected, m.rows[2].Parent = hostile, 11
	m.figures = map[int]orchestrate.Figures{10: {StopsBy: hostile}}
	m.plan = func(rows []orchestrate.Row, verb event.Verb) event.Plan {
		plan := event.Plan{Verb: verb, Warnings: []string{hostile}}
		for i, row := range rows {
			plan.Targets = append(plan.Targets, event.Target{
				ID: event.ID(i + 1), Host: hostile, Name: hostile, PID: row.PID, User: hostile, Role: hostile, Spared: i == 1, Warnings: []string{hostile},
				Stages: []event.PlannedStage{{Stage: report.Drain, Action: hostile, Reason: hostile}, {Stage: hostile}},
			})
		}
		return plan
	}
	m.details = orchestrate.Details{
		Row: m.rows[0], Supervisor: hostile, Refusal: hostile, Tree: []orchestrate.Member{{Command: hostile}, {Depth: 1, Command: hostile}},
		Serves: []string{hostile}, DependsOn: []string{hostile},
	}
	m.activity = orchestrate.Activity{
		App:      &orchestrate.App{Phase: hostile, Pools: []report.Pool{{Name: hostile, State: hostile}}},
		Progress: event.Progress{Listener: hostile, Connections: new(1), Clients: []string{hostile}},
		Health:   orchestrate.Health{State: orchestrate.Unready, Reason: hostile},
	}
	m.logs = map[int][]string{10: {hostile, strings.Repeat(hostile, 20)}, 11: {hostile}}
	return m
}

func hostileEvents() []event.Body {
	return []event.Body{
		event.Countdown{Stage: hostile, Action: hostile, Deadline: time.Now().Add(time.Second)}, stage(report.Drain, time.Second),
		event.Countdown{Stage: report.Terminate, Held: true}, event.Countdown{Paused: true}, event.Countdown{Stage: report.Drain},
		event.Signal{Signal: hostile, To: hostile}, event.Phase{Phase: hostile}, event.Note{Text: hostile},
		event.Pool{Name: hostile, State: hostile, Active: 1 << 62, Queued: 1 << 62, Dropped: -1},
		event.Pool{Name: hostile, State: report.Draining, Active: 5, Queued: -9},
		event.Hook{Hook: report.Hook{Name: hostile, State: hostile, Detail: hostile, MS: 1 << 62}},
		event.Hook{Hook: report.Hook{Name: hostile, State: report.Running, Detail: hostile, Done: 9, Total: 2}},
		event.Progress{Listener: hostile, Connections: new(1), Clients: []string{hostile}},
		event.Result{Step: event.StopStep, Outcome: event.Aborted, Reason: hostile, Evidence: hostile, Log: []string{hostile}},
	}
}

func TestEscapesAreTextOnEveryScreen(t *testing.T) {
	scene(t, func(t *testing.T) {
		m := hostileHost()
		o := open(t, m, Options{})
		o.resize(200, 60)
		const shown = `x\x1b]0;owned\x07`
		o.rest().sees("serves "+shown).press("l /owned enter").sees("match 2 of 2", shown).press("esc esc")
		o.sees(shown).press("enter i").sees("Stacks " + shown).press("esc G space").sees(shown + `\x1b[2J\x0d\x9b31m\u202e� cannot be stopped`)
		m.refusal = fault.New("%s", hostile).Try("%s", hostile)
		o.press("* s").sees("Refused", "hint: "+shown)
		m.refusal = nil
		o.press("esc s").sees("warning " + shown).press("y")
		for _, body := range hostileEvents() {
			m.jobs[0].says(1, body)
			m.jobs[0].says(2, body)
			o.settle()
			o.sees(shown).press("esc G enter").sees(shown).press("esc")
		}
		if scrollback, _, _ := o.press("q").closingSummary(); !strings.Contains(scrollback, "evidence: "+shown) {
			t.Fatal(scrollback)
		}
	})
}

// Whatever is pressed, reported or resized, the frame fits and is harmless, and nothing begins, skips a stage or is
// killed without y.
func TestAnyKeysEventsAndSizes(t *testing.T) {
	keys := strings.Fields("enter esc space tab up down left right backspace pgdown / * o s r w n e p K a ? i g G y y x l h f d N")
	for seed := range uint64(15) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			scene(t, func(t *testing.T) {
				random, m := rand.New(rand.NewPCG(seed, 0)), hostileHost()
				o := open(t, m, Options{Record: history.Record})
				o.press([]string{"", "* s y", "* r y"}[seed%3])
				begun := len(o.c.session.launches)
				for range 200 {
					key := ""
					switch n := random.IntN(20); {
					case n == 0:
						o.resize(1+random.IntN(170), 1+random.IntN(30))
					case n == 1 && random.IntN(4) == 0:
						m.exit(10 + random.IntN(4))
					case n == 2:
						o.wait(time.Second)
					case n < 8 && o.c.board != nil && !o.c.board.over():
						for _, j := range m.jobs {
							if events := hostileEvents(); j.emit != nil && len(j.plan.Targets) > 0 {
								j.says(event.ID(1+random.IntN(len(j.plan.Targets))), events[random.IntN(len(events))])
							}
						}
						o.settle()
					default:
						key = keys[random.IntN(len(keys))]
						o.press(key)
					}
					o.screen()
					for _, l := range o.c.session.launches[begun:] {
						begun++
						if !l.story.watching() && key != "y" {
							t.Fatalf("%q began a plan", key)
						}
					}
					for _, j := range m.jobs {
						if sent := strings.Join(j.commands, " "); (strings.Contains(sent, "kill") || strings.Contains(sent, "next")) && key != "y" {
							t.Fatalf("%q sent %s", key, sent)
						}
						j.commands = nil
					}
				}
			})
		})
	}
}
