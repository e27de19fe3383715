package stress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// life is what really happened to one process.
type life struct {
	pid int
	// tree is -1 for a bystander, and part is -1 for what was forked later.
	tree, part int
	// reused marks a bystander that got the PID of an actor.
	reused  bool
	got     []syscall.Signal
	senders []int
	status  syscall.WaitStatus
	ended   time.Time
}

// failed reports whether it has crashed, or exited with an error.
func (l *life) failed() bool {
	return l.status.Signal() == syscall.SIGSEGV || l.status.Signal() == syscall.SIGABRT || l.status.ExitStatus() > 0
}

func (c *cast) ledger() (lives []*life) {
	text, err := os.ReadFile(filepath.Join(c.dir, "ledger"))
	proctest.Must(c.t, err)
	latest := map[int]*life{}
	for line := range strings.Lines(string(text)) {
		var what string
		var pid, a, b int
		var at int64
		_, err := fmt.Sscan(line, &what, &pid, &a, &b, &at)
		proctest.Must(c.t, err)
		switch l := latest[pid]; {
		case what == "born", what == "stands":
			if l = (&life{pid: pid, tree: a, part: b}); what == "stands" {
				l.tree, l.reused = -1, a == pid
			}
			latest[pid], lives = l, append(lives, l)
		case l == nil:
			// It was forked a moment before its tree was killed.
		case what == "got":
			l.got, l.senders = append(l.got, syscall.Signal(a)), append(l.senders, b)
		case what == "suspended" && l.tree < 0:
			l.got = append(l.got, syscall.SIGSTOP)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		case what == "ended":
			l.status, l.ended = syscall.WaitStatus(a), time.Unix(0, at)
			delete(latest, pid)
		}
	}
	return lives
}

// call is a run of softstop. It is not an e2e.Call, whose clean-up signals a PID that is by then a bystander's.
type call struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// command prepares a stop with short stages.
func (c *cast) command(args ...string) *call {
	args = append([]string{"stop", "--json", "--drain", "USR1", "--drain-timeout", fmt.Sprint(drainMS, "ms"), "--term-timeout", fmt.Sprint(termMS, "ms")}, args...)
	k := &call{Cmd: e2e.Command(c.t, args...)}
	if c.descriptors > 0 {
		k.Cmd = exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, c.descriptors)}, k.Args...)...)
	}
	k.Dir, k.Stdout, k.Stderr = c.dir, &k.stdout, &k.stderr
	k.Env = append(os.Environ(), "XDG_STATE_HOME="+c.dir)
	k.SysProcAttr = &syscall.SysProcAttr{Credential: c.user}
	return k
}

func (c *cast) run(k *call) *call {
	proctest.Must(c.t, k.Start())
	c.cue.Close()
	defer time.AfterFunc(2*proctest.Patience, func() { _ = k.Process.Signal(syscall.SIGQUIT) }).Stop()
	_ = k.Wait()
	return k
}

func (k *call) exit() int { return k.ProcessState.ExitCode() }

// story is what softstop said about one target.
type story struct {
	results  []event.Result
	deadline time.Time
	text     string
}

func (c *cast) stories(k *call) map[int]*story {
	stories := map[int]*story{}
	for line := range strings.Lines(k.stdout.String()) {
		var e event.Event
		proctest.Must(c.t, json.Unmarshal([]byte(line), &e))
		if e.PID == 0 {
			continue
		}
		if stories[e.PID] == nil {
			stories[e.PID] = &story{}
		}
		s := stories[e.PID]
		s.text += line
		switch body := e.Body.(type) {
		case event.Result:
			s.results = append(s.results, body)
		case event.Countdown:
			if body.Stage == report.Terminate {
				s.deadline = body.Deadline
			}
		}
	}
	return stories
}

// finish requires that no actor is left and no bystander was touched, and returns the lives of each tree, main first.
func (c *cast) finish() (byTree [][]*life, reused int) {
	c.t.Helper()
	left := c.living()
	c.end()
	byTree = make([][]*life, len(c.trees))
	for _, l := range c.ledger() {
		if l.tree < 0 {
			if l.got != nil || l.status != 0 {
				c.t.Errorf("a bystander was signalled: %+v", l)
			}
			if l.reused {
				reused++
			}
			continue
		}
		if state := left[l.pid]; state != "" {
			c.t.Errorf("part %d of %s was left behind in state %s: %+v", l.part, c.trees[l.tree], state, l)
		}
		at := len(byTree[l.tree])
		if l.part == 0 {
			at = 0
		}
		byTree[l.tree] = slices.Insert(byTree[l.tree], at, l)
	}
	return byTree, reused
}

// audit compares a stop that has ended with the ledger, and counts what it saw.
func (c *cast) audit(k *call) map[string]int {
	c.t.Helper()
	if k.exit() != event.ExitDone && k.exit() != event.ExitLostWork {
		c.t.Fatalf("exit code %d: %s\n%s", k.exit(), &k.stderr, k.stdout.Bytes()[max(0, k.stdout.Len()-2000):])
	}
	byTree, reused := c.finish()
	stories, counts, exit := c.stories(k), map[string]int{"reused PIDs": reused}, event.ExitDone
	for i, lives := range byTree {
		s := stories[c.mains[i]]
		delete(stories, c.mains[i])
		if s == nil && c.trees[i][0].quit > 0 && lives[0].got == nil {
			counts["gone before the plan"]++
			continue
		}
		if s == nil || len(s.results) != 1 {
			c.t.Errorf("%s should have one result: %+v", c.trees[i], s)
			continue
		}
		outcome := s.results[0].Outcome
		counts[string(outcome)]++
		exit = max(exit, outcome.Exit(event.VerbStop))
		if wrong := untrue(c.trees[i], lives, s, k.Process.Pid); wrong != "" {
			for _, l := range lives[:min(len(lives), 8)] {
				wrong += fmt.Sprintf("\n%+v", l)
			}
			c.t.Errorf("%s: %s\n%s", c.trees[i], wrong, s.text)
		}
	}
	for _, s := range stories {
		c.t.Errorf("this target is no main process:\n%s", s.text)
	}
	if k.exit() != exit {
		c.t.Errorf("exit code %d, but the outcomes make it %d", k.exit(), exit)
	}
	return counts
}

// untrue says how a story differs from what happened to a tree, or returns "".
func untrue(t tree, lives []*life, s *story, softstop int) string {
	main, truth := lives[0], event.Stopped
	// One that fails unasked may have gone before the plan, or just as its TERM was sent.
	mayHaveFailed := false
	for _, l := range lives {
		if l.failed() && (l == main || slices.Contains(l.got, syscall.SIGTERM)) {
			truth = event.Incomplete
		}
		mayHaveFailed = mayHaveFailed || l.failed()
	}
	for _, l := range lives {
		terms := 0
		for i, sig := range l.got {
			switch {
			case l.senders[i] != softstop && l.senders[i] != 0: // the kernel wakes an orphaned process group
				return fmt.Sprintf("PID %d was signalled by %d", l.pid, l.senders[i])
			case sig == syscall.SIGTERM:
				terms++
			case sig != syscall.SIGCONT && l.senders[i] != 0 && (sig != syscall.SIGUSR1 || l != main):
				return fmt.Sprintf("PID %d got %s", l.pid, unix.SignalName(sig))
			}
		}
		switch sig := l.status.Signal(); {
		case terms > 1:
			return fmt.Sprintf("PID %d got TERM %d times", l.pid, terms)
		case sig == syscall.SIGUSR1:
			return fmt.Sprintf("PID %d died of a drain signal that it does not handle", l.pid)
		case sig == syscall.SIGKILL && (s.deadline.IsZero() || l.ended.Before(s.deadline)):
			return fmt.Sprintf("PID %d was killed before its deadline", l.pid)
		case sig == syscall.SIGKILL:
			truth = event.Killed
		}
	}
	said := s.results[0].Outcome
	switch {
	case t[0].drain != unhandled && slices.Contains(main.got, syscall.SIGTERM) && !strings.Contains(s.text, `"signal":"USR1"`):
		return "it got TERM with no drain"
	case said == event.Incomplete && truth == event.Stopped && mayHaveFailed:
	case said != truth && (truth != event.Incomplete || said != event.Stopped || kernelKeepsStatus()):
		return fmt.Sprintf("the outcome is %s, but should be %s", said, truth)
	}
	return ""
}

// kernelKeepsStatus reports whether a crash can still be seen once the process has been reaped.
func kernelKeepsStatus() bool {
	var major, minor int
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	_, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 15
}

// refused requires a refusal that gives its cause, and that came before any signal.
func (c *cast) refused(k *call, cause string) {
	c.t.Helper()
	if said := k.stderr.String(); k.exit() != event.ExitRefused || !strings.Contains(said, cause) || !strings.Contains(said, "hint: ") {
		c.t.Errorf("exit code %d, want a refusal with %q and a hint: %s", k.exit(), cause, said)
	}
	c.untouched()
}

func (c *cast) untouched() {
	c.t.Helper()
	for _, l := range c.ledger() {
		if l.got != nil || !l.ended.IsZero() {
			c.t.Fatalf("a signal was sent: %+v", l)
		}
	}
}
