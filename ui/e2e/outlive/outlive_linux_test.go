package outlive

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestMain(m *testing.M) { supervisortest.Main(m) }

// service is a folder whose file has one service, and a script "deploy" that starts it and then stays.
type service struct {
	t         *testing.T
	dir, time string
}

func newService(t *testing.T) service {
	s := service{t, proctest.Dir(t), fmt.Sprint(proctest.Port(t))}
	for name, text := range map[string]string{
		"softstop.yaml": fmt.Sprintf("services: {app: {match: '^sleep %s$', start: sleep %[1]s}}", s.time),
		"deploy": fmt.Sprintf("#!/bin/sh\ncd %s; export XDG_STATE_HOME=$PWD; %s start app >plan 2>&1; echo $XDG_SESSION_ID >session; exec $1",
			s.dir, e2e.Binary(t)),
	} {
		proctest.WriteFile(t, filepath.Join(s.dir, name), text, 0o755)
	}
	return s
}

func (s service) read(name string) string { return proctest.ReadFile(filepath.Join(s.dir, name)) }

// started waits for the deploy, and requires a warning in its plan, or with "" that there is none.
func (s service) started(warning string) *proc.Process {
	s.t.Helper()
	proctest.Eventually(s.t, "the deploy has ended", func() bool { return s.read("session") != "" })
	found, _ := proc.NewTable(proc.Default()).Scan(func(p *proc.Process) bool { return p.Command() == "sleep "+s.time })
	plan := s.read("plan")
	if len(found) != 1 || !strings.Contains(plan, warning) || warning == "" && strings.Contains(plan, "it will ") {
		s.t.Fatalf("%s after:\n%s", proc.List(found), plan)
	}
	return found[0]
}

func inOwnScope(t *testing.T, p *proc.Process) {
	t.Helper()
	if group, _ := procfs.ReadList(p.PID, "cgroup", nil); !strings.Contains(string(group), "/softstop-app-") || !p.Again().Running() {
		t.Fatalf("%s is in %q", p, group)
	}
}

func TestAServiceOutlivesTheUnitThatStartedIt(t *testing.T) {
	sys, s := supervisortest.Systemd(t), newService(t)
	unit := sys.Service("ExecStart=" + s.dir + "/deploy 'sleep 1000'")
	app := s.started("")
	sys.Ctl("stop", unit.Name)
	inOwnScope(t, app)
	e2e.Run(t, 0, "restart", fmt.Sprint(app.PID)).Says("1 stopped, 1 started")
}

func TestAServiceOutlivesTheSessionThatStartedIt(t *testing.T) {
	sys, s := supervisortest.Systemd(t), newService(t)
	login := proctest.Start(t, sys.Login(s.dir+"/deploy 'sleep 1000'"))
	app := s.started("")
	proctest.Must(t, sys.Command("loginctl", "terminate-session", strings.TrimSpace(s.read("session"))).Run())
	login.Wait(t)
	inOwnScope(t, app)
}

func TestAUsersServiceOutlivesItsUnitOnTheUsersManager(t *testing.T) {
	sys, s := supervisortest.Systemd(t).Of(proctest.Nobody(t)), newService(t)
	unit := sys.Service("ExecStart=" + s.dir + "/deploy 'sleep 1000'")
	app := s.started("it will end when this user's last session does")
	sys.Ctl("stop", unit.Name)
	inOwnScope(t, app)
}

func TestThePlanSaysWhatAServiceWillNotOutlive(t *testing.T) {
	sys := supervisortest.Systemd(t)
	for warning, lines := range map[string][]string{
		"and not outlive that unit": {"User=daemon", "ExecStart=%s/deploy 'sleep 1000'"},
		"and stop with that unit":   {"Type=oneshot", "RemainAfterExit=yes", "ExecStart=%s/deploy true"},
	} {
		s := newService(t)
		unit := sys.Service(fmt.Sprintf(strings.Join(lines, "\n"), s.dir))
		app := s.started(warning)
		sys.Ctl("stop", unit.Name)
		proctest.Eventually(t, "it has gone, as the plan said", func() bool { return !app.Again().Running() })
	}
}
