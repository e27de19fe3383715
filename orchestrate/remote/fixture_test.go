package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/fault"
)

// stepTime is how long each step of a machine takes.
const stepTime = 3 * time.Second

// world is a fleet whose links are pipes and whose far ends are real. It runs in virtual time.
type world struct {
	*Fleet
	t        *testing.T
	began    time.Time
	machines map[string]*machine
	servers  sync.WaitGroup

	mu  sync.Mutex
	log []string
}

// machine is an engine whose targets are the words of a selection.
type machine struct {
	orchestrate.Host
	w    *world
	name string
	file *config.File
	// absent are the words that match nothing. refusal is Start's.
	absent  []string
	refusal error
	// tamper changes what the far end writes.
	tamper func([]byte) []byte
	// stalled makes the link carry nothing, and cut closes it.
	stalled atomic.Bool
	cut     func()

	dials, jobs atomic.Int32
	asked       orchestrate.Selection
	history     []string
	version     uint64
}

func newWorld(t *testing.T, yaml string, hosts ...string) *world {
	t.Helper()
	w := &world{t: t, began: time.Now(), machines: map[string]*machine{}}
	for _, name := range []string{here, "a", "b", "c"} {
		w.machines[name] = &machine{w: w, name: name, version: 1}
	}
	var file *config.File
	var err error
	if yaml != "" {
		if file, err = config.Parse("/srv/softstop.yaml", []byte(yaml)); err != nil {
			t.Fatal(err)
		}
	}
	w.machines[here].file = file
	if w.Fleet, err = New(Options{Hosts: hosts, File: file, Local: w.machines[here]}); err != nil {
		t.Fatal(err)
	}
	w.dial = func(_ context.Context, host string, _ bool) (*conn, error) {
		if m := w.machines[host]; m != nil {
			return m.dial()
		}
		return nil, fault.New("cannot be reached")
	}
	t.Cleanup(w.end)
	return w
}

// end closes the links, and requires every host to finish and let go of its jobs.
func (w *world) end() {
	w.Close()
	w.servers.Wait()
	for name, m := range w.machines {
		if n := m.jobs.Load(); n != 0 {
			w.t.Errorf("%q has %d open jobs", name, n)
		}
	}
}

// cable is one direction of a link. A stalled one blocks its writer, and carries no end of file either.
type cable struct {
	*io.PipeWriter
	m      *machine
	tamper bool
	gone   chan struct{}
}

func (c cable) Write(data []byte) (int, error) {
	if c.m.stalled.Load() {
		<-c.gone
		return 0, io.ErrClosedPipe
	}
	if c.tamper && c.m.tamper != nil {
		data = c.m.tamper(data)
	}
	return c.PipeWriter.Write(data)
}

func (m *machine) dial() (*conn, error) {
	m.dials.Add(1)
	farIn, nearOut := io.Pipe()
	nearIn, farOut := io.Pipe()
	gone := make(chan struct{})
	m.cut = func() { nearOut.Close(); farOut.Close() }
	m.w.servers.Go(func() {
		_ = serve(farIn, cable{farOut, m, true, gone}, m.open, m.record)
		farIn.Close()
		close(gone)
	})
	c := &conn{frames: newReader(nearIn), out: cable{nearOut, m, false, gone}, ended: func() error { return errors.New("cut") }}
	c.close = func() {
		if nearIn.Close(); !m.stalled.Load() {
			nearOut.Close()
		}
	}
	err := c.frames.greeted()
	if err != nil {
		c.close()
	}
	return c, err
}

func (m *machine) open(file *config.File) orchestrate.Host {
	m.file = file
	return m
}

func (m *machine) record(feed *event.Feed, _ func(string)) {
	for batch := feed.Next(); batch != nil; batch = feed.Next() {
		m.history = append(m.history, outcomes(batch)...)
	}
}

func outcomes(events []event.Event) (list []string) {
	for _, e := range events {
		if r, ok := e.Body.(event.Result); ok {
			list = append(list, strings.TrimSuffix(e.Target+"@"+e.Host, "@")+" "+string(r.Outcome))
		}
	}
	return list
}

func (m *machine) Find(_ context.Context, s orchestrate.Selection, _ bool) (rows []orchestrate.Row, err error) {
	m.asked = s
	if s.Stack {
		for _, service := range m.file.Here() {
			s.Words = append(s.Words, service.Name)
		}
	}
	for i, word := range s.Words {
		if slices.Contains(m.absent, word) {
			return nil, fault.NoMatch("nothing matches %q", word)
		}
		rows = append(rows, orchestrate.Row{Ref: orchestrate.Ref{Host: "forged", PID: 100*len(word) + i}, Name: word, Started: m.w.began.Add(-time.Hour)})
	}
	return rows, nil
}

func (m *machine) List(_ context.Context, _ orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	listing := orchestrate.Listing{Version: m.version, Loads: []orchestrate.Load{{Host: "forged"}}}
	if since != m.version {
		listing.Rows = []orchestrate.Row{{Ref: orchestrate.Ref{PID: 7}, Name: fmt.Sprint("v", m.version)}, {Ref: orchestrate.Ref{Service: "db"}, Name: "db"}}
	}
	return listing, nil
}

func (m *machine) Measure(_ context.Context, refs []orchestrate.Ref, _ *orchestrate.Settings) ([]orchestrate.Figures, error) {
	return []orchestrate.Figures{{Ref: refs[0], StopsBy: m.name + refs[0].Host}}, nil
}

func (m *machine) Details(_ context.Context, ref orchestrate.Ref, _ orchestrate.Settings, _ bool) (orchestrate.Details, error) {
	return orchestrate.Details{Row: orchestrate.Row{Ref: ref}, Tree: []orchestrate.Member{{Depth: 0}}, Stacks: m.name + ref.Host}, nil
}

func (m *machine) Activity(context.Context, orchestrate.Ref) (orchestrate.Activity, error) {
	return orchestrate.Activity{Busy: new(0), Health: orchestrate.Health{State: orchestrate.Unready, Reason: m.name}}, nil
}

func (m *machine) Log(_ context.Context, _ orchestrate.Ref, query orchestrate.LogQuery) (orchestrate.Log, error) {
	return orchestrate.Log{Lines: []string{m.name, query.After}}, nil
}

func (m *machine) Evidence(_ context.Context, _, path string) (string, error) {
	if path == "huge" {
		path = strings.Repeat("x", maxFrame)
	}
	return m.name + path, nil
}

func (m *machine) Prepare(ctx context.Context, q orchestrate.Request) (orchestrate.Job, error) {
	rows, err := m.Find(ctx, q.Selection, false)
	if err != nil && !q.IfRunning {
		return nil, err
	}
	var targets []event.Target
	for _, row := range rows {
		targets = append(targets, event.Target{Name: row.Name, Service: row.Name, PID: row.PID, Role: "app"})
	}
	m.jobs.Add(1)
	j := &job{m: m, ended: map[stepKey]bool{}}
	j.plan, _ = orchestrate.Arrange(q.Verb, targets, m.w.file, q.Settings)
	return j, nil
}

type job struct {
	m     *machine
	plan  event.Plan
	emit  func(event.Event)
	mu    sync.Mutex
	ended map[stepKey]bool
}

func (j *job) Plan() event.Plan { return j.plan }
func (j *job) Close()           { j.m.jobs.Add(-1) }

func (j *job) Start(emit func(event.Event)) error {
	j.emit = emit
	return j.m.refusal
}

func (j *job) Send(c event.Command) {
	j.mu.Lock()
	defer j.mu.Unlock()
	w, name, key := j.m.w, "all", stepKey{c.ID, c.Step}
	if c.ID != 0 {
		name = j.plan.Targets[c.ID-1].Name
	}
	if c.Op == event.Kill {
		key.step = event.StopStep
	}
	if c.Op != event.Skip {
		w.mu.Lock()
		w.log = append(w.log, fmt.Sprintf("%s %s %s@%s", time.Since(w.began), strings.TrimPrefix(string(c.Op)+string(c.Step), "begin"), name, j.m.name))
		w.mu.Unlock()
	}
	if key.step == "" || j.ended[key] {
		return
	}
	j.ended[key] = true
	emit := func(body event.Body) { j.emit(event.Event{Time: time.Now(), ID: c.ID, Target: name, Body: body}) }
	go func() {
		result := event.Result{Step: key.step, Outcome: event.Skipped, Reason: c.Reason}
		if c.Op != event.Skip {
			emit(event.Countdown{Stage: report.Drain, Deadline: time.Now().Add(10 * time.Second)})
			emit(event.Pool{Name: "workers", Active: 3})
			time.Sleep(stepTime)
			result.Outcome = map[event.Step]event.Outcome{event.StopStep: event.Stopped, event.StartStep: event.Started}[key.step]
		}
		emit(result)
	}()
}

// trial is a run and what came of it.
type trial struct {
	*orchestrate.Run
	t      *testing.T
	events []event.Event
}

func selecting(list ...string) orchestrate.Selection { return orchestrate.Selection{Words: list} }

func (w *world) prepare(verb event.Verb, parallel int, s orchestrate.Selection) (orchestrate.Job, error) {
	return w.Prepare(w.t.Context(), orchestrate.Request{Verb: verb, Selection: s, Settings: orchestrate.Settings{Parallel: parallel}})
}

func (w *world) begin(verb event.Verb, parallel int, s orchestrate.Selection) *trial {
	w.t.Helper()
	r := &trial{t: w.t}
	job, err := w.prepare(verb, parallel, s)
	if err == nil {
		r.Run, err = orchestrate.Begin(job, func(feed *event.Feed, _ func(string)) {
			for batch := feed.Next(); batch != nil; batch = feed.Next() {
				r.events = append(r.events, batch...)
			}
		})
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return r
}

// ends requires an exit code and the outcomes, in any order.
func (r *trial) ends(exit int, want ...string) {
	r.t.Helper()
	if got := r.Wait(time.Second).Exit; got != exit {
		r.t.Errorf("exit code %d, want %d", got, exit)
	}
	same(r.t, outcomes(r.events), want...)
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func refuses(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error()+"\n"+fault.Of(err).Hint, text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}
