package ui

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

// machine is a host whose processes, delays and faults a test sets.
type machine struct {
	orchestrate.Host
	mu       sync.Mutex
	version  uint64
	rows     []orchestrate.Row
	figures  map[int]orchestrate.Figures
	details  orchestrate.Details
	stacks   string
	evidence string
	// delay is how long listing and preparing take.
	delay            time.Duration
	refusal, claimed error
	panics           bool
	plan             func([]orchestrate.Row, event.Verb) event.Plan

	measured, described int
	requests            []orchestrate.Request
	jobs                []*job
}

func (m *machine) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
	m.version++
}

func (m *machine) exit(pid int) {
	m.change(func() {
		m.rows = slices.DeleteFunc(slices.Clone(m.rows), func(r orchestrate.Row) bool { return r.PID == pid })
	})
}

func (m *machine) Find(context.Context, orchestrate.Selection, bool) ([]orchestrate.Row, error) {
	return []orchestrate.Row{m.details.Row}, nil
}

func (m *machine) List(_ context.Context, _ orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	time.Sleep(m.delay)
	m.mu.Lock()
	defer m.mu.Unlock()
	if since == m.version+1 {
		return orchestrate.Listing{Version: since}, nil
	}
	return orchestrate.Listing{Version: m.version + 1, Rows: slices.Clone(m.rows)}, nil
}

func (m *machine) Measure(_ context.Context, refs []orchestrate.Ref, settings *orchestrate.Settings) (all []orchestrate.Figures, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, ref := range refs {
		f := m.figures[ref.PID]
		if f.Ref = ref; settings != nil {
			m.described++
		} else {
			f.StopsBy = ""
		}
		m.measured++
		all = append(all, f)
	}
	return all, nil
}

func (m *machine) Details(_ context.Context, _ orchestrate.Ref, _ orchestrate.Settings, inspect bool) (orchestrate.Details, error) {
	if m.panics {
		panic("no details")
	}
	details := m.details
	if inspect {
		details.Stacks = m.stacks
	}
	return details, nil
}

func (m *machine) Evidence(context.Context, string, string) (string, error) { return m.evidence, nil }

func (m *machine) Prepare(_ context.Context, request orchestrate.Request) (orchestrate.Job, error) {
	time.Sleep(m.delay)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
	if m.refusal != nil {
		return nil, m.refusal
	}
	rows := slices.DeleteFunc(slices.Clone(m.rows), func(r orchestrate.Row) bool { return !slices.Contains(request.Selection.Refs, r.Ref) })
	m.jobs = append(m.jobs, &job{plan: m.plan(rows, request.Verb), refusal: m.claimed})
	return m.jobs[len(m.jobs)-1], nil
}

// job emits what the test tells it to, and keeps the operator's commands.
type job struct {
	plan    event.Plan
	refusal error
	delay   time.Duration

	mu       sync.Mutex
	emit     func(event.Event)
	commands []string
	closed   bool
}

func (j *job) Plan() event.Plan { return j.plan }

func (j *job) Start(emit func(event.Event)) error {
	time.Sleep(j.delay)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.refusal == nil {
		j.emit = emit
	}
	return j.refusal
}

func (j *job) Send(c event.Command) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if c.Op != event.Begin && c.Op != event.Skip {
		j.commands = append(j.commands, fmt.Sprintf("%s %d", c.Op, c.ID))
	}
}

func (j *job) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
}

func (j *job) says(id event.ID, bodies ...event.Body) {
	target := j.plan.Targets[id-1]
	for _, body := range bodies {
		j.emit(event.Event{Time: time.Now(), ID: id, Target: target.Name, PID: target.PID, Body: body})
	}
}

func stage(name report.Stage, left time.Duration) event.Stage {
	return event.Stage{Stage: name, Action: map[report.Stage]string{report.Drain: "socket request", report.Terminate: "TERM", report.Kill: "KILL"}[name], Deadline: time.Now().Add(left)}
}

func ends(outcome event.Outcome, ms int64) event.Result {
	return event.Result{Step: event.StopStep, Outcome: outcome, ElapsedMS: ms}
}

func process(pid int, name, user, command string, ports ...string) orchestrate.Row {
	return orchestrate.Row{
		Ref: orchestrate.Ref{PID: pid, Stamp: 1}, Name: name, User: user, Command: command, Ports: ports,
		Started: time.Now().Add(-time.Duration(pid) * time.Minute),
	}
}

// simplePlan has nginx stop first and redis-server last, as a data store.
func simplePlan(rows []orchestrate.Row, verb event.Verb) event.Plan {
	plan := event.Plan{Verb: verb, WorstMS: 65000}
	for i, row := range rows {
		t := event.Target{ID: event.ID(i + 1), Host: row.Host, Name: row.Name, PID: row.PID, User: row.User, Role: "app", Stages: []event.PlannedStage{
			{Stage: report.Drain, Action: "socket request", TimeoutMS: 10000, Reason: "the app reports"},
			{Stage: report.Terminate, Action: "TERM", TimeoutMS: 10000},
			{Stage: report.Kill, Action: "KILL", TimeoutMS: 5000},
		}}
		if row.Name == "redis-server" {
			t.Role, t.Spared = "store", true
			t.Stages[0] = event.PlannedStage{Stage: report.Drain, Skipped: true, Reason: "redis has no drain"}
			t.Stages[2] = event.PlannedStage{Stage: report.Kill, Skipped: true, Reason: "a data store is never killed"}
			t.Warnings = []string{"2 clients that are not in this plan are connected to it, and will lose their connections"}
			if i > 0 {
				t.WaitsFor = []event.Wait{{ID: event.ID(i), Name: rows[i-1].Name, Reason: "its client"}}
			}
		}
		plan.Targets = append(plan.Targets, t)
	}
	return plan
}

func webHost() *machine {
	m := &machine{plan: simplePlan, figures: map[int]orchestrate.Figures{
		4120: {CPU: 2, Memory: 48 << 20, StopsBy: "QUIT, TERM, KILL"},
		4388: {CPU: 31, Memory: 1230 << 20, StopsBy: "reports: 2 pools, 3 hooks"},
		4402: {CPU: 140, Memory: 310 << 20, StopsBy: "USR2, TERM, KILL"},
		977:  {CPU: 1, Memory: 3480 << 20, StopsBy: "TERM, never killed"},
	}}
	m.rows = []orchestrate.Row{
		process(1, "systemd", "root", "/sbin/init"),
		process(4120, "nginx", "www", "nginx: master process /usr/sbin/nginx", ":443", ":80"),
		process(4121, "nginx", "www", "nginx: worker process"),
		process(4122, "nginx", "www", "nginx: worker process"),
		process(4402, "订单服务", "app", "java -jar /srv/订单服务.jar", ":8082"),
		process(4388, "orders.jar", "app", "java -Xmx2g -jar /srv/orders/orders.jar", ":8081"),
		process(977, "redis-server", "redis", "/usr/bin/redis-server 127.0.0.1:6379", ":6379"),
		process(5001, "vim", "ana", "vim orders.jar.txt"),
		process(5002, "old-readers", "ana", "old-readers"),
		process(5003, "orders", "ana", "./orders --once"),
		{Ref: orchestrate.Ref{Service: "mailer"}, Name: "mailer", InFile: true},
	}
	m.rows[0].Protected = "it is PID 1"
	m.rows[2].Parent, m.rows[3].Parent = 4120, 4120
	return m
}

// operator sits at a console that runs in virtual time.
type operator struct {
	*testing.T
	*machine
	c       *console
	program *tea.Program
	closed  chan struct{}

	screenMu sync.Mutex
	frame    []string
	frames   int
}

func scene(t *testing.T, play func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, play)
}

func open(t *testing.T, m *machine, options Options) *operator {
	o := &operator{T: t, machine: m, closed: make(chan struct{})}
	options.Host = m
	o.c = newConsole(options, func(frame []string) {
		o.screenMu.Lock()
		defer o.screenMu.Unlock()
		o.frame = frame
		o.frames++
	})
	o.c.width, o.c.height = 80, 24
	o.program = o.c.program(tea.WithInput(nil), tea.WithOutput(new(strings.Builder)))
	if o.c.list != nil {
		o.c.list.hostname = "web-01"
	}
	go func() {
		defer close(o.closed)
		_, _ = o.program.Run()
	}()
	t.Cleanup(func() {
		o.program.Kill()
		<-o.closed
		o.wait(time.Minute)
		for _, j := range m.jobs {
			for _, target := range j.plan.Targets {
				if j.emit != nil {
					j.says(target.ID, ends(event.Aborted, 0), event.Result{Step: event.StartStep, Outcome: event.Skipped})
				}
			}
		}
		o.wait(time.Minute)
	})
	synctest.Wait()
	return o
}

// openBoard begins a plan for the rows with those PIDs, as `stop --yes` does.
func openBoard(t *testing.T, m *machine, verb event.Verb, pids ...int) (*operator, *job) {
	j := m.job(verb, pids...)
	return open(t, m, Options{Job: j, Confirmed: true}), j
}

func (m *machine) job(verb event.Verb, pids ...int) *job {
	rows := slices.DeleteFunc(slices.Clone(m.rows), func(r orchestrate.Row) bool { return pids != nil && !slices.Contains(pids, r.PID) })
	m.jobs = append(m.jobs, &job{plan: m.plan(rows, verb)})
	return m.jobs[len(m.jobs)-1]
}

func (o *operator) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// settle lets the events that have been emitted reach the screen.
func (o *operator) settle() { o.wait(2 * batchEvery) }

var namedKeys = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "space": tea.KeySpace, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown,
	"left": tea.KeyLeft, "right": tea.KeyRight, "ctrl+c": tea.KeyCtrlC, "backspace": tea.KeyBackspace, "pgdown": tea.KeyPgDown,
}

// press sends each word as one message: a named key, or else the keys of its letters in a burst.
func (o *operator) press(words string) *operator {
	for word := range strings.FieldsSeq(words) {
		if key, named := namedKeys[word]; named {
			o.send(tea.KeyMsg{Type: key})
		} else {
			o.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(word)})
		}
	}
	return o
}

func (o *operator) send(key tea.KeyMsg) {
	o.program.Send(key)
	synctest.Wait()
}

func (o *operator) resize(width, height int) {
	o.c.post(func() { o.c.width, o.c.height = width, height })
	synctest.Wait()
}

// screen returns the text on the screen, having checked that it fits and holds no escape but those of the tones.
func (o *operator) screen() string {
	o.Helper()
	o.screenMu.Lock()
	defer o.screenMu.Unlock()
	if len(o.frame) != o.c.height {
		o.Fatalf("%d lines on a screen of %d", len(o.frame), o.c.height)
	}
	var b strings.Builder
	for _, line := range o.frame {
		if line = o.harmless(line); ansi.StringWidth(line) > o.c.width {
			o.Fatalf("wider than %d: %q", o.c.width, line)
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

func (o *operator) harmless(line string) string {
	o.Helper()
	for _, own := range openers() {
		line = strings.ReplaceAll(line, own, "")
	}
	if line = strings.ReplaceAll(line, ansi.ResetStyle, ""); strings.ContainsFunc(line, text.Unsafe) {
		o.Fatalf("a terminal would act on %q", line)
	}
	return line
}

// sees requires each text on the screen, or off it if it starts with "!". Runs of spaces count as one.
func (o *operator) sees(texts ...string) *operator {
	o.Helper()
	screen := o.screen()
	for _, want := range texts {
		want, absent := strings.CutPrefix(want, "!")
		if strings.Contains(strings.Join(strings.Fields(screen), " "), want) == absent {
			o.Fatalf("%q on the screen is %v, want %v:\n%s", want, absent, !absent, screen)
		}
	}
	return o
}

// sent requires the commands since the last call.
func (o *operator) sent(j *job, want string) {
	o.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if got := strings.Join(j.commands, ", "); got != want {
		o.Fatalf("sent %q, want %q", got, want)
	}
	j.commands = nil
}

// planned requires the PIDs of every plan that has been asked for.
func (o *operator) planned(want string) {
	o.Helper()
	var plans [][]int
	for _, request := range o.requests {
		var pids []int
		for _, ref := range request.Selection.Refs {
			pids = append(pids, ref.PID)
		}
		plans = append(plans, pids)
	}
	if got := fmt.Sprint(plans); got != want {
		o.Fatalf("planned %s, want %s", got, want)
	}
}

// farewell requires that the console has closed, and returns what it leaves in the scrollback.
func (o *operator) farewell() (string, int, error) {
	o.Helper()
	o.settle()
	select {
	case <-o.closed:
	default:
		o.Fatalf("the console is still open:\n%s", o.screen())
	}
	<-o.c.session.close()
	lines, exit, err := o.c.farewell()
	for i, line := range lines {
		lines[i] = o.harmless(line)
	}
	return strings.Join(lines, "\n") + "\n", exit, err
}

func (o *operator) golden(name string) {
	o.Helper()
	for _, size := range [][2]int{{200, 60}, {120, 36}, {80, 24}} {
		o.resize(size[0], size[1])
		o.matches(fmt.Sprintf("%s-%dx%d", name, size[0], size[1]), o.screen())
	}
}

func (o *operator) matches(name, got string) {
	o.Helper()
	path := filepath.Join("..", "testdata", "screens", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			o.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(path); got != string(want) {
		o.Errorf("%s differs (go test ./ui -update rewrites it):\n%s", path, got)
	}
}
