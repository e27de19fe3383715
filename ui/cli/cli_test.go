package cli

import (
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
)

func TestSince(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"90m":                  "2027-01-10 10:30:00",
		" 3D ":                 "2027-01-07 12:00:00",
		"1w":                   "2027-01-03 12:00:00",
		"Today":                "2027-01-10 00:00:00",
		"yesterday":            "2027-01-09 00:00:00",
		"9:30":                 "2027-01-10 09:30:00",
		"2027-01-02":           "2027-01-02 00:00:00",
		"2027-01-02 15:04:05":  "2027-01-02 15:04:05",
		"2027-01-02T15:04:05Z": "2027-01-02 17:04:05",
		"13:00":                "refused",
		"-2h":                  "refused",
		"5":                    "refused",
		"":                     "refused",
		"2027-02-30":           "refused",
	} {
		got := "refused"
		if at, err := parseMoment(text, now); err == nil {
			got = at.In(now.Location()).Format(time.DateTime)
		}
		proctest.Equal(t, text, got, want)
	}
}

func TestTheNearestCommand(t *testing.T) {
	commands := []string{"history", "logs", "restart", "start", "status", "stop"}
	for word, want := range map[string]string{
		"sotp": "stop", "log": "logs", "hist": "history", "LS": "status", "reload": "restart", "version": "--version", "nginx": "", "s": "",
	} {
		proctest.Equal(t, word, nearestCommand(word, commands), want)
	}
}

func TestLinesLeaveOutAPoolThatHasHadNoWork(t *testing.T) {
	var events []event.Event
	for _, pool := range []event.Pool{
		{Name: "idle", State: report.Open, Completed: 90},
		{Name: "busy", State: report.Draining, Queued: 2},
		{Name: "idle", State: report.Done, Completed: 90},
		{Name: "busy", State: report.Done, Completed: 2},
		{Name: "lossy", State: report.Done, Dropped: 1},
	} {
		events = append(events, event.Event{ID: 1, Body: pool})
	}
	var out strings.Builder
	proctest.Must(t, (&call{}).printer().print(&out, events))
	if text := out.String(); strings.Contains(text, "idle") || strings.Count(text, "busy") != 2 || !strings.Contains(text, "lossy") {
		t.Errorf("got:\n%s", text)
	}
}
