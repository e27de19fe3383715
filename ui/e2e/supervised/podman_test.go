package supervised

import (
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestAContainerStaysStopped(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args []string
		exit int
	}{
		"by its stop":       {[]string{"stop"}, 0},
		"after a drain":     {[]string{"stop", "--drain=USR1"}, 0},
		"after its signal":  {[]string{"stop", "--term=USR1"}, 0},
		"after a hung stop": {[]string{"stop", "--term-timeout=2s"}, 4},
		"after a kill":      {[]string{"kill"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t)
			if test.exit != 0 {
				a.hold()
			}
			c := a.container("--restart=always")
			e2e.Start(t, a.command(test.args...)).Exits(test.exit)
			proctest.Eventually(t, "Podman has tidied up", func() bool { return c.Inspect("State.Status") == "exited" })
		})
	}
}

func TestAContainerRestarts(t *testing.T) {
	t.Parallel()
	for _, restart := range []string{"no", "always"} {
		t.Run(restart, func(t *testing.T) {
			t.Parallel()
			a := newApp(t)
			c := a.container("--restart=" + restart)
			before := c.MainPID()
			e2e.Start(t, a.command("restart", "--json")).Exits(0).Ends("", event.Started)
			proctest.Equal(t, "a new process listens", c.MainPID() != before && proctest.Listens(a.port), true)
		})
	}
}

// The unit is of the kind that Quadlet and podman generate systemd write.
func TestAContainerUnderAUnitIsStoppedThroughIt(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	options := strings.Fields("--rm --cgroups=no-conmon --sdnotify=conmon --stop-signal=INT --stop-timeout=60")
	c, run := supervisortest.Systemd(t).PodmanRun(a.dir, options, strings.Fields(a.fill("$APP"))...)
	u := a.unit(strings.Join(run, " "), "Type=notify", "NotifyAccess=all", "Restart=always", "Environment=PODMAN_SYSTEMD_UNIT=%n",
		"ExecStop="+run[0]+" stop --ignore "+c.Name)
	a.stops().Says("systemctl stop " + u.Name)
	a.wantLedger("INT saved")
	isDown(t, u)
}
