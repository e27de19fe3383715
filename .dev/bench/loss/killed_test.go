package loss

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

var kills = flag.Int("kills", 1, "how many times to kill softstop in the middle of its gates and agents")

// TestKilledInTheMiddleOfItsDrains stops some of the table's programs together, kills softstop, and runs it again.
func TestKilledInTheMiddleOfItsDrains(t *testing.T) {
	mix := []string{"Python http.server", "Node", "a script with tee", "a Java pool"}
	for seed := range uint64(*kills) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			e2e.Binary(t)
			trials, args := map[string]*trial{}, []string{"stop", "--if-running"}
			for _, name := range mix {
				p := programs[slices.IndexFunc(programs, func(p program) bool { return p.name == name })]
				x := newTrial(t)
				p.prepare(x)
				x.start()
				defer x.clients.finish()
				p.load(x)
				trials[name], args = x, append(args, strconv.Itoa(x.pid))
			}
			first := e2e.Start(t, e2e.Command(t, args...))
			time.Sleep(time.Duration(rand.New(rand.NewPCG(seed, 0)).IntN(900)) * time.Millisecond)
			_ = syscall.Kill(-first.PID, syscall.SIGKILL)
			first.Wait(t)
			e2e.Run(t, 0, args...)
			for name, x := range trials {
				x.clients.finish()
				proctest.Equal(t, "what the clients of "+name+" lost", x.clients.cut, 0)
				proctest.Equal(t, "what "+name+" left unfinished", x.awaitQuiet(), 0)
				proctest.Equal(t, "whether "+name+" still runs", x.working(time.Now()), false)
			}
		})
	}
}
