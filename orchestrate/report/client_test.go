package report

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

type readOnly struct {
	io.Reader
	io.WriteCloser
}

// hear returns a client that has read all of text.
func hear(text io.Reader) *Client {
	c := NewClient(readOnly{Reader: text})
	<-c.ended
	return c
}

func TestRubbishAndLongLinesAreSkipped(t *testing.T) {
	c := hear(strings.NewReader("\x00\xff rubbish\n[1]\n{\"type\":\"novel\"}\n" +
		`{"type":"pool","name":"long","detail":"` + strings.Repeat("x", 3*MaxLine) + "\"}\n" +
		`{"type":"pool","name":"workers","state":"open","active":3,"queued":-1,"novel":{}}` + "\r\n" +
		`{"type":"phase","phase":"drained"}` + "\n" + `{"type":"phase","phase":"running"}`))
	status := c.Status()
	if want := (Pool{Name: "workers", State: Open, Active: 3}); len(status.Pools) != 1 || status.Pools[0] != want || status.Phase != PhaseDrained {
		t.Errorf("got %+v", status)
	}
}

func TestAMillionNamesAreBounded(t *testing.T) {
	var app tracker
	for i := range 1_000_000 {
		app.apply(Message{Type: TypePool, Name: fmt.Sprint(i % 500_000), State: []State{Open, Done}[i%3%2], Dropped: int64(i / 999_999)}, time.Time{})
	}
	if len(app.Pools) != maxEntries || len(app.index) != maxEntries || len(app.news.Changes) > maxNews+2*maxEntries {
		t.Errorf("%d pools and %d changes are kept", len(app.Pools), len(app.news.Changes))
	}
	if lost := app.UnlistedPool; lost.Name != "499999" || lost.Dropped != 1 {
		t.Errorf("the loss in a pool that is not kept came out as %+v", lost)
	}
}

func TestABurstKeepsEachStateAndTheLastCounts(t *testing.T) {
	var lines bytes.Buffer
	for active := 100; active > 0; active-- {
		fmt.Fprintf(&lines, `{"type":"pool","name":"p","state":"draining","active":%d}`+"\n", active)
	}
	lines.WriteString(`{"type":"pool","name":"p","state":"done"}`)
	changes := hear(&lines).Take().Changes
	if len(changes) != 2 || changes[0].Active != 1 || changes[1].State != Done {
		t.Errorf("got %+v", changes)
	}
}

func TestAnAppThatNeverReadsGetsOnlyTheLatestStage(t *testing.T) {
	ours, theirs := net.Pipe()
	c := NewClient(ours)
	for left := range 10_000 {
		c.Tell(Drain, time.Duration(left)*time.Millisecond)
	}
	var got []int64
	eachMessage(theirs, func(m Message) {
		if got = append(got, m.MS); m.MS == 9999 {
			c.Close()
		}
	})
	if len(got) > 2 {
		t.Errorf("%d messages had piled up", len(got))
	}
}

func FuzzClient(f *testing.F) {
	f.Add([]byte(`{"type":"hello","can":["drain"]}` + "\n" + `{"type":"hook","name":"h","state":"running","done":1}` + "\n"))
	f.Add([]byte(`{"type":"extend","ms":9223372036854775807}` + "\n" + `{"type":"pool","active":9223372036854775807,"queued":1}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		began := time.Now()
		c := hear(bytes.NewReader(text))
		for _, pool := range c.Status().Pools {
			if len(pool.Name) > maxName || len(pool.Detail) > maxDetail || pool.Active+pool.Queued < 0 {
				t.Errorf("kept %+v", pool)
			}
		}
		if to := c.Take().ExtendTo; !to.IsZero() && to.Before(began) {
			t.Errorf("an extension to %v", to)
		}
	})
}
