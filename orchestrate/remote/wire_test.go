package remote

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
)

func replacing(old, with string) func([]byte) []byte {
	return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
}

func TestTimesAreOnTheLocalClock(t *testing.T) {
	for _, skew := range []time.Duration{0, 90 * time.Minute, -400 * 24 * time.Hour} {
		inBubble(t, skew.String(), func(t *testing.T) {
			w := newWorld(t, "", "a")
			w.machines["a"].tamper = func(data []byte) []byte {
				var r reply
				if json.Unmarshal(data[1:], &r) != nil {
					return data
				}
				if r.Event != nil && r.Event.Time.Year() != wireEpoch().Year() {
					t.Errorf("the host's date is on the wire: %s", data)
				}
				// A late frame must not move a deadline.
				if bytes.Contains(data, []byte(`"stage"`)) {
					time.Sleep(time.Second)
				}
				r.Up += skew
				data, _ = encode(r.retime(wireEpoch(), wireEpoch().Add(skew)))
				return data
			}
			rows, err := w.Find(t.Context(), selecting("x"), false)
			if err != nil || time.Since(rows[0].Started) != time.Hour {
				t.Errorf("got %+v, %v", rows, err)
			}
			time.Sleep(time.Minute)
			began := time.Now()
			r := w.begin(event.VerbStop, 0, selecting("x"))
			r.ends(0, "x@a stopped")
			if e := r.events[1]; !e.Time.Equal(began) || e.Body.(event.Countdown).Deadline.Sub(began) != 10*time.Second {
				t.Errorf("at %s came %+v", began, e)
			}
			if took := r.events[3].Time.Sub(began); took != stepTime {
				t.Errorf("the blocked link held up the engine, which took %s", took)
			}
		})
	}
}

func TestNoiseIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a")
		w.machines["a"].tamper = func(data []byte) []byte {
			return append([]byte("Welcome\r\n{\"id\":1}\nsoftstop link 9\n\x1b]0;\xff\x1e no newline"), data...)
		}
		w.begin(event.VerbStop, 0, selecting("x")).ends(0, "x@a stopped")
	})
}

func TestBadPlansAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ old, with, want string }{
		"version":     {greeting + version, greeting + "0", `a: its softstop speaks version "0"`},
		"verb":        {`"verb":"stop"`, `"verb":"kill"`, "no plan to stop"},
		"no plan":     {`"plan"`, `"x"`, "no plan to stop"},
		"ID":          {`[{"id":1`, `[{"id":2`, "target 1"},
		"stage":       {`"stages":null`, `"stages":[{"stage":"x"}]`, "target 1"},
		"not JSON":    {`"plan"`, `plan`, "cannot be understood"},
		"long":        {`"app"`, `"` + strings.Repeat("x", maxFrame) + `"`, "over the limit"},
		"many values": {`[{"id":1`, `[` + strings.Repeat("{},", maxValues) + `{"id":1`, "over the limit"},
		"many":        {`[{"id":1`, `[` + strings.Repeat("{},", maxTargets) + `{"id":1`, "over 10000 targets"},
	} {
		inBubble(t, name, func(t *testing.T) {
			w := newWorld(t, "", "a,b")
			w.machines["a"].tamper = replacing(c.old, c.with)
			_, err := w.prepare(event.VerbStop, 0, selecting("x"))
			refuses(t, err, "a: ", c.want)
		})
	}
}

func TestBadResultsEndTheLink(t *testing.T) {
	for name, tamper := range map[string]func([]byte) []byte{
		"outcome":       replacing(`"stopped"`, `"fine"`),
		"step":          replacing(`"step":"stop"`, `"step":"x"`),
		"start first":   replacing(`"step":"stop"`, `"step":"start"`),
		"another's ID":  replacing(`"id":1,"target"`, `"id":2,"target"`),
		"unknown event": replacing(`"event":"result"`, `"event":"x"`),
	} {
		inBubble(t, name, func(t *testing.T) {
			w := newWorld(t, "", "a,b")
			w.machines["a"].tamper = tamper
			w.begin(event.VerbRestart, 1, selecting("x")).ends(5, "x@a unknown", "x@b skipped")
		})
	}
}

func TestBadEventsAreDropped(t *testing.T) {
	for name, fields := range map[string]string{
		"summary":   `"event":"summary","id":1`,
		"plan":      `"event":"plan"`,
		"high ID":   `"event":"note","id":2`,
		"low ID":    `"event":"note","id":-1`,
		"no ID":     `"event":"phase"`,
		"stage":     `"event":"stage","id":1,"stage":"x"`,
		"pool":      `"event":"pool","id":1,"active":-1`,
		"hook":      `"event":"hook","id":1,"total":-1`,
		"too large": `"event":"note","id":1,"text":"` + strings.Repeat("x", maxEvent) + `"`,
	} {
		inBubble(t, name, func(t *testing.T) {
			w := newWorld(t, "", "a")
			w.machines["a"].tamper = func(data []byte) []byte {
				if bytes.Contains(data, []byte(`"pool"`)) {
					return frame([]byte(`{"job":1,"event":{"time":"1970-01-01T00:00:00Z",` + fields + `}}`))
				}
				return data
			}
			r := w.begin(event.VerbStop, 0, selecting("x"))
			if r.ends(0, "x@a stopped"); len(r.events) != len([]string{"plan", "stage", "result", "summary"}) {
				t.Errorf("got %.100v", r.events)
			}
		})
	}
}

func TestAFloodIsBounded(t *testing.T) {
	s, passed := newEventFilter(), 0
	workers := event.Event{ID: 1, Body: event.Pool{Name: "workers"}}
	s.admits(workers, 1000, 2)
	for i := range 10_000 {
		for _, body := range []event.Body{event.Note{}, event.Pool{Name: string(rune(i))}} {
			if s.admits(event.Event{ID: 1, Body: body}, 1000, 2) {
				passed += 1000
			}
		}
	}
	if passed > maxKept || !s.admits(workers, 1000, 2) || !s.admits(event.Event{ID: 2, Body: event.Note{}}, 1000, 2) {
		t.Errorf("%d bytes passed, or the flood shut out a known pool or another target", passed)
	}
}

func TestBadAnswersFailOnlyTheirCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", "a")
		w.machines["a"].tamper = replacing(`"depth":0`, `"depth":-1`)
		_, err := w.Details(t.Context(), orchestrate.Ref{Host: "a", PID: 1}, orchestrate.Settings{}, false)
		refuses(t, err, "a tree that is out of order")
		_, err = w.Evidence(t.Context(), "a", "huge")
		refuses(t, err, "over the limit")
		w.begin(event.VerbStop, 0, selecting("x")).ends(0, "x@a stopped")
	})
}

func TestServeRefusesWhatItCannotHonour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := strings.NewReader("\x1e" + `{"op":"prepare","id":1,"settings":{"gentler":true}}` + "\n")
		refuses(t, serve(in, io.Discard, nil, nil), `unknown field "gentler"`)
	})
}

// FuzzNearEnd puts any line in the middle of a run, which must end with one result for each step.
func FuzzNearEnd(f *testing.F) {
	for _, fields := range []string{`"result","step":"stop","outcome":"killed"`, `"stage","stage":"kill","deadline":"9999-01-01T00:00:00Z"`, `"hook","name":"x"`} {
		f.Add(`{"up":-9223372036854775808,"job":1,"event":{"time":"0001-01-01T00:00:01Z","id":1,"event":` + fields + `}}`)
	}
	f.Add(`{"id":3,"error":{"text":"x"},"job":1,"event":null}`)
	f.Fuzz(func(t *testing.T, line string) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, "", "a,b")
			w.machines["a"].tamper = func(data []byte) []byte {
				if bytes.Contains(data, []byte(`"pool"`)) {
					return frame([]byte(line))
				}
				return data
			}
			r := w.begin(event.VerbStop, 1, selecting("x"))
			r.Wait(time.Second)
			if _, err := json.Marshal(r.events); err != nil || len(outcomes(r.events)) != 2 {
				t.Errorf("got %q, %v", outcomes(r.events), err)
			}
		})
	})
}

// FuzzFarEnd requires the far end to return, whatever it is sent.
func FuzzFarEnd(f *testing.F) {
	f.Add(`{"op":"open","path":"/x","source":"eDogMQ=="}` + "\n\x1e" + `{"op":"find","id":1}`)
	f.Add(`{"op":"open"}` + "\n\x1e" + `{"op":"prepare","id":1,"verb":"stop"}` + "\n\x1e" + `{"op":"start","job":1,"id":2}`)
	f.Fuzz(func(t *testing.T, lines string) {
		synctest.Test(t, func(t *testing.T) {
			var out bytes.Buffer
			unreachable, _ := newWorld(t, "", "down").host("down")
			_ = serve(bytes.NewReader(frame([]byte(lines))), &out, func(*config.File) orchestrate.Host { return unreachable }, nil)
			synctest.Wait()
			if err := newReader(&out).greeted(); err != nil {
				t.Error(err)
			}
		})
	})
}
