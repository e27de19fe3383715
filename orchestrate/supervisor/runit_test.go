package supervisor

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

func startRunsv(t *testing.T, dir string, as *syscall.Credential) {
	cmd := exec.Command(proctest.Need(t, "runsv"), dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	proctest.Start(t, cmd)
}

func awaitStat(t *testing.T, dir, want string) {
	t.Helper()
	proctest.Eventually(t, "runsv says "+want, func() bool {
		stat, _ := os.ReadFile(dir + "/supervise/stat")
		return string(stat) == want+"\n"
	})
}

func TestRunitOnce(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"exec": "exec ./web", "under the run script": "./web\ntrue"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := folder(t) + "/my web"
			web := server(t, dir, "web")
			write(t, dir+"/run", "#!/bin/sh\n"+script+"\n")
			startRunsv(t, dir, nil)
			awaitStat(t, dir, "run")
			pid := running(t, web)
			c := controlled(t, pid, true)
			if c.Name != "runit service my web" || c.Stop != nil {
				t.Fatalf("%+v", c)
			}
			proctest.Must(t, c.TakeOnce(t.Context(), nil))
			signalled(t, controlled(t, pid, false), false)
			terminate(t, pid)
			awaitStat(t, dir, "down")
			proctest.Must(t, c.TakeOnce(t.Context(), nil))
			staysDown(t, c)

			run(t, c.Start)
			comesBack(t, c)
			pid = running(t, web)
			c = controlled(t, pid, false)
			proctest.Must(t, c.TakeOnce(t.Context(), nil))
			c.ReleaseOnce()
			awaitStat(t, dir, "run")
			terminate(t, pid)
			comesBack(t, c)
		})
	}
}

func TestRunitLoggerOfAnotherUser(t *testing.T) {
	t.Parallel()
	nobody, dir := proctest.Nobody(t), folder(t)
	web, log := server(t, dir, "run"), server(t, dir+"/log", "run")
	proctest.Must(t, os.Chown(dir, int(nobody.Uid), int(nobody.Gid)))
	proctest.Must(t, os.Chown(dir+"/log", int(nobody.Uid), int(nobody.Gid)))
	startRunsv(t, dir, nobody)
	awaitStat(t, dir, "run")
	awaitStat(t, dir+"/log", "run")
	holds(t, controlled(t, running(t, log), false).Once.String(), "once "+dir+"/log")
	c := controlled(t, running(t, web), false)
	if c.Once.User == nil || c.Once.User.UID != int(nobody.Uid) {
		t.Fatalf("it runs as %+v", c.Once.User)
	}
	proctest.Must(t, c.TakeOnce(t.Context(), nil))
	awaitStat(t, dir, "run, want down")
}
