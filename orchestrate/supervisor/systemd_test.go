package supervisor

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// startUnit starts a service that runs a command line, in which WEB is the server, and returns the server's PID.
func startUnit(t *testing.T, m supervisortest.Manager, command, settings string) (supervisortest.Unit, int) {
	t.Helper()
	web := server(t, proctest.Dir(t), "web")
	u := m.Service("ExecStart="+strings.ReplaceAll(command, "WEB", web), settings)
	return u, running(t, web)
}

func TestSystemdChoosesAWay(t *testing.T) {
	const standard = 90 * time.Second
	for _, test := range []struct {
		settings         string
		spared, stops    bool
		killsAfter       time.Duration
		warning, refusal string
	}{
		{settings: "Restart=always", stops: true, killsAfter: standard},
		{settings: "Restart=no"},
		{settings: "Restart=no", spared: true},
		{settings: "RestartForceExitStatus=143", stops: true, killsAfter: standard},
		{settings: "ExecStop=/bin/true", stops: true, killsAfter: standard},
		{settings: "ExecStop=/bin/true", spared: true, warning: "not by its ExecStop, because its stop kills it after 1m30s"},
		{settings: "Restart=always\n[Unit]\nRefuseManualStop=yes", refusal: "refuses a manual stop"},
		{settings: "Restart=always", spared: true, refusal: "kills it after 1m30s"},
		{settings: "Restart=always\nRestartSec=30", spared: true, stops: true, killsAfter: standard},
		{settings: "Restart=always\nTimeoutStopSec=0", spared: true, stops: true},
		{settings: "Restart=always\nNotifyAccess=main", spared: true, stops: true},
		{settings: "Restart=on-abnormal\nSendSIGKILL=no\nTimeoutStopSec=900", spared: true, stops: true},
		{settings: "Restart=always\nSendSIGKILL=no\nTimeoutStopFailureMode=abort", spared: true, refusal: "systemctl stop web"},
		{settings: "Restart=on-failure", spared: true, warning: "may start it again"},
	} {
		t.Run(fmt.Sprint(test.settings, " ", test.spared), func(t *testing.T) {
			u, pid := startUnit(t, supervisortest.Systemd(t), "WEB", test.settings)
			if test.refusal != "" {
				refused(t, pid, test.spared, test.refusal)
				return
			}
			c := controlled(t, pid, test.spared)
			holds(t, strings.Join(c.Warnings, "\n"), test.warning)
			holds(t, c.Start.String(), "systemctl start "+u.Name)
			proctest.Equal(t, "name", c.Name, "systemd unit "+u.Name)
			proctest.Equal(t, "has a stop", c.Stop != nil, test.stops)
			proctest.Equal(t, "kills after", c.KillsAfter, test.killsAfter)
			proctest.Equal(t, "main PID after planning", u.MainPID(), pid)
		})
	}
}

func TestSystemdSettings(t *testing.T) {
	for settings, want := range map[string]Settings{
		"": {Signal: proc.TERM, SignalIsDefault: true, Broadcasts: true, Timeout: 90 * time.Second},
		"KillSignal=SIGINT\nKillMode=mixed\nTimeoutStopSec=300\nSuccessExitStatus=143 TEMPFAIL SIGHUP": {
			Signal: proc.INT, Timeout: 5 * time.Minute, OKExit: []int{75, 143, 129},
		},
		"KillSignal=SIGCONT\nExecStop=/bin/true\nTimeoutStopSec=infinity": {Broadcasts: true, Procedure: "ExecStop", Timeout: Forever, NeverKills: true},
		"KillSignal=SIGKILL\nKillMode=process\nSendSIGKILL=no":            {Timeout: 90 * time.Second, NeverKills: true},
	} {
		_, pid := startUnit(t, supervisortest.Systemd(t), "WEB", settings)
		hasSettings(t, controlled(t, pid, false), want)
	}
}

func TestAStopThatWouldNotAskTheTargetComesAfterItsExit(t *testing.T) {
	for _, settings := range []string{"KillSignal=SIGKILL", "KillMode=none"} {
		_, pid := startUnit(t, supervisortest.Systemd(t), "WEB", "Restart=always\n"+settings)
		proctest.Equal(t, settings, controlled(t, pid, false).StopsAfterExit, true)
	}
}

func TestSystemdStopsAndStartsForEachManager(t *testing.T) {
	system := supervisortest.Systemd(t)
	for name, m := range map[string]supervisortest.Manager{"systemd unit": system, "systemd user unit": system.Of(proctest.Nobody(t))} {
		u, pid := startUnit(t, m, "WEB", "Restart=always")
		c := controlled(t, pid, false)
		proctest.Equal(t, "name", c.Name, name+" "+u.Name)
		proctest.Equal(t, "runs as the manager's user", c.Stop.User != nil, m != system)
		run(t, c.Stop)
		gone(t, pid)
		staysDown(t, c)
		proctest.Must(t, c.RunStart(t.Context()))
		comesBack(t, c)
	}
}

func TestARestartThatIsDueIsAComeback(t *testing.T) {
	_, pid := startUnit(t, supervisortest.Systemd(t), "WEB", "Restart=always\nRestartSec=600")
	c := controlled(t, pid, false)
	staysDown(t, c)
	terminate(t, pid)
	comesBack(t, c)
}

func TestSystemdTriggers(t *testing.T) {
	m := supervisortest.Systemd(t)
	dir, name := folder(t), supervisortest.Name()
	service := m.Add(name+".service", "[Service]\nExecStart="+server(t, dir, "web"))
	socket := m.Add(name+".socket", "[Socket]\nListenStream="+dir+"/sock")
	timer := m.Add(name+".timer", "[Timer]\nOnActiveSec=1d")
	m.Ctl("start", socket.Name, timer.Name, service.Name)
	c := controlled(t, running(t, dir+"/web"), false)
	holds(t, strings.Join(c.Warnings, "\n"), timer.Name+" will start it again")
	run(t, c.Stop)
	proctest.Equal(t, "the socket", socket.Show("ActiveState"), "inactive")
}

func TestSystemdStopsOnlyForItsMainProcess(t *testing.T) {
	m := supervisortest.Systemd(t)
	start := func(command, settings string) int {
		_, pid := startUnit(t, m, command, "Restart=always\n"+settings)
		return pid
	}
	unsupervised(t, start(`/bin/bash -c 'exec -a cron sh -c "WEB; true"'`, ""))
	unsupervised(t, start(`/bin/sh -c '(WEB &); exec sleep 600'`, ""))
	signalled(t, controlled(t, start(`/bin/sh -c 'sleep 600 & WEB; true'`, ""), false), true, "only a part of systemd unit")

	inner := start(`/bin/sh -c 'WEB; true'`, "KillMode=mixed\nTimeoutStopSec=infinity")
	proctest.Equal(t, "wrapped", controlled(t, inner, false).StopsAfterExit, true)
	refused(t, inner, true, "SendSIGKILL=no")

	web := server(t, folder(t), "web")
	proctest.Start(t, m.Login(web))
	unsupervised(t, running(t, web))
}

func TestSystemdIsAskedOnceForAUnit(t *testing.T) {
	_, pid := startUnit(t, supervisortest.Systemd(t), "WEB", "")
	dir := folder(t)
	write(t, dir+"/systemctl", fmt.Sprintf("#!/bin/sh\necho >>$0.calls\nexec %s \"$@\"\n", proctest.Need(t, "systemctl")))
	t.Setenv("PATH", dir)
	table := proc.NewTable(proc.Default())
	proc.InParallel(100, func(int) { _, _ = Detect(table, table.Get(pid), false) })
	calls, _ := os.ReadFile(dir + "/systemctl.calls")
	proctest.Equal(t, "calls", len(calls), 1)
}

func TestSystemdThatCannotBeAsked(t *testing.T) {
	_, pid := startUnit(t, supervisortest.Systemd(t), "WEB", "")
	t.Setenv("PATH", "")
	signalled(t, controlled(t, pid, false), true, "may start it again", "systemctl is not on the PATH")
}
