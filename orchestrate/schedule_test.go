package orchestrate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
)

type span struct{ from, to time.Duration }

// timedJob takes the planned time over each step, and fails those that it is told to.
type timedJob struct {
	plan  event.Plan
	fails map[string]event.Outcome
	// gone is a target that has stopped by itself when the job starts.
	gone  event.ID
	emit  func(event.Event)
	began time.Time

	mu    sync.Mutex
	spans map[string]span // by "stop a"
	order []string
}

func (j *timedJob) Plan() event.Plan { return j.plan }
func (j *timedJob) Close()           {}

func (j *timedJob) Start(emit func(event.Event)) error {
	j.emit, j.began, j.spans = emit, time.Now(), map[string]span{}
	if j.gone != 0 {
		emit(event.Event{ID: j.gone, Body: event.Result{Step: event.StopStep, Outcome: event.Stopped}})
	}
	return nil
}

func (j *timedJob) Send(c event.Command) {
	target := j.plan.Targets[c.ID-1]
	key, result := fmt.Sprint(c.Step, " ", target.Name), event.Result{Step: c.Step, Outcome: event.Skipped}
	var takes time.Duration
	if c.Op == event.Begin {
		takes = time.Duration(target.Stages[slices.Index(j.plan.Verb.Steps(), c.Step)].TimeoutMS) * time.Millisecond
		result.Outcome = map[event.Step]event.Outcome{event.StopStep: event.Stopped, event.StartStep: event.Started}[c.Step]
		if outcome, ok := j.fails[key]; ok {
			result.Outcome = outcome
		}
		j.mu.Lock()
		j.spans[key], j.order = span{time.Since(j.began), time.Since(j.began) + takes}, append(j.order, key)
		j.mu.Unlock()
	}
	time.AfterFunc(takes, func() { j.emit(event.Event{ID: c.ID, Body: result}) })
}

func carryOut(t *testing.T, j *timedJob) event.Summary {
	t.Helper()
	run, err := orchestrate.Begin(j)
	if err != nil {
		t.Fatal(err)
	}
	return run.Wait(time.Hour)
}

func service(verb event.Verb, name, role string, ms int64) event.Target {
	target := event.Target{Name: name, Service: name, Role: role}
	for _, step := range verb.Steps() {
		stage := event.PlannedStage{Stage: "terminate", TimeoutMS: ms}
		if step == event.StartStep {
			stage.Stage = event.StartStage
		}
		target.Stages = append(target.Stages, stage)
	}
	return target
}

func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(600) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			verb, limit := []event.Verb{event.VerbStop, event.VerbStart, event.VerbRestart}[r.IntN(3)], r.IntN(2)*(1+r.IntN(3))
			file, longest := &config.File{}, map[string]int64{}
			var targets []event.Target
			var critical int64
			for i := range 1 + r.IntN(12) {
				s, ms := &config.Service{Name: fmt.Sprint("s", i)}, int64(1+r.IntN(1000))
				for _, earlier := range file.Services {
					if r.IntN(4) == 0 {
						s.DependsOn, longest[s.Name] = append(s.DependsOn, earlier.Name), max(longest[s.Name], longest[earlier.Name])
					}
				}
				longest[s.Name] += ms
				critical, file.Services = max(critical, longest[s.Name]), append(file.Services, s)
				targets = append(targets, service(verb, s.Name, []string{"proxy", "app", "store"}[r.IntN(3)], ms))
			}
			r.Shuffle(len(targets), func(a, b int) { targets[a], targets[b] = targets[b], targets[a] })
			j := &timedJob{}
			j.plan, _ = orchestrate.Arrange(verb, targets, file, orchestrate.Settings{Parallel: limit})
			summary := carryOut(t, j)
			if summary.Exit != 0 || len(j.spans) != len(targets)*len(verb.Steps()) {
				t.Fatalf("seed %d: %+v after %v", seed, summary, j.order)
			}
			before := func(first, then string) {
				if a, ok := j.spans[first]; ok && slices.Contains(j.order, then) && a.to > j.spans[then].from {
					t.Fatalf("seed %d: %s began before %s had ended", seed, then, first)
				}
			}
			for _, s := range file.Services {
				before("stop "+s.Name, "start "+s.Name)
				for _, needed := range s.DependsOn {
					if j.plan.Roll {
						before("start "+needed, "stop "+s.Name)
						continue
					}
					before("stop "+s.Name, "stop "+needed)
					before("start "+needed, "start "+s.Name)
				}
			}
			if j.plan.Roll { // a service is down from its stop until it has started
				for _, s := range file.Services {
					j.spans["stop "+s.Name] = span{j.spans["stop "+s.Name].from, j.spans["start "+s.Name].to}
					delete(j.spans, "start "+s.Name)
				}
			}
			for key, at := range j.spans {
				busy := 0
				for _, other := range j.spans {
					if other.from <= at.from && at.from < other.to {
						busy++
					}
				}
				if limit > 0 && busy > limit {
					t.Fatalf("seed %d: %d steps at once at %s, with a limit of %d", seed, busy, key, limit)
				}
			}
			critical *= int64(len(verb.Steps()))
			if limit == 0 && (summary.ElapsedMS != critical || j.plan.WorstMS != critical) {
				t.Fatalf("seed %d: took %d ms and planned %d, but the critical path is %d", seed, summary.ElapsedMS, j.plan.WorstMS, critical)
			}
		})
	}
}

func TestOrderAndFailures(t *testing.T) {
	chain := &config.File{Services: []*config.Service{{Name: "a", DependsOn: []string{"b"}}, {Name: "b", DependsOn: []string{"c"}}, {Name: "c"}}}
	roll := orchestrate.Settings{Parallel: 1}
	for _, c := range []struct {
		name     string
		verb     event.Verb
		file     *config.File
		roles    map[string]string
		settings orchestrate.Settings
		// clients gives each server its clients.
		clients map[string]string
		down    string
		takes   int64
		fails   map[string]event.Outcome
		gone    event.ID
		want    string
		exit    int
	}{
		{name: "roles order what is not in the file", verb: event.VerbStop, roles: map[string]string{"a": "store", "b": "app", "c": "proxy"},
			want: "[stop c stop b stop a]"},
		{name: "the file beats roles", verb: event.VerbStop, file: chain, roles: map[string]string{"a": "store", "b": "app", "c": "proxy"},
			want: "[stop a stop b stop c]"},
		{name: "order holds through a service that is not selected", verb: event.VerbStart, file: chain, roles: map[string]string{"a": "app", "c": "app"},
			want: "[start c start a]"},
		{name: "what a held target needs is left running", verb: event.VerbStop, file: chain, fails: map[string]event.Outcome{"stop a": event.Held},
			want: "[stop a]", exit: 5},
		{name: "a held target is waited for through one that has gone", verb: event.VerbStop, file: chain, gone: 2,
			fails: map[string]event.Outcome{"stop a": event.Held}, want: "[stop a]", exit: 5},
		{name: "a restart starts one that has gone, in its turn", verb: event.VerbRestart, file: chain, gone: 2,
			want: "[stop a stop c start c start b start a]"},
		{name: "a kill does not hold up the rest", verb: event.VerbStop, file: chain, fails: map[string]event.Outcome{"stop a": event.Killed},
			want: "[stop a stop b stop c]", exit: 4},
		{name: "a failed start starts no dependant", verb: event.VerbStart, file: chain, fails: map[string]event.Outcome{"start b": event.Failed},
			want: "[start c start b]", exit: 5},
		{name: "a restart rolls", verb: event.VerbRestart, settings: roll, want: "[stop a start a stop b start b stop c start c]"},
		{name: "a failure halts the roll", verb: event.VerbRestart, settings: roll, fails: map[string]event.Outcome{"start b": event.Failed},
			want: "[stop a start a stop b start b]", exit: 5},
		{name: "a roll restarts in place, dependencies first", verb: event.VerbRestart, file: chain, settings: roll,
			want: "[stop c start c stop b start b stop a start a]"},
		{name: "a roll takes the proxy last", verb: event.VerbRestart, settings: roll, roles: map[string]string{"a": "proxy", "b": "app"},
			want: "[stop b start b stop a start a]"},
		{name: "a roll first brings back what is down", verb: event.VerbRestart, settings: roll, down: "c",
			want: "[stop c start c stop a start a stop b start b]"},
		{name: "a roll starts one that has gone, after its dependency", verb: event.VerbRestart, file: chain, settings: roll, gone: 2,
			want: "[stop c start c start b stop a start a]"},
		{name: "a loss halts the roll, with that one started", verb: event.VerbRestart, settings: roll,
			fails: map[string]event.Outcome{"stop a": event.Incomplete}, want: "[stop a start a]", exit: 5},
		{name: "unless it is to keep going", verb: event.VerbRestart, settings: orchestrate.Settings{Parallel: 1, KeepGoing: true},
			fails: map[string]event.Outcome{"stop a": event.Killed, "start b": event.Failed}, want: "[stop a start a stop b start b]", exit: 5},
		{name: "a held target halts the roll", verb: event.VerbRestart, file: chain, settings: roll,
			fails: map[string]event.Outcome{"stop c": event.Held}, want: "[stop c]", exit: 5},
		{name: "a delay comes between targets only", verb: event.VerbRestart, settings: orchestrate.Settings{Parallel: 1, Delay: new(time.Minute)},
			want: "[stop a start a stop b start b stop c start c]", takes: 126_000},
		{name: "a client stops before its server", verb: event.VerbStop, clients: map[string]string{"a": "b", "b": "c"},
			want: "[stop c stop b stop a]", takes: 3000},
		{name: "a connection beats roles", verb: event.VerbStop, roles: map[string]string{"a": "proxy", "b": "app"}, clients: map[string]string{"a": "b"},
			want: "[stop b stop a]"},
		{name: "the file beats a connection", verb: event.VerbStop, file: chain, clients: map[string]string{"a": "c"},
			want: "[stop a stop b stop c]"},
		{name: "connections in a cycle order nothing", verb: event.VerbStop, clients: map[string]string{"a": "b", "b": "c", "c": "a"},
			want: "[stop a stop b stop c]", takes: 1000},
		{name: "a restart brings back what it stopped when the rest will not stop", verb: event.VerbRestart, file: chain,
			fails: map[string]event.Outcome{"stop b": event.Held}, want: "[stop a stop b start a]", exit: 5},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var targets []event.Target
				for _, name := range []string{"a", "b", "c"} {
					if role, ok := c.roles[name]; ok || c.roles == nil {
						targets = append(targets, service(c.verb, name, role, 1000))
						target := &targets[len(targets)-1]
						if c.file == nil {
							target.Service = ""
						}
						if name != c.down {
							target.PID = int(name[0])
						}
						for _, client := range c.clients[name] {
							target.Clients = append(target.Clients, int(client))
						}
					}
				}
				j := &timedJob{fails: c.fails, gone: c.gone}
				j.plan, _ = orchestrate.Arrange(c.verb, targets, c.file, c.settings)
				summary := carryOut(t, j)
				if c.takes != 0 && (summary.ElapsedMS != c.takes || j.plan.WorstMS != c.takes) {
					t.Errorf("took %d ms and planned %d, want %d", summary.ElapsedMS, j.plan.WorstMS, c.takes)
				}
				if fmt.Sprint(j.order) != c.want || summary.Exit != c.exit {
					t.Errorf("got %v and exit %d, want %s and %d", j.order, summary.Exit, c.want, c.exit)
				}
			})
		})
	}
}

func TestAWatchHasNoLimit(t *testing.T) {
	if plan, _ := orchestrate.Arrange(event.VerbWatch, nil, nil, orchestrate.Settings{Parallel: 1}); plan.Parallel != 0 {
		t.Errorf("it watches %d at a time", plan.Parallel)
	}
}
