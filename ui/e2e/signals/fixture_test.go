// Package signals tests who gets which signal, and in what order, by the ledgers of programs that know nothing of softstop.
package signals

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) {
	// These tests wait more than they work.
	_ = flag.Set("test.parallel", "4")
	proctest.Main(m)
}

// mischief is how long work is kept in hand after the first signal, so that a wrong second one has time to come.
const mischief = 300 * time.Millisecond

// scene is a folder in which the command "actor" runs testdata/actor.py.
type scene struct {
	t   *testing.T
	dir string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	proctest.Anywhere(t)
	e2e.Build(t)
	source, err := os.ReadFile("testdata/actor.py")
	proctest.Must(t, err)
	s := &scene{t, proctest.Dir(t)}
	return s.write("actor", "#!"+proctest.Need(t, "/usr/bin/python3")+" -IS\n"+string(source))
}

func (s *scene) write(name, text string) *scene {
	s.t.Helper()
	proctest.WriteFile(s.t, filepath.Join(s.dir, name), text, 0o755)
	return s
}

// start runs a command, and waits until a number of actors are up in all.
func (s *scene) start(command string, actors int) *proctest.Process {
	s.t.Helper()
	cmd := exec.Command("sh", "-c", "exec "+command)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "HOME="+s.dir, "PATH="+s.dir+":"+os.Getenv("PATH"))
	p := proctest.Start(s.t, cmd)
	s.await("up", actors)
	return p
}

// those lists, in the order of the ledger, the actors that have recorded something.
func (s *scene) those(what string) (names []string) {
	ledger, _ := os.ReadFile(filepath.Join(s.dir, "ledger"))
	for line := range strings.Lines(string(ledger)) {
		if name, found := strings.CutSuffix(line, " "+what+"\n"); found {
			names = append(names, name)
		}
	}
	return names
}

func (s *scene) await(what string, actors int) {
	s.t.Helper()
	proctest.Eventually(s.t, strconv.Itoa(actors)+" are "+what, func() bool { return len(s.those(what)) >= actors })
}

func (s *scene) letWorkEnd() {
	time.Sleep(mischief)
	s.write("go", "")
}

// stop runs softstop with no settings, and lets the work end after its first signal.
func (s *scene) stop(targets ...*proctest.Process) *e2e.Call {
	s.t.Helper()
	args := []string{"stop", "--json"}
	for _, p := range targets {
		args = append(args, strconv.Itoa(p.PID))
	}
	call := e2e.Start(s.t, e2e.Command(s.t, args...)).AwaitStdout(`"signal":"TERM"`)
	s.letWorkEnd()
	return call.Exits(0)
}

func (s *scene) wantDone(names string) {
	s.t.Helper()
	proctest.Equal(s.t, "the work that was done", strings.Join(slices.Sorted(slices.Values(s.those("done"))), " "), names)
}
