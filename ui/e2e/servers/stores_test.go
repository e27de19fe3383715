package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

const redisArgs = "--bind 127.0.0.1 --port $PORT --dir $DIR"

func (s *server) redis(args ...string) string {
	s.t.Helper()
	return s.output("redis-cli", append([]string{"-h", "127.0.0.1", "-p", "$PORT"}, args...)...)
}

// startRedis waits until it has loaded its data.
func (s *server) startRedis(args string) *server {
	s.start("redis-server", redisArgs+" "+args).Await(s.t, "Ready to accept connections")
	return s
}

func (s *server) addKeys() {
	s.redis("eval", "for i = 1, 100 do redis.call('set', i, i) end", "0")
}

func (s *server) wantKeys(want string) {
	s.t.Helper()
	if got := s.redis("dbsize"); got != want {
		s.t.Fatalf("redis has %s keys, want %s", got, want)
	}
}

func postgresTool(t *testing.T, name string) string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	if len(found) == 0 {
		proctest.Missing(t, "postgresql")
	}
	return found[0]
}

func (s *server) startPostgres() *server {
	if !s.has("data") {
		s.output(postgresTool(s.t, "initdb"), "-N", "-A", "trust", "-U", "app", "data")
	}
	s.start(postgresTool(s.t, "postgres"), "-D data -h 127.0.0.1 -p $PORT -k $DIR").Await(s.t, "ready to accept connections")
	return s
}

var psqlArgs = []string{"-XAt", "-h", "127.0.0.1", "-p", "$PORT", "-U", "app", "-d", "postgres"}

func (s *server) sql(statement string) string {
	s.t.Helper()
	return s.output(postgresTool(s.t, "psql"), append(slices.Clone(psqlArgs), "-c", statement)...)
}

// idle starts a client that connects, runs one statement and stays.
func idle(t *testing.T, cmd *exec.Cmd) {
	input, err := cmd.StdinPipe()
	proctest.Must(t, err)
	client := proctest.Start(t, cmd)
	fmt.Fprintln(input, "select 6 * 7;")
	client.Await(t, "42")
}

// This test selects by name, so it does not run beside the others.
func TestAStackNamedInTheWorstOrder(t *testing.T) {
	db, cache := newServer(t).startPostgres(), newServer(t).startRedis("")
	db.sql("create unlogged table orders (n int)")
	idle(t, db.command(nil, postgresTool(t, "psql"), psqlArgs...))
	app := newServer(t).write("app.py", wsgi).write("then",
		db.fill(postgresTool(t, "psql")+" "+strings.Join(psqlArgs, " ")+" -c 'insert into orders values (7)'\n")+
			cache.fill("redis-cli -e -h 127.0.0.1 -p $PORT set order 7\n")).start("gunicorn", "-b 127.0.0.1:$PORT app")
	front := nginx(t, proxyTo(app))

	call := front.drains(app, "postgres", "redis-server", "gunicorn", "nginx")
	var order []string
	for _, result := range e2e.All[event.Result](call, "") {
		order = append(order, result.Target)
		call.Ends(result.Target, event.Stopped)
	}
	if len(order) != 4 || order[0] != "nginx" || order[1] != "gunicorn" {
		t.Errorf("they stopped in the order %q", order)
	}
	for _, target := range planOf(call).Targets[1:] {
		if len(target.WaitsFor) == 0 || target.WaitsFor[0].Reason == "" {
			t.Errorf("%s waits for %+v", target.Name, target.WaitsFor)
		}
	}
	wantSignals(t, call, "postgres", "TERM INT")
	for _, s := range []*server{front, app, db, cache} {
		s.leaves(s.tree())
	}
	if got := db.startPostgres().sql("select n from orders"); got != "7" {
		t.Errorf("the unlogged table holds %q", got)
	}
	cache.startRedis("").wantKeys("1")
}

func TestRedisIsHeldThroughASlowSave(t *testing.T) {
	t.Parallel()
	s := newServer(t).startRedis("--rdb-key-save-delay 50000")
	s.addKeys()
	call := stop(t, "--term-timeout", "1s", s.at())
	call.Exits(5).Ends("redis-server", event.Held)
	wantSignals(t, call, "", "TERM")
	if status := s.Wait(t); status != 0 {
		t.Fatalf("redis ended with status %#x", status)
	}
	s.startRedis("").wantKeys("100")
}

func TestRedisIsHeldWhenItsSaveFails(t *testing.T) {
	t.Parallel()
	s := newServer(t).startRedis("")
	s.addKeys()
	proctest.Must(t, os.Chmod(s.dir, 0o755))
	call := stop(t, "--term-timeout", "1s", s.at())
	call.Exits(5).Ends("redis-server", event.Held)
	wantSignals(t, call, "", "TERM")
	s.Await(t, "can't exit")
	s.wantKeys("100")

	proctest.Must(t, os.Chmod(s.dir, 0o777))
	stop(t, s.at()).Exits(0).Ends("redis-server", event.Stopped)
	s.startRedis("").wantKeys("100")
}

func TestAStoreIsLeftRunningForAnAppThatDoesNotStop(t *testing.T) {
	t.Parallel()
	cache := newServer(t).startRedis("")
	app := newServer(t).write("app.js", nodeApp).start("node", "app.js")
	app.request(app)
	call := stop(t, "--term-timeout", "300ms", "--kill", "never", cache.at(), app.at()).Exits(5)
	call.Ends("app.js", event.Held)
	call.Ends("redis-server", event.Skipped)
	cache.wantKeys("0")
}

func TestMariaDBShutsDownCleanlyWithAnIdleClient(t *testing.T) {
	t.Parallel()
	s := newServer(t).start("mariadbd", "--no-defaults --datadir=$DIR --socket=$DIR/sock --bind-address=127.0.0.1 --port=$PORT"+
		" --skip-grant-tables --innodb-log-file-size=8M --innodb-buffer-pool-size=8M")
	s.Await(t, "ready for connections")
	idle(t, s.command(nil, "mariadb", "--no-defaults", "--unbuffered", "-h", "127.0.0.1", "-P", "$PORT"))
	call := stop(t, s.at())
	call.Exits(0).Ends("mariadbd", event.Stopped)
	if target := planOf(call).Targets[0]; !target.Spared || target.Role != "store" {
		t.Errorf("the plan has %+v", target)
	}
	s.Await(t, "Shutdown complete")
	s.leaves(s.tree())
}

// writer saves to a disk from TERM until the file "go" is there.
const writer = `import os, signal, socket, sys, time
listener = socket.create_server(("127.0.0.1", $PORT))
def save(*_):
    out = os.open(sys.argv[1] + "/saved", os.O_WRONLY | os.O_CREAT)
    while not os.path.exists("go"):
        os.pwrite(out, b"x" * (1 << 20), 0)
        os.fdatasync(out)
        time.sleep(0.02)
    sys.exit()
signal.signal(signal.SIGTERM, save)
print("ready", flush=True)
time.sleep(600)
`

func startWriter(t *testing.T) *server {
	disk, err := os.MkdirTemp("/var/tmp", "softstop-test")
	if err != nil {
		proctest.Missing(t, "a writable /var/tmp")
	}
	t.Cleanup(func() { os.RemoveAll(disk) })
	const tmpfs = 0x01021994
	var stat syscall.Statfs_t
	if proctest.Must(t, syscall.Statfs(disk, &stat)); stat.Type == tmpfs {
		proctest.Missing(t, "a disk under /var/tmp")
	}
	s := newServer(t).write("writer.py", writer)
	s.serve(s.command(nil, "python3", "writer.py", disk)).Await(t, "ready")
	return s
}

func TestAProcessThatWritesHardGetsMoreTime(t *testing.T) {
	t.Parallel()
	s := startWriter(t)
	call := stop(t, "--term-timeout", "2s", s.at())
	first := await(t, call, "the terminate stage begins", func(e event.Countdown) bool { return e.Stage == report.Terminate })
	await(t, call, "it shows the writing", func(p event.Progress) bool { return p.WriteRate != nil && *p.WriteRate > 1<<20 })
	await(t, call, "the deadline moves", func(e event.Countdown) bool {
		return e.Stage == report.Terminate && e.Deadline.After(first.Is.Deadline)
	})
	s.release()
	call.Exits(0).Ends("writer.py", event.Stopped)
}

func TestMaxExtendBoundsAWriter(t *testing.T) {
	t.Parallel()
	stop(t, "--term-timeout", "1s", "--max-extend", "1s", startWriter(t).at()).Exits(4).Ends("writer.py", event.Killed)
}
