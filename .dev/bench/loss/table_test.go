// Package loss makes the loss table: what unmodified programs lose under load when they are stopped or restarted in
// each of three ways.
//
//	go test ./.dev/bench/loss -v -timeout 1h -parallel 6 -table
//
// Without -table it runs one row, to keep itself working. -run 'Stop/softstop/nginx' chooses others.
package loss

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

var whole = flag.Bool("table", false, "run every program in every way")

func TestMain(m *testing.M) { supervisortest.Main(m) }

// blindWait is each sleep of the blind ways. They cut the last one short when the process has gone.
const blindWait = 10 * time.Second

// way stops or restarts a program. Only softstop has an opinion of how that went.
type way struct {
	name string
	do   func(x *trial, p program, verb event.Verb) *event.Result
}

var ways = []way{{"TERM", byTerm}, {"classic", byClassic}, {"softstop", bySoftstop}}

func byTerm(x *trial, _ program, verb event.Verb) *event.Result {
	if x.manager != nil {
		x.manager("stop")
	} else {
		x.signal(syscall.SIGTERM)
		for limit := time.Now().Add(blindWait); x.running() && time.Now().Before(limit); {
			time.Sleep(2 * time.Millisecond)
		}
		x.signal(syscall.SIGKILL)
	}
	if verb == event.VerbRestart {
		x.start()
	}
	return nil
}

func byClassic(x *trial, p program, verb event.Verb) *event.Result {
	x.signal(syscall.SIGUSR2)
	time.Sleep(blindWait)
	return byTerm(x, p, verb)
}

func bySoftstop(x *trial, p program, verb event.Verb) *event.Result {
	selector := strconv.Itoa(x.pid)
	if verb == event.VerbRestart && p.selector != "" {
		selector = "shop"
		x.write("softstop.yaml", fmt.Sprintf("services:\n  shop:\n    "+p.selector+"\n    start: %q\n    log: ledger\n    env: {PORT: %[1]d}\n", x.port, "exec "+x.command))
	}
	cmd := e2e.Command(x, string(verb), selector, "--json")
	cmd.Dir, cmd.Env = x.dir, append(os.Environ(), x.env...)
	out, _ := cmd.CombinedOutput()
	x.Logf("%s", out)
	for line := range strings.Lines(string(out)) {
		var e event.Event
		if e.UnmarshalJSON([]byte(line)) != nil {
			continue
		}
		if result, ok := e.Body.(event.Result); ok && result.Step == event.StopStep {
			return &result
		}
	}
	x.Fatal("softstop gave no result")
	return nil
}

// figures are what one way has cost one program.
type figures struct {
	// failed is by the clients' count, and unfinished by the program's own.
	failed, unfinished int
	// idle is the time from the end of the work to the end of the stop.
	took, idle time.Duration
	// leftRunning means that one of the old processes still ran a second after the stop.
	leftRunning bool
	said        *event.Result
}

func measure(t *testing.T, p program, w way, verb event.Verb) (f figures) {
	x := newTrial(t)
	e2e.Binary(t)
	p.prepare(x)
	x.start()
	defer x.clients.finish()
	p.load(x)
	began := time.Now()
	f.said = w.do(x, p, verb)
	ended := time.Now()
	if verb == event.VerbRestart {
		x.awaitServing()
	}
	x.clients.finish()
	if x.manager == nil {
		time.Sleep(time.Until(ended.Add(time.Second)))
		f.leftRunning = x.working(began) || verb == event.VerbStop && x.working(time.Now())
	}
	x.Log("the clients' last error:", x.clients.lastError)
	_, worked := x.ledger.read()
	f.unfinished = x.awaitQuiet() + x.missing()
	f.failed, f.took = x.clients.cut, ended.Sub(began)
	f.idle = min(f.took, ended.Sub(worked), ended.Sub(x.saved()), ended.Sub(x.clients.lastAnswer))
	if verb == event.VerbRestart {
		f.failed += x.clients.refused
	}
	return f
}

// awaitServing returns once the new process has answered the clients, if there are any.
func (x *trial) awaitServing() {
	x.awaitReady()
	if before := x.clients.answers(); before > 0 {
		proctest.Eventually(x, "it answers again", func() bool { return x.clients.answers() >= before+8 })
	}
}

// awaitQuiet gives what still runs the time to finish its work, and returns how much is unfinished.
func (x *trial) awaitQuiet() int {
	for since := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		inHand, changed := x.ledger.read()
		quiet := min(time.Since(since), time.Since(changed))
		if inHand == 0 && quiet > 300*time.Millisecond || quiet > 3*time.Second && (!x.working(time.Now()) || quiet > 15*time.Second) {
			return inHand
		}
	}
}

func (f figures) lost() int { return max(f.failed, f.unfinished) }

func (f figures) String() string {
	text := fmt.Sprintf("%d / %d, %.1f s", f.failed, f.unfinished, f.took.Seconds())
	if f.leftRunning {
		text += ", left running"
	}
	return text
}

// verdict is softstop's outcome, and whether that was true.
func (f figures) verdict() string {
	switch {
	case f.said.Unseen():
		return "stopped, unseen"
	case f.leftRunning || (f.said.Outcome == event.Stopped) != (f.lost() == 0):
		return "**" + string(f.said.Outcome) + ", false**"
	}
	return string(f.said.Outcome)
}

func TestStop(t *testing.T)    { table(t, event.VerbStop) }
func TestRestart(t *testing.T) { table(t, event.VerbRestart) }

func table(t *testing.T, verb event.Verb) {
	var measured sync.Map
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			for _, p := range programs {
				if !*whole && (p.name != "Node" || w.name != "softstop") {
					continue
				}
				t.Run(p.name, func(t *testing.T) {
					// The blind ways mostly sleep. softstop is timed with the machine to itself.
					if w.name != "softstop" {
						t.Parallel()
					}
					f := measure(t, p, w, verb)
					measured.Store(p.name+w.name, f)
					if !*whole && f.lost() > 0 {
						t.Errorf("it lost work: %v", f)
					}
				})
			}
		})
	}
	fmt.Print("\n| program | TERM, KILL | USR2, TERM, KILL | softstop | after the work | its outcome |\n|---|--:|--:|--:|--:|---|\n")
	for _, p := range programs {
		cells := []string{p.name, "", "", "", "", ""}
		if p.untested {
			cells[0] += " †"
		}
		for i, w := range ways {
			if value, ok := measured.Load(p.name + w.name); ok {
				f := value.(figures)
				cells[i+1] = f.String()
				if f.said != nil {
					cells[4], cells[5] = fmt.Sprint(max(f.idle, 0).Milliseconds(), " ms"), f.verdict()
				}
			}
		}
		if strings.Join(cells[1:], "") != "" {
			fmt.Printf("| %s |\n", strings.Join(cells, " | "))
		}
	}
}
