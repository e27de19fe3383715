// Package stack tests softstop.yaml from end to end: start, restart, status, drain actions and the history.
package stack

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) {
	// These tests wait more than they work.
	_ = flag.Set("test.parallel", "4")
	proctest.Main(m)
}

// stack is a folder with a softstop.yaml and a history of its own.
type stack struct {
	t     *testing.T
	dir   string
	state string
	ports proctest.Ports
}

func newStack(t *testing.T, file string) *stack {
	t.Helper()
	proctest.NeedNamespaces(t)
	s := &stack{t: t, dir: proctest.Dir(t), state: proctest.Dir(t), ports: proctest.Ports{}}
	s.write("softstop.yaml", file)
	t.Cleanup(func() { _ = s.command("kill", "--stack", "--kill", "always").Run() })
	return s
}

func (s *stack) path(name string) string { return filepath.Join(s.dir, name) }

// port is the one that <name> stands for in the stack's files.
func (s *stack) port(name string) int { return s.ports.Of(s.t, name) }

func (s *stack) write(name, text string) {
	s.t.Helper()
	proctest.WriteFile(s.t, s.path(name), s.ports.Fill(s.t, text), 0o755)
}

func (s *stack) read(name string) string { return proctest.ReadFile(s.path(name)) }

func (s *stack) await(name, text string) {
	s.t.Helper()
	proctest.AwaitFile(s.t, s.path(name), text)
}

// inside makes a command run in the stack's folder, with softstop on its PATH.
func (s *stack) inside(cmd *exec.Cmd) *exec.Cmd {
	s.t.Helper()
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+s.state, "PATH="+filepath.Dir(e2e.Binary(s.t))+":"+os.Getenv("PATH")+":/usr/sbin")
	return cmd
}

func (s *stack) command(args ...string) *exec.Cmd { return s.inside(e2e.Command(s.t, args...)) }

func (s *stack) begin(args ...string) *e2e.Call {
	s.t.Helper()
	return e2e.Start(s.t, s.command(args...))
}

func (s *stack) run(exit int, args ...string) *e2e.Call {
	s.t.Helper()
	return s.begin(args...).Exits(exit)
}

// process returns the one process of a service.
func (s *stack) process(service string) *proc.Process {
	s.t.Helper()
	var pid int
	out := s.run(0, "find", service).Stdout()
	if _, err := fmt.Sscan(out, &pid); err != nil || strings.Count(out, "\n") != 1 {
		s.t.Fatalf("find %s: %s", service, out)
	}
	return proc.Read(proc.Default(), pid)
}

func (s *stack) post(port, path string) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: proctest.Patience}
	answer, err := client.Post(fmt.Sprintf("http://127.0.0.1:%d%s", s.ports[port], path), "", nil)
	if err != nil {
		return err
	}
	if answer.Body.Close(); answer.StatusCode != http.StatusNoContent {
		return fmt.Errorf("answered %s", answer.Status)
	}
	return nil
}

var sources = sync.OnceValue(func() error { return os.CopyFS("/tmp/service", os.DirFS("testdata")) })

// java is the command for testdata/Service.java, up to its last options and its name.
func java(t *testing.T) string {
	t.Helper()
	proctest.NeedNamespaces(t)
	if err := sources(); err != nil {
		t.Fatal(err)
	}
	args := javatest.Java(t, 17, []string{javatest.Compile(t, "/tmp/service"), javatest.Jar(t)}, "").Args
	return strings.Join(args[:len(args)-1], " ")
}

// steps lists the first stage and the result of each step, in order, as "web:drain" and "web:stopped".
func steps(c *e2e.Call) string {
	var list []string
	busy := map[event.ID]bool{}
	for _, e := range c.Events() {
		switch body := e.Body.(type) {
		case event.Countdown:
			if !busy[e.ID] {
				list, busy[e.ID] = append(list, e.Target+":"+string(body.Stage)), true
			}
		case event.Result:
			list, busy[e.ID] = append(list, e.Target+":"+string(body.Outcome)), false
		}
	}
	return strings.Join(list, " ")
}
