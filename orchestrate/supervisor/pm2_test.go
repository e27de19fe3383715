package supervisor

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

func TestPM2(t *testing.T) {
	t.Parallel()
	dir, port := folder(t), proctest.Port(t)
	app := func(name, settings string) string {
		return fmt.Sprintf(`{"name": %q, "script": %q, "interpreter": "none" %s},`, name, server(t, dir, name), settings)
	}
	write(t, dir+"/cluster.js", fmt.Sprintf(`require("http").createServer().listen(%d, "127.0.0.1")`, port))
	daemon := supervisortest.PM2(t, dir, app("web", "")+app("shadowed", "")+app("1", "")+app("once", `, "autorestart": false`)+
		app("patient", `, "kill_timeout": 86400000`)+app("overflows", `, "kill_timeout": 9999999999`)+
		app("clean", `, "stop_exit_codes": [0], "cron_restart": "0 0 29 2 *"`)+
		`{"name": "api", "script": "cluster.js", "exec_mode": "cluster", "instances": 2}`, nil)

	t.Run("stop and start", func(t *testing.T) {
		pid := running(t, dir+"/web")
		c := controlled(t, pid, false)
		holds(t, c.Stop.String(), "PM2_HOME="+dir, "pm2 stop 0")
		if c.Name != "pm2 app web" || c.KillsAfter != 1600*time.Millisecond {
			t.Fatalf("%+v", c)
		}
		run(t, c.Stop)
		gone(t, pid)
		staysDown(t, c)
		run(t, c.Start)
		pid = running(t, dir+"/web")
		c = controlled(t, pid, false)
		terminate(t, pid)
		comesBack(t, c)
	})
	t.Run("an ID that is another app's name", func(t *testing.T) {
		refused(t, running(t, dir+"/shadowed"), false, "also the name of another app", "pm2 stop shadowed")
	})
	t.Run("no autorestart", func(t *testing.T) { signalled(t, controlled(t, running(t, dir+"/once"), true), false) })
	t.Run("a store never meets the kill timeout", func(t *testing.T) {
		refused(t, running(t, dir+"/web"), true, "kills it after 1.6s", "--stop-exit-codes 0", "pm2 stop 0")
		refused(t, running(t, dir+"/overflows"), true, "kills it after 1ms")
		clean := controlled(t, running(t, dir+"/clean"), true)
		signalled(t, clean, true, "cron_restart")
		hasSettings(t, clean, Settings{Signal: proc.INT, SignalIsDefault: true, Broadcasts: true, Timeout: 1600 * time.Millisecond, OKExit: []int{0}})
		if c := controlled(t, running(t, dir+"/patient"), true); c.Stop == nil || c.KillsAfter != 0 {
			t.Fatalf("%+v", c)
		}
	})
	t.Run("cluster mode", func(t *testing.T) {
		proctest.AwaitPort(t, port)
		holders, err := proc.NewTable(proc.Default()).Select(proc.Selector{Port: proc.Port{Number: port}})
		if err != nil || holders[0].PID != daemon {
			t.Fatalf("the port belongs to %v, %v", holders, err)
		}
		refused(t, daemon, false, "shared daemon", "pm2 stop api", "pm2 kill")
		text, err := os.ReadFile(dir + "/pids/api-7.pid")
		proctest.Must(t, err)
		pid, _ := strconv.Atoi(string(text))
		c := controlled(t, pid, false)
		holds(t, strings.Join(c.Warnings, "\n"), "one instance of a pm2 cluster")
		run(t, c.Stop)
		gone(t, pid)
		staysDown(t, c)
	})
	t.Run("a daemon that has lost its socket", func(t *testing.T) {
		proctest.Must(t, os.Remove(dir+"/rpc.sock"))
		refused(t, running(t, dir+"/web"), false, "cannot be asked")
	})
}

func TestPM2OfAnotherUser(t *testing.T) {
	t.Parallel()
	nobody, dir := proctest.Nobody(t), folder(t)
	proctest.Must(t, os.Chown(dir, int(nobody.Uid), int(nobody.Gid)))
	supervisortest.PM2(t, dir, fmt.Sprintf(`{"script": %q, "interpreter": "none"}`, server(t, dir, "web")), nobody)
	pid := running(t, dir+"/web")
	c := controlled(t, pid, false)
	if c.Stop.User == nil || c.Stop.User.UID != int(nobody.Uid) {
		t.Fatalf("it runs as %+v", c.Stop.User)
	}
	run(t, c.Stop)
	gone(t, pid)
}
