package loss

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// python has the programs that prepare installs from PyPI.
const python = "/opt/softstop-ci/loss/bin"

// trial is one life of a program, or two across a restart, in a copy of testdata.
type trial struct {
	*testing.T
	dir  string
	port int
	env  []string

	// command is the shell line that starts the program, and pid the process that an operator would signal.
	command string
	pid     int
	// as goes before the command to change its user.
	as string
	// manager, if set, is a supervisor's tool, for the verbs start and stop.
	manager func(verb string)
	// ready reports whether the program serves, missing counts what a store has not kept, and saved is when it
	// last wrote.
	ready   func() bool
	missing func() int
	saved   func() time.Time

	clients clients
	ledger  ledger
}

func newTrial(t *testing.T) *trial {
	x := &trial{T: t, dir: proctest.Dir(t), port: proctest.Port(t)}
	proctest.Must(t, os.CopyFS(x.dir, os.DirFS("testdata")))
	x.write("ledger", "")
	x.env = []string{fmt.Sprint("PORT=", x.port), "PYTHONPATH=" + x.dir, "HOME=" + x.dir, "PATH=" + python + ":" + os.Getenv("PATH") + ":/usr/sbin"}
	x.ready = func() bool { return proctest.Listens(x.port) }
	x.missing = func() int { return 0 }
	x.saved = func() time.Time { return time.Time{} }
	x.ledger.follow(t, filepath.Join(x.dir, "ledger"))
	// Whatever works in the trial's folder is of its own making, in a process table that the tests have to themselves.
	t.Cleanup(func() {
		proc.KillAll(proc.Default(), x.owns)
		if t.Failed() {
			t.Log(x.run("tail -n 20 ledger errors; true"))
		}
	})
	return x
}

func (x *trial) owns(p *proc.Process) bool {
	return p.Cwd() == x.dir || strings.HasPrefix(p.Cwd(), x.dir+"/")
}

func (x *trial) write(name, text string) {
	path := filepath.Join(x.dir, name)
	proctest.WriteFile(x, path, text, 0o666)
}

func (x *trial) shell(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = x.dir, append(os.Environ(), x.env...)
	return cmd
}

// run requires a shell line to succeed, and returns its output.
func (x *trial) run(line string) string {
	out, err := x.shell(line).CombinedOutput()
	if err != nil {
		x.Fatalf("%s: %v\n%s", line, err, out)
	}
	return strings.TrimSpace(string(out))
}

// beside starts what the program needs, in a folder of its own, and returns its port.
func (x *trial) beside(line string) int {
	cmd, port := x.shell(line), proctest.Port(x)
	cmd.Dir, cmd.Env = proctest.Dir(x), append(cmd.Env, fmt.Sprint("PORT=", port))
	proctest.Start(x, cmd)
	proctest.AwaitPort(x, port)
	return port
}

func (x *trial) start() {
	if x.manager != nil {
		x.manager("start")
	} else {
		x.pid = proctest.Start(x, x.shell("exec "+x.as+x.command+" >>ledger 2>>errors")).PID
	}
	x.awaitReady()
}

func (x *trial) awaitReady() { proctest.Eventually(x, "it is ready", x.ready) }

// signal goes to the process that the trial has started, unless that has gone.
func (x *trial) signal(sig syscall.Signal) {
	if x.running() {
		_ = syscall.Kill(x.pid, sig)
	}
}

func (x *trial) running() bool {
	p := proc.Read(proc.Default(), x.pid)
	return p.Running() && x.owns(p)
}

// ledger follows the program's own count: it writes "+order" when it accepts a piece of work, and "-order" when that is done.
type ledger struct {
	mu          sync.Mutex
	begun, done int
	changed     time.Time
}

var entry = regexp.MustCompile(`(?m)^[+-](order|mail)`)

func (l *ledger) follow(t *testing.T, path string) {
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(3 * time.Millisecond) {
			text, _ := os.ReadFile(path)
			entries := strings.Join(entry.FindAllString(string(text), -1), "")
			begun, done := strings.Count(entries, "+"), strings.Count(entries, "-")
			l.mu.Lock()
			if begun != l.begun || done != l.done {
				l.begun, l.done, l.changed = begun, done, time.Now()
			}
			l.mu.Unlock()
		}
	}()
}

func (l *ledger) read() (inHand int, changed time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.begun - l.done, l.changed
}

// working reports whether anything of the trial that had started by some time still runs.
func (x *trial) working(by time.Time) bool {
	by = by.Add(-20 * time.Millisecond) // start times are in ticks
	found, _ := proc.NewTable(proc.Default()).Scan(func(p *proc.Process) bool { return x.owns(p) && p.Running() && p.Stat().Started.Before(by) })
	return len(found) > 0
}
