package signals

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// tree draws a random command.
type tree struct {
	*rand.Rand
	// actors counts all, and finishers names those that have work to finish.
	actors    int
	finishers []string
}

func quote(command string) string { return "'" + strings.ReplaceAll(command, "'", `'\''`) + "'" }

func (r *tree) actor(role, child string) string {
	r.actors++
	name := fmt.Sprint(role, r.actors)
	if role != "careless" {
		r.finishers = append(r.finishers, name)
	}
	if child != "" {
		child = " " + quote(child)
	}
	return "actor " + role + " " + name + child
}

// worker is a worker or a server, with or without a job.
func (r *tree) worker() string {
	role, job := []string{"worker", "server"}[r.IntN(2)], ""
	if r.IntN(3) > 0 {
		job = r.job()
	}
	return r.actor(role, job)
}

func (r *tree) job() string {
	switch r.IntN(3) {
	case 0:
		return "sh -c " + quote(r.actor("job", "")+"; true")
	case 1:
		return "sh -c " + quote(r.actor("job", "")+" | "+r.actor("formatter", ""))
	}
	return r.actor("job", "")
}

func (r *tree) service(depth int) string {
	switch kind := r.IntN(8); {
	case kind == 0:
		return r.actor("forwarder", r.worker())
	case kind == 1:
		return r.actor("careless", r.job())
	case depth == 0:
		return r.worker()
	case kind == 2:
		return "sh -c " + quote(r.service(depth-1)+" & "+r.service(depth-1)+" & wait")
	case kind == 3:
		return "timeout --foreground 600 " + r.service(depth-1)
	case kind < 6:
		return "sh -c " + quote(r.service(depth-1)+" | "+r.actor("formatter", "")+" >/dev/null")
	}
	return "sh -c " + quote("cd . && "+r.service(depth-1)+"; true")
}

// Whatever finishes after a plain kill must finish under softstop. In these trees that can be all the work there is.
func TestRandomTreesLoseNothingThatKillKeeps(t *testing.T) {
	t.Parallel()
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := &tree{Rand: rand.New(rand.NewPCG(seed, 13))}
			command := r.service(r.IntN(4))
			t.Log(command)

			killed := newScene(t)
			top := killed.start(command, r.actors)
			top.Signal(t, syscall.SIGTERM)

			stopped := newScene(t)
			root := stopped.start(command, r.actors)
			killed.write("go", "")
			stopped.stop(root)
			for _, name := range killed.those("done") {
				if !slices.Contains(stopped.those("done"), name) {
					t.Errorf("%s finished under kill, but not under softstop", name)
				}
			}
			stopped.wantDone(strings.Join(slices.Sorted(slices.Values(r.finishers)), " "))
			left, err := proc.NewTable(proc.Default()).Scan(func(p *proc.Process) bool { return p.Session() == root.PID && p.Running() })
			proctest.Must(t, err)
			proctest.Equal(t, "what is left running", proc.List(left), "")
		})
	}
}
