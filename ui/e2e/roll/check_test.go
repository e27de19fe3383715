package roll

import (
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

func TestATypoTakesNoServerDown(t *testing.T) {
	t.Parallel()
	const haproxy = "defaults\n mode http\n timeout connect 5s\n timeout client 5s\n timeout server 5s\n" +
		"frontend web\n bind 127.0.0.1:<web>\n http-request return status 200\n"
	fpm, _ := filepath.Glob("/usr/sbin/php-fpm*")
	for name, c := range map[string]struct{ start, config, cause string }{
		"nginx":             {"nginx -c $DIR/my.conf -g 'daemon off; worker_processes 1;'", nginxConfig, "lisen"},
		"haproxy":           {"haproxy -f my.conf", haproxy, "lisen"},
		"haproxy's master":  {"haproxy -W -S $DIR/master.sock -f my.conf", haproxy, "lisen"},
		"haproxy, not root": {"haproxy -f my.conf", "global\n user nobody\n" + haproxy, "lisen"},
		"caddy":             {"caddy run --config my.conf --adapter caddyfile", "{\n admin off\n}\nhttp://:<web> {\n bind 127.0.0.1\n respond ok\n}\n", "Error: adapting"},
		"php-fpm": {append(fpm, "php-fpm")[0] + " -F -y $DIR/my.conf",
			"error_log = $DIR/log\n[www]\nuser = nobody\ngroup = nogroup\nlisten = 127.0.0.1:<web>\npm = static\npm.max_children = 1\n", "my.conf:8"},
		"apache": {"apache2 -f $DIR/my.conf -D FOREGROUND -k start", "LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so\n" +
			"ServerName localhost\nListen 127.0.0.1:<web>\nPidFile $DIR/pid\nErrorLog $DIR/log\nUser nobody\nGroup nogroup\n", "lisen"},
	} {
		// The options are read from the start command if that is the server itself, and otherwise from the process.
		for form, before := range map[string]string{"direct": "", "in a script": "cd . && exec "} {
			t.Run(name+" "+form, func(t *testing.T) {
				t.Parallel()
				proctest.Need(t, strings.Fields(c.start)[0])
				s := newSite(t).write("my.conf", c.config).services("  web:\n    port: <web>\n    start: " + before + c.start)
				if plan := s.run(0, "restart", "--dry-run", "web").Stdout(); strings.Contains(plan, "could not be tested") {
					t.Error(plan)
				}
				was := s.run(0, "find", "web").Stdout()
				s.write("my.conf", c.config+"lisen 80;\n").run(2, "restart", "web").Says("fails its test, so nothing was stopped", c.cause)
				proctest.Equal(t, "the process", strings.Fields(s.run(0, "find", "web").Stdout())[0], strings.Fields(was)[0])
			})
		}
	}
}

func TestCheckNoneLeavesTheTestOut(t *testing.T) {
	t.Parallel()
	proctest.Need(t, "nginx")
	s := newSite(t).write("my.conf", nginxConfig).services("  web: {port: <web>, start: nginx -c $DIR/my.conf, check: none}")
	s.write("my.conf", "lisen").run(0, "restart", "--dry-run", "web")
}

func TestEveryCheckPassesBeforeAnythingStops(t *testing.T) {
	t.Parallel()
	s := nodeSite(t).services(`
  a: {port: <a>, start: node app.js <a>}
  b: {port: <b>, start: node app.js <b>, env: {WORD: checked}, check: ["echo $WORD >>checks", "cat release"]}`)
	was, _ := post(s.port("a"))
	s.run(0, "restart", "--stack", "--dry-run")
	proctest.Equal(t, "the checks of a start and a dry run", s.read("checks"), "")
	s.run(2, "restart", "--stack", "--parallel", "1").Says("the check of b failed", "release: No such file")
	now, _ := post(s.port("a"))
	proctest.Equal(t, "the process of a", now, was)
	s.write("release", "").run(0, "restart", "--stack")
	proctest.Equal(t, "the checks", s.read("checks"), "checked\nchecked\n")
}
