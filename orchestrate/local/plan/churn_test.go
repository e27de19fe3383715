package plan_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/local/plan"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m) }

// racing is the real system, in which something happens to a process after the scan and just before it is pinned.
type racing struct {
	proc.Backend
	mu     sync.Mutex
	before func(pid int)
}

func (r *racing) Pin(pid int) (proc.Handle, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.before(pid)
	return r.Backend.Pin(pid)
}

// makePlan returns the plan's targets as "name PID", in order.
func makePlan(t *testing.T, file *config.File, request orchestrate.Request, before func(pid int)) ([]string, error) {
	t.Helper()
	made, err := plan.Make(&racing{Backend: proc.Default(), before: before}, file, profile.NewSet(file), request)
	if err != nil {
		return nil, err
	}
	defer made.Close()
	var targets []string
	for _, target := range made.Targets {
		targets = append(targets, fmt.Sprint(target.Name, " ", target.PID))
	}
	slices.Sort(targets)
	return targets, nil
}

func expectPlan(t *testing.T, file *config.File, request orchestrate.Request, before func(pid int), want []string) {
	t.Helper()
	slices.Sort(want)
	if got, err := makePlan(t, file, request, before); err != nil || !slices.Equal(got, want) {
		t.Errorf("the plan has %q, %v; want %q", got, err, want)
	}
}

func stopAll(words ...string) orchestrate.Request {
	return orchestrate.Request{Verb: event.VerbStop, All: true, Selection: orchestrate.Selection{Words: words}}
}

// copyOf installs a program under another name.
func copyOf(t *testing.T, program, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if out, err := exec.Command("cp", proctest.Need(t, program), path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

func kill(pid int) {
	_ = syscall.Kill(pid, syscall.SIGKILL)
	for proc.Read(proc.Default(), pid).Running() {
		continue
	}
}

// killing kills each of the victims as it is about to be pinned.
func killing(victims ...int) func(int) {
	return func(pid int) {
		if slices.Contains(victims, pid) {
			kill(pid)
		}
	}
}

func TestTargetsThatKeepExitingDoNotHoldUpTheRest(t *testing.T) {
	sleeper := copyOf(t, "sleep", "sleeper")
	var want []string
	for range 40 {
		want = append(want, fmt.Sprint("sleeper ", proctest.Start(t, exec.Command(sleeper, "1000")).PID))
	}
	// Every eighth pin comes too late, so no pass over eight or more of them is undisturbed.
	pins := 0
	got, err := makePlan(t, nil, stopAll("sleeper"), func(pid int) {
		if pins++; pins%8 == 0 {
			kill(pid)
			want = slices.DeleteFunc(want, func(s string) bool { return s == fmt.Sprint("sleeper ", pid) })
		}
	})
	if slices.Sort(want); err != nil || len(got) != 35 || !slices.Equal(got, want) {
		t.Errorf("the plan has %q, %v; want 35: %q", got, err, want)
	}
}

func TestASelectorWhoseOnlyMatchExitsMatchesNothing(t *testing.T) {
	start := func() int { return proctest.Start(t, exec.Command("sleep", "1000")).PID }
	stays, leaves := start(), start()
	if got, err := makePlan(t, nil, stopAll(strconv.Itoa(stays), strconv.Itoa(leaves)), killing(leaves)); !fault.IsNoMatch(err) {
		t.Errorf("the plan has %q, %v; want no match", got, err)
	}
	leaves = start()
	request := stopAll(strconv.Itoa(stays), strconv.Itoa(leaves))
	request.IfRunning = true
	expectPlan(t, nil, request, killing(leaves), []string{fmt.Sprint("sleep ", stays)})
}

func TestAServiceThatExitsIsAlreadyStopped(t *testing.T) {
	const source = "services:\n  api: {process: api, start: /bin/true}\n  jobs: {process: jobs, start: /bin/true}\n"
	file, err := config.Parse(filepath.Join(t.TempDir(), "softstop.yaml"), []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	api, jobs := fmt.Sprint("api ", proctest.Start(t, exec.Command(copyOf(t, "sleep", "api"), "1000")).PID), copyOf(t, "sleep", "jobs")
	for _, c := range []struct {
		verb      event.Verb
		ifRunning bool
		want      []string
	}{
		{event.VerbStop, false, []string{api, "jobs 0"}},
		{event.VerbRestart, false, []string{api, "jobs 0"}},
		{event.VerbRestart, true, []string{api}},
	} {
		request := orchestrate.Request{Verb: c.verb, IfRunning: c.ifRunning, Selection: orchestrate.Selection{Stack: true}}
		expectPlan(t, file, request, killing(proctest.Start(t, exec.Command(jobs, "1000")).PID), c.want)
	}
}

// family starts a line of forks, each the parent of the next, and returns their PIDs.
func family(t *testing.T, name string, generations int) (pids []int) {
	t.Helper()
	const script = `$| = 1; $0 = shift; for (1..shift) { print "$$\n"; fork and sleep } print "$$\nready\n"; sleep`
	p := proctest.Start(t, exec.Command(proctest.Need(t, "perl"), "-e", script, name, strconv.Itoa(generations-1)))
	p.Await(t, "ready")
	for _, word := range strings.Fields(p.Output())[:generations] {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

func TestAMatchThatIsOrphanedBecomesATarget(t *testing.T) {
	for _, c := range []struct{ dying, targets []int }{
		{[]int{0}, []int{1}},
		{[]int{0, 1}, []int{2}},
		{[]int{1}, []int{0, 2}},
		{[]int{3}, []int{0}},
	} {
		t.Run(fmt.Sprint(c.dying), func(t *testing.T) {
			name := fmt.Sprint("heir", c.dying[0], len(c.dying))
			pids := family(t, name, 4)
			var victims []int
			var want []string
			for _, i := range c.dying {
				victims = append(victims, pids[i])
			}
			for _, i := range c.targets {
				want = append(want, fmt.Sprint(name, " ", pids[i]))
			}
			expectPlan(t, nil, stopAll(name), killing(victims...), want)
		})
	}
}

func TestAProcessSelectedUnderAnotherIsKeptWhenThatExits(t *testing.T) {
	pids := family(t, "kin", 3)
	request := stopAll(strconv.Itoa(pids[0]), strconv.Itoa(pids[2]))
	request.IfRunning = true
	expectPlan(t, nil, request, killing(pids[0]), []string{fmt.Sprint("kin ", pids[2])})
}

func TestAYoungProcessThatKeepsChangingItsTitleIsStillPlanned(t *testing.T) {
	const script = `$| = 1; $SIG{USR1} = sub { $0 = "counter " . ++$n; print "$n\n" }; $0 = "counter 0"; print "0\n"; sleep while 1`
	p := proctest.Start(t, exec.Command(proctest.Need(t, "perl"), "-e", script))
	p.Await(t, "0\n")
	got, err := makePlan(t, nil, stopAll(strconv.Itoa(p.PID)), func(int) {
		before := p.Output()
		proctest.Eventually(t, "it has a new title", func() bool {
			p.Signal(t, syscall.SIGUSR1)
			return p.Output() != before
		})
	})
	if err != nil || len(got) != 1 {
		t.Errorf("the plan has %q, %v", got, err)
	}
}
