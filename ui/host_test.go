package ui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/fault"
)

// machine is a host whose processes, delays and faults a test sets.
type machine struct {
	orchestrate.Host
	mu       sync.Mutex
	version  uint64
	rows     []orchestrate.Row
	figures  map[int]orchestrate.Figures
	details  orchestrate.Details
	activity orchestrate.Activity
	logs     map[int][]string
	stacks   string
	evidence string
	// delay is how long listing and preparing take.
	delay            time.Duration
	refusal, claimed error
	panics           bool
	plan             func([]orchestrate.Row, event.Verb) event.Plan

	measured, described, detailed int
	requests                      []orchestrate.Request
	jobs                          []*job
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
	loads := []orchestrate.Load{{Average: 0.8, Memory: 41}}
	if since == m.version+1 {
		return orchestrate.Listing{Version: since, Loads: loads}, nil
	}
	return orchestrate.Listing{Version: m.version + 1, Rows: slices.Clone(m.rows), Loads: loads}, nil
}

func (m *machine) Measure(_ context.Context, refs []orchestrate.Ref, settings *orchestrate.Settings) (all []orchestrate.Figures, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, ref := range refs {
		f := m.figures[ref.PID]
		f.Ref = ref
		if settings != nil {
			m.described++
		} else {
			f = orchestrate.Figures{Ref: ref, CPU: f.CPU, Memory: f.Memory}
		}
		m.measured++
		all = append(all, f)
	}
	return all, nil
}

func (m *machine) Details(_ context.Context, _ orchestrate.Ref, _ orchestrate.Settings, inspect bool) (orchestrate.Details, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detailed++
	if m.panics {
		panic("no details")
	}
	details := m.details
	if inspect {
		details.Stacks = m.stacks
	}
	return details, nil
}

func (m *machine) Activity(_ context.Context, ref orchestrate.Ref) (orchestrate.Activity, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ref.PID != m.details.Row.PID {
		return orchestrate.Activity{}, nil
	}
	return m.activity, nil
}

func (m *machine) Log(_ context.Context, ref orchestrate.Ref, query orchestrate.LogQuery) (orchestrate.Log, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lines, has := m.logs[ref.PID]
	if !has {
		return orchestrate.Log{}, fault.NoMatch("its output goes to /dev/null").Try("name its log in softstop.yaml")
	}
	from, err := strconv.Atoi(query.After)
	if err != nil {
		from = max(len(lines)-query.Lines, 0)
	}
	return orchestrate.Log{Source: "/var/log/app.log", Lines: slices.Clone(lines[from:]), Next: strconv.Itoa(len(lines))}, nil
}

func (m *machine) writes(pid int, lines ...string) {
	m.change(func() { m.logs[pid] = append(m.logs[pid], lines...) })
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
	plan := m.plan(rows, request.Verb)
	plan.Parallel = request.Settings.Parallel
	plan.Roll = plan.Parallel > 0 && plan.Verb == event.VerbRestart
	m.jobs = append(m.jobs, &job{plan: plan, refusal: m.claimed})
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

func stage(name report.Stage, left time.Duration) event.Countdown {
	return event.Countdown{Stage: name, Action: map[report.Stage]string{report.Drain: "socket request", report.Terminate: "TERM", report.Kill: "KILL"}[name], Deadline: time.Now().Add(left)}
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
		t := event.Target{ID: event.ID(i + 1), Stamp: row.Stamp, Host: row.Host, Name: row.Name, PID: row.PID, User: row.User, Role: "app", Stages: []event.PlannedStage{
			{Stage: report.Drain, Action: "socket request", Label: "request", TimeoutMS: 10000, Reason: "the app reports"},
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
		if verb == event.VerbStart {
			t.Stages = []event.PlannedStage{{Stage: event.StartStage, Action: "./" + row.Name, TimeoutMS: 60000}}
		}
		plan.Targets = append(plan.Targets, t)
	}
	return plan
}

func webHost() *machine {
	m := &machine{plan: simplePlan, logs: map[int][]string{}, figures: map[int]orchestrate.Figures{
		4120: {CPU: 2, Memory: 48 << 20, Busy: new(12), StopsBy: "QUIT, TERM, KILL"},
		4388: {CPU: 31, Memory: 1230 << 20, Busy: new(43), StopsBy: "reports: 2 pools, 3 hooks"},
		4402: {CPU: 140, Memory: 310 << 20, StopsBy: "USR2, TERM, KILL"},
		977:  {CPU: 1, Memory: 3480 << 20, Busy: new(0), StopsBy: "TERM, never killed"},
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
