package source

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
)

// terminating returns an activity that has been in the terminate stage for a minute, with the same progress throughout.
func terminating(a *Progress, listener event.Listener, writeRate int64) engine.News {
	a.now = engine.Situation{Stage: policy.Stage{Name: report.Terminate}, Deadline: time.Now().Add(time.Minute)}
	a.lively = time.Now()
	for range 60 {
		time.Sleep(time.Second)
		a.record(event.Progress{Listener: listener, WriteRate: &writeRate}, false)
	}
	return a.Take()
}

func TestAStoreThatShowsNoSignOfStoppingIsNoted(t *testing.T) {
	for _, c := range []struct {
		listener  event.Listener
		writeRate int64
		want      bool
	}{{event.ListenerOpen, 0, true}, {event.ListenerOpen, 2 << 20, false}, {event.ListenerClosed, 0, false}} {
		synctest.Test(t, func(t *testing.T) {
			noted := false
			for _, body := range terminating(&Progress{Store: true}, c.listener, c.writeRate).Events {
				note, _ := body.(event.Note)
				noted = noted || strings.Contains(note.Text, "refused to stop")
			}
			if noted != c.want {
				t.Errorf("%+v: noted is %v", c, noted)
			}
		})
	}
}

func TestHardWritingEarnsTimeAtTheDeadline(t *testing.T) {
	for _, c := range []struct {
		store     bool
		writeRate int64
		want      bool
	}{{false, 2 << 20, true}, {false, 0, false}, {true, 2 << 20, false}} {
		synctest.Test(t, func(t *testing.T) {
			needs := terminating(&Progress{Store: c.store}, event.ListenerNone, c.writeRate).Needs
			if needs.After(time.Now()) != c.want {
				t.Errorf("%+v: it needs until %v", c, needs)
			}
		})
	}
}
