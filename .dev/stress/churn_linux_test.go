package stress

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

// rounds runs subtests a few at a time, whatever -parallel says, each with a seed of its own.
func rounds(t *testing.T, count int, round func(t *testing.T, i int, r *rand.Rand)) {
	const lanes = 4
	var all sync.WaitGroup
	for lane := range lanes {
		all.Go(func() {
			for i := lane; i < count; i += lanes {
				t.Run(strconv.Itoa(i), func(t *testing.T) { round(t, i, random(i)) })
			}
		})
	}
	all.Wait()
}

// serviceFile makes each tree a service with a pidfile, some of them in order, so that a PID can be reused long after
// it was chosen.
func (c *cast) serviceFile(r *rand.Rand) {
	file := "services:\n"
	for i, pid := range c.mains {
		proctest.Must(c.t, os.WriteFile(filepath.Join(c.dir, fmt.Sprint(i, ".pid")), fmt.Appendln(nil, pid), 0o644))
		file += fmt.Sprintf("  s%d:\n    pidfile: %d.pid\n    process: %s\n", i, i, c.name)
		if i > 0 && r.IntN(3) == 0 {
			file += fmt.Sprintf("    depends_on: [s%d]\n", r.IntN(i))
		}
	}
	proctest.Must(c.t, os.WriteFile(filepath.Join(c.dir, "softstop.yaml"), []byte(file), 0o644))
}

func TestAClaimDoesNotPassToTheNextOwnerOfAPID(t *testing.T) {
	for range 10 {
		c := assemble(t, []tree{{{term: exits, delay: 20}, {depth: 1, term: ignores}}}, nil)
		first := proctest.Start(t, c.command("--term-timeout", "1m", c.name).Cmd)
		var heir *life
		proctest.Eventually(t, "the keeper has started a bystander", func() bool {
			lives := c.ledger()
			heir = lives[len(lives)-1]
			return heir.tree < 0
		})
		if heir.reused {
			if second := c.run(c.command("--dry-run", strconv.Itoa(heir.pid))); second.exit() != 0 || !first.Running() {
				t.Errorf("exit code %d: %s", second.exit(), &second.stderr)
			}
			return
		}
	}
	t.Error("no PID was reused")
}

func TestStopsUnderChurnAndLoad(t *testing.T) {
	const perRound = 50
	proctest.Start(t, exec.Command(program(t, "churner")))
	proctest.Start(t, exec.Command("sh", "-c", "while :; do :; done"))
	var mu sync.Mutex
	total := map[string]int{}
	rounds(t, (*stops+perRound-1)/perRound, func(t *testing.T, i int, r *rand.Rand) {
		// A bare PID that is reused before softstop has started really does name the bystander.
		const byPID = 3
		way := i / 3 % 4
		c := assemble(t, randomTrees(r, perRound, way != byPID), nil)
		var args []string
		switch way {
		case 0:
			args = []string{"--all", c.name}
		case 1:
			args = []string{"--all", "--match", "/" + c.name + " ", "--parallel", "20"}
		case 2:
			c.serviceFile(r)
			args = []string{"--stack"}
		case byPID:
			for _, pid := range c.mains {
				args = append(args, strconv.Itoa(pid))
			}
		}
		counts := c.audit(c.run(c.command(args...)))
		mu.Lock()
		defer mu.Unlock()
		for what, n := range counts {
			total[what] += n
		}
	})
	if t.Log(total); total["reused PIDs"] == 0 && len(total) > 0 {
		t.Error("no PID was reused")
	}
}
