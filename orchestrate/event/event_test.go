package event

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/report"
)

func TestJSONIsFlatAndReadsBack(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, body := range []Body{
		Plan{Verb: VerbStop, Targets: []Target{{ID: 1, Name: "a"}}}, Countdown{Stage: report.Drain, Deadline: at}, Signal{Signal: "TERM"},
		Phase{report.PhaseDone}, Pool{Name: "p", Active: 1}, Hook{Hook: report.Hook{Name: "h"}}, Progress{Connections: new(2)},
		Note{"n"}, Result{Outcome: Killed}, Summary{Counts: map[Outcome]int{Killed: 1}, Exit: 4},
	} {
		sent, got := Event{Time: at, ID: 1, Target: "a", PID: 7, Body: body}, Event{}
		line, _ := json.Marshal(sent)
		if err := json.Unmarshal(line, &got); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%s came back as %+v, %v", line, got, err)
		}
	}
	line, _ := json.Marshal(Event{Time: at, ID: 1, Target: "a", PID: 7, Body: Note{"n"}})
	if want := `{"event":"note","time":"2030-01-02T03:04:05.000000Z","id":1,"target":"a","pid":7,"text":"n"}`; string(line) != want {
		t.Errorf("got %s", line)
	}
}

func TestAnUnreadFeedIsBoundedAndLosesNoResult(t *testing.T) {
	feed := NewFeed()
	for i := range int64(100_000) {
		feed.Put(Event{ID: 1, Body: Pool{Name: "p", Completed: i}})
	}
	feed.Put(Event{ID: 1, Body: Result{Outcome: Stopped}})
	feed.Close()
	batch := feed.Next()
	if n := len(batch); n != mergeAbove+2 || batch[n-2].Body.(Pool).Completed != 99_999 || batch[n-1].Body.kind() != "result" {
		t.Errorf("%d events, ending in %+v", n, batch[n-2:])
	}
	if feed.Next() != nil {
		t.Error("the feed did not end")
	}
}
