// Package roll tests restarts from the clients' side.
package roll

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

var repeats = flag.Int("repeats", 1, "how often each restart under load is repeated")

func TestMain(m *testing.M) {
	// These tests wait more than they work.
	_ = flag.Set("test.parallel", "4")
	proctest.Main(m)
}

// site is a folder of files, in which <name> stands for a port and $DIR for the folder.
type site struct {
	t     *testing.T
	dir   string
	ports proctest.Ports
}

func newSite(t *testing.T) *site {
	t.Helper()
	proctest.NeedNamespaces(t)
	proctest.Nobody(t) // only root can hold clients over the gap
	e2e.Build(t)
	s := &site{t: t, dir: proctest.Dir(t), ports: proctest.Ports{}}
	proctest.Must(t, os.Chmod(s.dir, 0o755))
	proctest.Must(t, os.CopyFS(s.dir, os.DirFS("testdata")))
	t.Cleanup(func() {
		_ = s.softstop("kill", "--stack", "--kill", "always").Run()
		proc.KillAll(proc.Default(), func(p *proc.Process) bool { return p.Cwd() == s.dir })
	})
	return s
}

func (s *site) port(name string) int { return s.ports.Of(s.t, name) }

func (s *site) fill(text string) string {
	return s.ports.Fill(s.t, strings.ReplaceAll(text, "$DIR", s.dir))
}

func (s *site) write(name, text string) *site {
	s.t.Helper()
	proctest.WriteFile(s.t, filepath.Join(s.dir, name), s.fill(text), 0o644)
	return s
}

func (s *site) read(name string) string { return proctest.ReadFile(filepath.Join(s.dir, name)) }

// services writes softstop.yaml and starts what it names.
func (s *site) services(text string) *site {
	s.t.Helper()
	s.write("softstop.yaml", "services:\n"+text).run(0, "start", "--stack")
	return s
}

func (s *site) inside(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = s.dir
	path := filepath.Dir(e2e.Binary(s.t)) + ":" + os.Getenv("PATH") + ":/usr/sbin"
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+s.dir+"/state", "HOME="+s.dir, "PWD="+s.dir, "PATH="+path)
	return cmd
}

func (s *site) shell(script string) *exec.Cmd {
	return s.inside(exec.Command("sh", "-ec", s.fill(script)))
}

// serve starts a server by hand, on the port <web>.
func (s *site) serve(cmd *exec.Cmd) {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	proctest.Must(s.t, err)
	defer log.Close()
	if cmd.SysProcAttr != nil {
		proctest.Must(s.t, log.Chown(int(cmd.SysProcAttr.Credential.Uid), -1))
	}
	cmd.Stdout, cmd.Stderr = log, log
	proctest.Start(s.t, cmd)
	proctest.AwaitPort(s.t, s.port("web"))
}

func (s *site) softstop(args ...string) *exec.Cmd {
	for i, arg := range args {
		args[i] = s.fill(arg)
	}
	return s.inside(e2e.Command(s.t, args...))
}

func (s *site) run(exit int, args ...string) *e2e.Call {
	s.t.Helper()
	return e2e.Start(s.t, s.softstop(args...)).Exits(exit)
}

// post makes one request on a new connection, and returns the answer's text.
func post(port int) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Minute}
	answer, err := client.Post(fmt.Sprintf("http://127.0.0.1:%d/", port), "text/plain", strings.NewReader("order"))
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return "", fmt.Errorf("answered %d", answer.StatusCode)
	}
	return string(text), err
}

// load is clients that post one request after another.
type load struct {
	t       *testing.T
	clients sync.WaitGroup
	cancel  func()

	mu       sync.Mutex
	answers  []int
	failures map[string]int
}

func (s *site) load(port string) *load {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	l, number := &load{t: s.t, cancel: cancel, answers: make([]int, 8), failures: map[string]int{}}, s.port(port)
	proctest.AwaitPort(s.t, number)
	for client := range l.answers {
		l.clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				_, err := post(number)
				l.mu.Lock()
				if err == nil {
					l.answers[client]++
				} else {
					l.failures[err.Error()[strings.LastIndex(err.Error(), ":")+1:]]++
				}
				l.mu.Unlock()
			}
		})
	}
	l.flows()
	return l
}

// flows waits until every client has had another answer.
func (l *load) flows() {
	l.t.Helper()
	for client := range l.answers {
		count := func() int {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.answers[client]
		}
		before := count()
		proctest.Eventually(l.t, "requests are answered", func() bool { return count() > before })
	}
}

// end returns the failures by their kind.
func (l *load) end() map[string]int {
	l.t.Helper()
	l.flows()
	l.cancel()
	l.clients.Wait()
	total := 0
	for _, n := range l.answers {
		total += n
	}
	l.t.Logf("%d answers, and these failures: %v", total, l.failures)
	return maps.Clone(l.failures)
}

// failsNone repeats a call of softstop under load on the port <web>.
func (s *site) failsNone(args ...string) {
	s.t.Helper()
	l := s.load("web")
	for range *repeats {
		s.run(0, args...)
		l.flows()
	}
	if failures := l.end(); len(failures) > 0 {
		s.t.Errorf("requests failed: %v\n%s", failures, s.read("error.log"))
	}
}
