package servers

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// byHand types a line into a shell of an unprivileged user, in the server's folder.
func (s *server) byHand(line string) *server {
	s.t.Helper()
	cmd := s.command(proctest.Nobody(s.t), "sh", "-c", line)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin"}
	if shell := proctest.Start(s.t, cmd); shell.Wait(s.t) != 0 {
		s.t.Fatalf("%s failed", line)
	}
	// A daemon may have left the folder.
	s.t.Cleanup(func() {
		proc.KillAll(proc.Default(), func(p *proc.Process) bool { return strings.HasPrefix(p.Cwd(), s.dir+"/") })
	})
	return s
}

// operator calls softstop in a folder of its own.
type operator struct {
	t   *testing.T
	dir string
}

func (o operator) run(exit int, args ...string) *e2e.Call {
	o.t.Helper()
	cmd := e2e.Command(o.t, args...)
	cmd.Dir = o.dir
	return e2e.Start(o.t, cmd).Exits(exit)
}

func (o operator) file() *config.File {
	o.t.Helper()
	file, err := config.Load(o.dir+"/softstop.yaml", true)
	proctest.Must(o.t, err)
	o.t.Cleanup(func() {
		if o.t.Failed() {
			o.t.Logf("the file:\n%s", file.Source)
		}
	})
	return file
}

func tomcat(t *testing.T, name string) *server {
	proctest.Need(t, "/usr/share/tomcat10/bin/catalina.sh")
	s := newServer(t)
	s.byHand("mkdir -p " + name + "/conf " + name + "/logs " + name + "/temp " + name + "/webapps/ROOT && cp /usr/share/tomcat10/etc/web.xml " + name + "/conf")
	s.write(name+"/webapps/ROOT/index.html", name).write(name+"/conf/server.xml", `<Server port="-1"><Service name="s">
		<Connector address="127.0.0.1" port="$PORT"/><Engine name="e" defaultHost="h"><Host name="h" appBase="webapps"/></Engine></Service></Server>`)
	return s.byHand("CATALINA_BASE=$DIR/" + name + " CATALINA_OPTS='-Xmx64m -XX:TieredStopAtLevel=1' " +
		proctest.Need(t, "/usr/share/tomcat10/bin/catalina.sh") + " start")
}

// orderTaker moves orders from redis to postgres, which it calls only when it has one.
const orderTaker = `import os, redis, subprocess, sys
queue = redis.Redis("127.0.0.1", int(os.environ["QUEUE"]))
while True:
    order = queue.blpop("orders")[1].decode()
    subprocess.run(sys.argv[1:] + ["-c", "insert into orders values (" + order + ")"], check=True)
`

func (s *server) page() string {
	response, err := http.Get("http://127.0.0.1" + s.at())
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// This test takes in all that runs, so it does not run beside the others.
func TestInitTakesAnUnknownHostDownAndBringsItBack(t *testing.T) {
	blue, green := tomcat(t, "blue"), tomcat(t, "green")
	db, cache := newServer(t), newServer(t)
	db.byHand(postgresTool(t, "initdb") + " -N -A trust -U app data && " + postgresTool(t, "pg_ctl") + " -D data -l log -o '-h 127.0.0.1 -p $PORT -k $DIR' start")
	db.sql("create table orders (n int)")
	cache.byHand("redis-server --bind 127.0.0.1 --port $PORT --dbfilename 'my cache.rdb' --daemonize yes").listens().addKeys()
	newServer(t).write("worker.py", orderTaker).byHand(fmt.Sprintf("QUEUE=%d nohup %s worker.py %s %s >>worker.log 2>&1 &",
		cache.port, python, postgresTool(t, "psql"), db.fill(strings.Join(psqlArgs, " "))))
	upstream := "http { upstream app { server 127.0.0.1" + blue.at() + "; server 127.0.0.1" + green.at() + "; }"
	front := newServer(t).write("n.conf", strings.NewReplacer("daemon off;", "", "http {", upstream).Replace(nginxConfig("proxy_pass http://app;")))
	front.byHand("nginx -e error.log -p $DIR -c n.conf -g 'worker_shutdown_timeout 9s; timer_resolution 1s;'")
	works := func(order string) {
		seen := map[string]bool{}
		proctest.Eventually(t, "both Tomcats answer", func() bool {
			seen[front.page()] = true
			return seen["blue"] && seen["green"]
		})
		cache.redis("rpush", "orders", order)
		proctest.Eventually(t, "the order is saved", func() bool { return db.sql("select max(n) from orders") == order })
	}
	blue.listens()
	green.listens()
	works("1")

	ops := operator{t, proctest.Dir(t)}
	ops.run(0, "init").Says("6 services")
	file, needs := ops.file(), map[string]string{}
	for _, s := range file.Services {
		needs[s.Name] = strings.Join(slices.Sorted(slices.Values(s.DependsOn)), " ")
	}
	proctest.Equal(t, "the services", fmt.Sprint(needs), fmt.Sprint(map[string]string{
		"nginx": "tomcat-blue tomcat-green", "tomcat-blue": "postgres redis-server", "tomcat-green": "postgres redis-server",
		"worker.py": "postgres redis-server", "postgres": "", "redis-server": "",
	}))
	proctest.Equal(t, "the worker's user", file.Service("worker.py").Selector.User, "nobody")
	proctest.Equal(t, "a ready port", file.Service("tomcat-green").Ready.Port.Number, green.port)

	ops.run(0, "stop", "--stack")
	for _, s := range []*server{front, blue, green, db, cache} {
		s.leaves(nil)
	}
	ops.run(event.ExitNoMatch, "find", "worker.py")
	ops.run(0, "start", "--stack")
	works("2")
	cache.wantKeys("100")
	ops.run(0, "stop", "--stack")
}

// echoer writes down its arguments and a variable, with no byte changed.
const echoer = `import os, sys, time
with open("got-%d" % os.getpid(), "w") as out:
    out.write(ascii([sys.argv[1:], os.environ["NOTE"]]))
time.sleep(600)
`

// startEchoer returns the PID of a process, and what it has been given.
func (s *server) startEchoer(args ...string) (pid, given string) {
	cmd := exec.Command(proctest.Need(s.t, python), append([]string{"echoer.py"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"NOTE= it's\n\"$HOME\": #1 "}
	started := proctest.Start(s.t, cmd).PID
	return strconv.Itoa(started), s.givenTo(started)
}

func (s *server) givenTo(pid int) (given string) {
	proctest.Eventually(s.t, "it has written its arguments down", func() bool {
		text, _ := os.ReadFile(fmt.Sprint(s.dir, "/got-", pid))
		given = string(text)
		return given != ""
	})
	return given
}

func TestInitKeepsEveryArgumentAsText(t *testing.T) {
	s := newServer(t).write("echoer.py", echoer)
	pid, given := s.startEchoer("$(touch ran)", "`touch ran`; touch ran", "it's", "", "a: b #c", "two\nlines\n", "\x1b[2J", "caf\xe9\u00a0", "*", "end ")
	ops := operator{t, proctest.Dir(t)}
	ops.run(0, "init", pid)
	if strings.Contains(string(ops.file().Source), "\x1b") {
		t.Error("the file holds an escape")
	}
	ops.run(0, "stop", "--stack")
	started := e2e.All[event.Result](ops.run(0, "start", "--stack", "--json"), "")[0].PID
	proctest.Equal(t, "what it was given", s.givenTo(started), given)
	if s.has("ran") {
		t.Error("an argument was run")
	}
}

func TestInitTellsNamesakesAndCopiesApart(t *testing.T) {
	s := newServer(t).write("echoer.py", echoer)
	mail, _ := s.startEchoer("mail")
	first, _ := s.startEchoer("pdf")
	second, _ := s.startEchoer("pdf")
	bystander, _ := s.startEchoer("other")
	ops := operator{t, proctest.Dir(t)}
	ops.run(0, "init", mail, first, second).Says("3 services")
	ops.file()
	running := func() int { return strings.Count(ops.run(0, "find", "--match", `echoer\.py`).Stdout(), "\n") }
	ops.run(0, "stop", "--stack")
	proctest.Equal(t, "how many run", running(), 1)
	ops.run(0, "status", bystander)
	ops.run(0, "start", "--stack")
	proctest.Equal(t, "how many run", running(), 4)
	ops.run(0, "stop", "echoer.py-3")
	proctest.Equal(t, "how many run", running(), 3)
}

func TestInitMarksWhatItCannotWorkOut(t *testing.T) {
	t.Parallel()
	s := newServer(t).startRedis("--requirepass secret")
	ops := operator{t, proctest.Dir(t)}
	ops.run(0, "init", s.at()).Says("TODO redis-server: give it a start command")
	file := ops.file()
	if file.Services[0].Start != "" || !strings.Contains(string(file.Source), "# TODO: give it a start command") {
		t.Error("the file does not leave the start command to the operator")
	}
}

func TestInitWritesOnePrivateFileAndReplacesNone(t *testing.T) {
	t.Parallel()
	s := newServer(t).write("app.js", nodeApp).start("node", "app.js")
	ops := operator{t, proctest.Dir(t)}
	ops.run(event.ExitNoMatch, "init", "no-such-program")
	ops.run(0, "init", "--dry-run", s.at()).Says("process: app.js")
	ops.run(0, "init", s.at())
	info, err := os.Stat(ops.dir + "/softstop.yaml")
	proctest.Must(t, err)
	proctest.Equal(t, "its mode", info.Mode(), 0o600)
	ops.run(event.ExitRefused, "init", s.at()).Says("exists already")

	proctest.Must(t, os.Symlink("elsewhere", ops.dir+"/link"))
	ops.run(event.ExitRefused, "init", "--config", "link", s.at())
	entries, _ := os.ReadDir(ops.dir)
	proctest.Equal(t, "how many files there are", len(entries), 2)
}
