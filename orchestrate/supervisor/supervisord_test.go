package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

const (
	unixServer = "[unix_http_server]\nfile=%(here)s/s.sock ; the socket\n"
	rpc        = "[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface\n"
	client     = "[supervisorctl]\nserverurl=unix://%(here)s/s.sock\n"
)

// entry is the section of a program that runs the script of its own name.
func entry(t *testing.T, dir, name, settings string) string {
	return fmt.Sprintf("[program:%s]\ncommand=%s\nstartsecs=0\n%s\n", name, server(t, dir, name), settings)
}

func startSupervisord(t *testing.T, dir, config string, as *syscall.Credential) *proctest.Process {
	write(t, dir+"/s.conf", "[supervisord]\nlogfile=%(here)s/log\npidfile=%(here)s/pid\nchildlogdir=%(here)s\n"+config)
	cmd := exec.Command(proctest.Need(t, "supervisord"), "-n", "-c", "s.conf")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: as}
	return proctest.Start(t, cmd)
}

func TestSupervisord(t *testing.T) {
	t.Parallel()
	dir := folder(t)
	write(t, dir+"/conf.d/web.conf", entry(t, dir, "web", "autorestart=true\nstopwaitsecs=7\nstopsignal=INT\nexitcodes=0,2"))
	daemon := startSupervisord(t, dir, unixServer+rpc+client+"[include]\nfiles = none/*.conf\n  conf.d/*.conf\n"+
		entry(t, dir, "all", "autorestart=true")+entry(t, dir, "-x", "autorestart=true")+
		entry(t, dir, "once", "autorestart=false")+entry(t, dir, "db", "")+entry(t, dir, "cache", "AutoRestart: True")+
		entry(t, dir, "member", "autorestart=true\nprocess_name=member_1\nstartsecs=600")+"[group:team]\nprograms=member\n"+
		fmt.Sprintf("[program:wrapped]\ncommand=sh -c '%s; true'\nautorestart=true\nstartsecs=0\n", server(t, dir, "inner"))+
		fmt.Sprintf("[program:pair]\ncommand=sh -c '%s & %s; true'\nautorestart=true\n", server(t, dir, "one"), server(t, dir, "two")), nil)

	t.Run("stop and start", func(t *testing.T) {
		pid := running(t, dir+"/web")
		c := controlled(t, pid, false)
		holds(t, c.Stop.String(), "supervisorctl -c "+dir+"/s.conf stop web")
		if c.Name != "supervisord program web" || c.KillsAfter != 7*time.Second || c.StopsAfterExit {
			t.Fatalf("%+v", c)
		}
		hasSettings(t, c, Settings{Signal: proc.INT, Timeout: 7 * time.Second, OKExit: []int{0, 2}})
		run(t, c.Stop)
		gone(t, pid)
		staysDown(t, c)
		run(t, c.Start)
		comesBack(t, c)
	})
	t.Run("a stop after the drain has ended it", func(t *testing.T) {
		pid := running(t, dir+"/web")
		c := controlled(t, pid, false)
		terminate(t, pid)
		proctest.Must(t, c.RunStop(t.Context(), nil))
		staysDown(t, c)
	})
	t.Run("a program called all", func(t *testing.T) {
		pid, other := running(t, dir+"/all"), running(t, dir+"/db")
		run(t, controlled(t, pid, false).Stop)
		gone(t, pid)
		if !proc.Read(proc.Default(), other).Running() {
			t.Fatal("another program was stopped")
		}
	})
	t.Run("a name like an option", func(t *testing.T) { refused(t, running(t, dir+"/-x"), false, "misread") })
	t.Run("starting, in a group", func(t *testing.T) {
		c := controlled(t, running(t, dir+"/member"), false)
		holds(t, c.Stop.String(), "stop team:member_1")
		refused(t, running(t, dir+"/member"), true, "after 10s")
	})
	t.Run("no autorestart", func(t *testing.T) {
		daemon.Await(t, "success: once")
		pid := running(t, dir+"/once")
		c := controlled(t, pid, false)
		signalled(t, c, true)
		terminate(t, pid)
		staysDown(t, c)
	})
	t.Run("a store never meets the kill timeout", func(t *testing.T) {
		refused(t, running(t, dir+"/cache"), true, "kills it after 10s", "autorestart=unexpected", "stop cache")
		pid := running(t, dir+"/db")
		c := controlled(t, pid, true)
		signalled(t, c, true, "may start it again")
		terminate(t, pid)
		comesBack(t, c)
	})
	t.Run("under a wrapper", func(t *testing.T) {
		pid := running(t, dir+"/inner")
		c := controlled(t, pid, false)
		if !c.StopsAfterExit {
			t.Fatalf("%+v would orphan the server", c)
		}
		for _, respawnFirst := range []bool{false, true} {
			terminate(t, pid)
			if respawnFirst {
				comesBack(t, c)
			}
			proctest.Must(t, c.RunStop(t.Context(), nil))
			staysDown(t, c)
			if left, _ := proc.NewTable(proc.Default()).Scan(func(p *proc.Process) bool {
				return p.Running() && p.Cwd() == dir && p.Stat().PPID == 1
			}); len(left) > 0 {
				t.Fatalf("orphans: %s", proc.List(left))
			}
			run(t, c.Start)
			pid = running(t, dir+"/inner")
			c = controlled(t, pid, false)
		}
	})
	t.Run("a part of a program", func(t *testing.T) {
		running(t, dir+"/two")
		signalled(t, controlled(t, running(t, dir+"/one"), false), true, "only a part of supervisord program pair")
	})
	t.Run("the daemon itself", func(t *testing.T) { unsupervised(t, daemon.PID) })
}

func TestSupervisordServers(t *testing.T) {
	t.Parallel()
	const password = "username=ops\npassword=secret\n"
	for name, config := range map[string]string{
		"no client section": unixServer + rpc,
		"a wrong client":    unixServer + rpc + "[supervisorctl]\nserverurl=unix://%(here)s/other.sock\n",
		"tcp and password":  fmt.Sprintf("[inet_http_server]\nport=127.0.0.1:%d\n", proctest.Port(t)) + password + rpc + "[supervisorctl]\n" + password,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := folder(t)
			startSupervisord(t, dir, config+entry(t, dir, "web", "autorestart=true"), nil)
			pid := running(t, dir+"/web")
			c := controlled(t, pid, false)
			if strings.Contains(c.Stop.String(), "secret") {
				t.Fatalf("%s shows the password", c.Stop)
			}
			run(t, c.Stop)
			gone(t, pid)
		})
	}
}

func TestSupervisordWithNoServer(t *testing.T) {
	t.Parallel()
	dir := folder(t)
	daemon := startSupervisord(t, dir, entry(t, dir, "wiped", "autorestart=true")+
		fmt.Sprintf("[program:web]\nautorestart=true\ncommand=%s\n", write(t, dir+"/web", "#!/bin/sh\necho $$ >$0.pid\nexec sleep 600\n")), nil)
	refused(t, running(t, dir+"/web"), false, "no server", fmt.Sprint("softstop stop ", daemon.PID))
	pid := running(t, dir+"/wiped")
	c := controlled(t, pid, false)
	signalled(t, c, true, "may start it again")
	staysDown(t, c)
	terminate(t, pid)
	comesBack(t, c)
}

func TestSupervisordOfAnotherUser(t *testing.T) {
	t.Parallel()
	nobody, dir := proctest.Nobody(t), folder(t)
	proctest.Must(t, os.Chown(dir, int(nobody.Uid), int(nobody.Gid)))
	startSupervisord(t, dir, unixServer+rpc+client+entry(t, dir, "web", "autorestart=true"), nobody)
	pid := running(t, dir+"/web")
	c := controlled(t, pid, false)
	if c.Stop.User == nil || c.Stop.User.UID != int(nobody.Uid) {
		t.Fatalf("it runs as %+v", c.Stop.User)
	}
	run(t, c.Stop)
	gone(t, pid)
}

func TestRootLoadsNoFileOfAnotherUser(t *testing.T) {
	t.Parallel()
	nobody, dir := proctest.Nobody(t), folder(t)
	proctest.Must(t, os.Chown(dir, int(nobody.Uid), int(nobody.Gid)))
	startSupervisord(t, dir, unixServer+rpc+client+entry(t, dir, "web", "autorestart=true"), nil)
	c := controlled(t, running(t, dir+"/web"), false)
	if strings.Contains(c.Stop.String(), "s.conf") || c.Stop.Dir != "/" {
		t.Fatalf("root runs %s", c.Stop)
	}
	run(t, c.Stop)
}
