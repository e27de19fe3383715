package profile_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// server is a real program, run by nobody in a folder of its own.
type server struct {
	*proctest.Process
	dir  string
	port int
}

// serve runs a shell command that ends by becoming the server. DIR and PORT are filled in there and in the files.
func serve(t *testing.T, command string, files tree) server {
	t.Helper()
	s := server{dir: proctest.Dir(t), port: proctest.Port(t)}
	fill := strings.NewReplacer("DIR", s.dir, "PORT", strconv.Itoa(s.port))
	for name, text := range files {
		tree{name: fill.Replace(text)}.write(t, s.dir)
	}
	cmd := exec.Command("sh", "-c", fill.Replace(command))
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: proctest.Nobody(t)}
	s.Process = proctest.Start(t, cmd)
	proctest.Eventually(t, "the server listens", func() bool { return proctest.Listens(s.port) || !s.Running() })
	return s
}

func (s server) main() *proc.Process { return proc.Read(proc.Portable(), s.PID) }

func (s server) children() []*proc.Process {
	table := proc.NewTable(proc.Portable())
	return table.ChildrenOf(table.Get(s.PID))
}

// recognised checks the server and at least that many children, and returns its fitted rules.
func (s server) recognised(t *testing.T, want string, children int) config.Rules {
	t.Helper()
	set := profile.NewSet(nil)
	proctest.Eventually(t, "the whole tree is "+want, func() bool {
		all := append(s.children(), s.main())
		return len(all) > children && !slices.ContainsFunc(all, func(p *proc.Process) bool { return nameOf(set.Recognise(p)) != want })
	})
	rules, warnings := profile.Adapt(set.Named(want), s.main())
	if len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	return rules
}

func (s server) exits(t *testing.T, sig proc.Signal) {
	t.Helper()
	proctest.Eventually(t, "the server handles "+sig.String(), func() bool { return s.main().Handles(sig) })
	s.Signal(t, syscall.Signal(sig))
	if status := s.Wait(t); status != 0 {
		t.Errorf("%s ended it with status %#x", sig, status)
	}
}

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	fmt.Fprintln(conn, "show proc")
	n, _ := conn.Read(make([]byte, 1))
	return n > 0
}

// slowApp answers once the test has made the file "go".
const slowApp = `import os, time
def application(env, respond):
    open("began", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    respond("200 OK", [("Content-Length", "4")])
    return [b"done"]
`

func TestRealServers(t *testing.T) {
	const modules = "/usr/lib/apache2/modules/"
	for _, c := range []struct {
		profile, program, args string
		files                  tree
	}{
		{"nginx", "nginx", "-e stderr -p DIR -c n.conf", tree{"n.conf": `daemon off; pid pid; worker_shutdown_timeout 7s; events {}
			http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			server { listen 127.0.0.1:PORT; } }`}},
		{"haproxy", "haproxy", "-W -S DIR/master -f h.cfg", tree{"h.cfg": "global\n maxconn 9\n hard-stop-after 7s\nlisten a\n bind 127.0.0.1:PORT\n"}},
		{"apache", "apache2", "-d DIR -f a.conf -DFOREGROUND", tree{"more/a.conf": "GracefulShutdownTimeout 7", "a.conf": "LoadModule mpm_event_module " + modules +
			"mod_mpm_event.so\nServerName a\nListen 127.0.0.1:PORT\nPidFile pid\nErrorLog log\nDefaultRuntimeDir .\nStartServers 1\nInclude more/*.conf"}},
		{"php-fpm", "php-fpm8.2", "-n -F -y DIR/f.conf", tree{"f.conf": "[global]\nerror_log = DIR/log\nprocess_control_timeout = 7\n" +
			"[www]\nlisten = 127.0.0.1:PORT\npm = static\npm.max_children = 1\n"}},
		{"gunicorn", "gunicorn", "-b 127.0.0.1:PORT app", tree{"app.py": slowApp, "gunicorn.conf.py": "graceful_timeout = 7"}},
	} {
		t.Run(c.profile, func(t *testing.T) {
			t.Parallel()
			s := serve(t, "exec "+proctest.Need(t, c.program)+" "+c.args, c.files)
			if c.profile == "haproxy" {
				// Its master loses a signal that comes before it answers.
				proctest.Eventually(t, "the master answers", func() bool { return answers(filepath.Join(s.dir, "master")) })
			}
			rules := s.recognised(t, c.profile, 1)
			if got := times(rules.Drain); got != "7s/12s" {
				t.Errorf("times are %s, want those of its limit of 7s", got)
			}
			s.exits(t, rules.Drain.Actions[0].Signal)
		})
	}
}

func TestUwsgiFinishesARequestAfterItsFIFOsQ(t *testing.T) {
	t.Parallel()
	s := serve(t, "exec "+proctest.Need(t, "uwsgi_python3")+" shop.ini", tree{"app.py": slowApp,
		"shop.ini": "[uwsgi]\nmaster = true\nhttp-socket = 127.0.0.1:PORT\nwsgi-file = app.py\nrun = %d\nmaster-fifo = %(run)%n.fifo\n"})
	answer := make(chan string, 1)
	go func() {
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/", s.port))
		if err != nil {
			answer <- err.Error()
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		answer <- string(body)
	}()
	proctest.Eventually(t, "the request begins and the FIFO is read", func() bool {
		_, err := os.Stat(filepath.Join(s.dir, "began"))
		_, warnings := profile.Adapt(profile.NewSet(nil).Named("uwsgi"), s.main())
		return err == nil && len(warnings) == 0
	})
	fifo := s.recognised(t, "uwsgi", 1).Drain.Actions[0].FIFO
	if err := os.WriteFile(fifo.Path, []byte(fifo.Text), 0); err != nil {
		t.Fatal(err)
	}
	s.Await(t, "Gracefully killing worker")
	tree{"go": ""}.write(t, s.dir)
	if got := <-answer; got != "done" {
		t.Errorf("the request got %q", got)
	}
	s.Wait(t)
}

func TestRedisUnderAnyName(t *testing.T) {
	for name, prepare := range map[string]string{"redis-server": "ln -s", "link": "ln -s", "copy": "cp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, fmt.Sprintf("%s %s %s && exec ./%[3]s --bind 127.0.0.1 --port PORT --rdb-key-save-delay 60000000",
				prepare, proctest.Need(t, "redis-server"), name), nil)
			s.recognised(t, "redis", 0)
			cli := exec.Command(proctest.Need(t, "redis-cli"), "-h", "127.0.0.1", "-p", strconv.Itoa(s.port))
			cli.Stdin = strings.NewReader("set a b\nbgsave\n")
			if out, err := cli.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			s.recognised(t, "redis", 1)
		})
	}
}

func TestPostgresUnderAnotherName(t *testing.T) {
	t.Parallel()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(found) == 0 {
		proctest.Missing(t, "postgresql")
	}
	bin, home := found[0], filepath.Dir(found[0])
	// postgres finds its libraries relative to itself.
	s := serve(t, fmt.Sprintf("%[1]s/initdb -N -A trust -U app data && mkdir -p .%[1]s usr/share && ln -s %[2]s/lib .%[2]s/lib && "+
		"ln -s /usr/share/postgresql usr/share && cp %[1]s/postgres .%[1]s/ledger && exec .%[1]s/ledger -D data -F -h 127.0.0.1 -p PORT -k DIR", bin, home), nil)
	s.Await(t, "ready to accept connections")
	rules := s.recognised(t, "postgres", 3)
	psql := exec.Command(bin+"/psql", "-X", "-h", s.dir, "-p", strconv.Itoa(s.port), "postgres", "app")
	input, err := psql.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	proctest.Start(t, psql)
	anyChild := func(holds func(title string) bool) func() bool {
		return func() bool {
			return slices.ContainsFunc(s.children(), func(p *proc.Process) bool { return holds(p.Command()) })
		}
	}
	proctest.Eventually(t, "the client is idle", anyChild(rules.Idle.MatchString))
	fmt.Fprintln(input, "begin;")
	proctest.Eventually(t, "a transaction is open", anyChild(func(title string) bool { return strings.HasSuffix(title, "idle in transaction") }))
	if anyChild(rules.Idle.MatchString)() {
		t.Error("an open transaction counts as idle")
	}
	s.exits(t, rules.Terminate.Actions[0].Signal)
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	s := serve(t, "exec "+proctest.Need(t, "mariadbd")+" --no-defaults --datadir=DIR --socket=DIR/sock --bind-address=127.0.0.1 --port=PORT"+
		" --skip-grant-tables --skip-innodb --default-storage-engine=MyISAM", nil)
	s.Await(t, "ready for connections")
	s.Signal(t, syscall.Signal(s.recognised(t, "mysql", 0).Terminate.Actions[0].Signal))
	s.Await(t, "Shutdown complete")
}
