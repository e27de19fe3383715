package ui

import (
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/report"
)

// recordStop puts a stop of some rows into the history. With no outcome, its record is cut short.
func recordStop(t *testing.T, m *machine, ago time.Duration, result event.Result, pids ...int) {
	t.Helper()
	plan := m.plan(m.withPIDs(pids), event.VerbStop)
	began := time.Now().Add(-ago)
	ended := began.Add(time.Duration(result.ElapsedMS) * time.Millisecond)
	feed := event.NewFeed()
	feed.Put(event.Event{Time: began, Body: plan})
	for _, target := range plan.Targets {
		terminate := event.Countdown{Stage: report.Terminate, Label: "TERM", Deadline: began.Add(time.Minute)}
		feed.Put(event.Event{Time: began, ID: target.ID, Target: target.Name, Body: terminate})
		if result.Outcome != "" {
			feed.Put(event.Event{Time: ended, ID: target.ID, Target: target.Name, Body: result})
		}
	}
	if result.Outcome != "" {
		counts := map[event.Outcome]int{result.Outcome: len(pids)}
		feed.Put(event.Event{Time: ended, Body: event.Summary{Counts: counts, ElapsedMS: result.ElapsedMS, Exit: result.Outcome.Exit(event.VerbStop)}})
	}
	feed.Close()
	history.Record(feed, func(warning string) { t.Fatal(warning) })
}

func TestHistory(t *testing.T) {
	historyScene := func(name string, play func(o *operator)) {
		listScene(t, name, func(o *operator) {
			killed := ends(event.Killed, 20_000)
			killed.Reason, killed.Evidence, o.evidence = "hook outbox hung", "/evidence.txt", "at Outbox.flush"
			recordStop(o.T, o.machine, 3*time.Hour, event.Result{}, 977)
			recordStop(o.T, o.machine, 2*time.Hour, killed, 4388)
			recordStop(o.T, o.machine, time.Hour, ends(event.Stopped, 1400), 4120)
			play(o.press("h").sees("History 3 runs"))
		})
	}
	historyScene("by failure", func(o *operator) { o.press("f").sees("1 killed", "!nginx 1 stopped") })
	historyScene("by service", func(o *operator) {
		o.press("tab").sees("History of nginx 1 run", "!killed").press("tab").sees("3 runs")
	})
	historyScene("by any text", func(o *operator) { o.press("/orders").sees("1 run", "1 killed") })
	historyScene("down to the evidence, with no controls", func(o *operator) {
		o.press("down enter").sees("✗ orders.jar", "killed after 20s", "hook outbox hung", "!K kill")
		o.press("K y a enter").sees("Evidence at Outbox.flush", "!i inspect").press("esc esc").sees("›✗")
	})
	historyScene("a record that was cut short", func(o *operator) { o.press("G enter").sees("✗ redis-server", "the record ends here", "!left") })
	listScene(t, "that is empty", func(o *operator) { o.press("h enter").sees("no such run").press("esc").sees("softstop web-01") })
}
