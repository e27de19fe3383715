// Package stress stops crowds of randomly behaving processes, and compares what softstop says with what they record.
// The full size is
//
//	go test ./.dev/stress -v -stops 10000 -kills 300 -seed 7
package stress

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of every random choice")
	stops = flag.Int("stops", 600, "how many trees to stop under PID churn")
	kills = flag.Int("kills", 16, "how many times to kill softstop")
)

func TestMain(m *testing.M) { proctest.Main(m) }

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// What a part does at TERM, and at its drain signal. testdata/cast.c has the same lists.
const (
	exits = iota
	fails
	dies
	crashes
	ignores
	// tidies waits for a helper that it starts, and forks keeps starting children that ignore TERM.
	tidies
	forks
)

const (
	unhandled = iota
	stays
	leaves
)

// part is how one process behaves. Times are in milliseconds.
type part struct {
	depth, term, delay, drain int
	// quit is when it leaves unasked, counted from the cue, or 0.
	quit int
	// session is 1 for a session of its own, and private for a process that its own user may not inspect.
	session, private int
	suspended        bool
}

// tree is a main process and then its descendants, parents first.
type tree []part

func (t tree) String() (text string) {
	for _, p := range t {
		text += fmt.Sprintf("%d,%d,%d,%d,%d,%d,%d/", p.depth, p.term, p.delay, p.drain, p.quit, p.session, p.private)
	}
	return text
}

const drainMS, termMS = 40, 120

func randomPart(r *rand.Rand, depth int) part {
	p := part{depth: depth, term: r.IntN(tidies + 1), drain: r.IntN(leaves + 1), session: r.IntN(2), suspended: r.IntN(10) == 0}
	// The last of these races with the kill.
	p.delay = []int{0, r.IntN(30), termMS - 10 + r.IntN(15)}[r.IntN(3)]
	if r.IntN(40) == 0 {
		p.term = forks
	}
	return p
}

// randomTrees has some quit unasked, if quitting. Those have no children, which would be nobody's target.
func randomTrees(r *rand.Rand, count int, quitting bool) []tree {
	trees := make([]tree, count)
	for i := range trees {
		t := tree{randomPart(r, 0)}
		if quitting && r.IntN(4) == 0 && t[0].term < tidies {
			t[0].quit, t[0].delay = 1+r.IntN(60), r.IntN(2)
		}
		for t[0].quit == 0 && len(t) < 6 && r.IntN(5) < 2 {
			t = append(t, randomPart(r, 1+r.IntN(t[len(t)-1].depth+1)))
		}
		trees[i] = t
	}
	return trees
}

const castDir = "/tmp/cast"

var compile = sync.OnceValues(func() ([]byte, error) {
	const script = `mkdir -p $0 && cc -O1 -o $0/keeper testdata/cast.c && cp $0/keeper $0/actor && cp $0/keeper $0/churner`
	return exec.Command("sh", "-c", script, castDir).CombinedOutput()
})

func program(t *testing.T, name string) string {
	t.Helper()
	proctest.NeedNamespaces(t)
	proctest.Need(t, "cc")
	if out, err := compile(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(castDir, name)
}

// cast is some trees that run under one name, with their keeper and its bystanders.
type cast struct {
	t           *testing.T
	name, dir   string
	trees       []tree
	user        *syscall.Credential
	keeper      *exec.Cmd
	cue         *os.File
	dismiss     io.Closer
	mains       []int
	descriptors int
}

var casts atomic.Int64

// assemble returns when every process is ready.
func assemble(t *testing.T, trees []tree, user *syscall.Credential) *cast {
	t.Helper()
	c := &cast{t: t, name: fmt.Sprint("actor", casts.Add(1)), dir: proctest.Dir(t), trees: trees, user: user}
	actor := filepath.Join(c.dir, c.name)
	proctest.Must(t, os.Symlink(program(t, "actor"), actor))
	ledger, err := os.OpenFile(filepath.Join(c.dir, "ledger"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	proctest.Must(t, err)
	defer ledger.Close()
	// This is the counter of the test's own PID namespace.
	lastPID, err := os.OpenFile("/proc/sys/kernel/ns_last_pid", os.O_WRONLY, 0)
	if err != nil {
		proctest.Missing(t, "a writable ns_last_pid")
	}
	defer lastPID.Close()
	cued, cue, err := os.Pipe()
	proctest.Must(t, err)
	defer cued.Close()

	c.cue, c.keeper = cue, exec.Command(program(t, "keeper"))
	for _, tree := range trees {
		c.keeper.Args = append(c.keeper.Args, tree.String())
	}
	c.keeper.Env, c.keeper.Stderr, c.keeper.ExtraFiles = []string{"ACTOR=" + actor}, os.Stderr, []*os.File{ledger, cued, lastPID}
	c.keeper.SysProcAttr = &syscall.SysProcAttr{Credential: user, Setsid: true}
	c.dismiss, err = c.keeper.StdinPipe()
	proctest.Must(t, err)
	ready, err := c.keeper.StdoutPipe()
	proctest.Must(t, err)
	proctest.Must(t, c.keeper.Start())
	t.Cleanup(c.end)
	_, _ = io.Copy(io.Discard, ready)

	c.mains = make([]int, len(trees))
	for _, life := range c.ledger() {
		if life.part == 0 {
			c.mains[life.tree] = life.pid
		}
		if trees[life.tree][life.part].suspended {
			proctest.Must(t, syscall.Kill(life.pid, syscall.SIGSTOP))
			proctest.Eventually(t, "it is suspended", func() bool { return c.state(life.pid) == "T" })
		}
	}
	return c
}

// state is the kernel's letter for a living actor of this cast, or "".
func (c *cast) state(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if _, after, ours := strings.Cut(string(stat), "("+c.name+") "); ours && after[0] != 'Z' && after[0] != 'X' {
		return after[:1]
	}
	return ""
}

// living has the state of each actor, by PID. It asks the kernel, since the ledger lags.
func (c *cast) living() map[int]string {
	states := map[int]string{}
	entries, err := os.ReadDir("/proc")
	proctest.Must(c.t, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if state := c.state(pid); state != "" {
				states[pid] = state
			}
		}
	}
	return states
}

// end kills the actors that are left, and returns when the ledger is complete.
func (c *cast) end() {
	if c.keeper.ProcessState != nil {
		return
	}
	c.dismiss.Close()
	c.cue.Close()
	for left := c.living(); len(left) > 0; left = c.living() {
		for pid := range left {
			if p, _ := os.FindProcess(pid); c.state(pid) != "" {
				_ = p.Kill()
			}
		}
	}
	proctest.Must(c.t, c.keeper.Wait())
}
