package supervisor

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// sleepIn waits for the sleep that is, or runs under, a container's first process.
func sleepIn(t *testing.T, first int) (pid int) {
	t.Helper()
	proctest.Eventually(t, "the container's server runs", func() bool {
		table := proc.NewTable(proc.Default())
		p := append(table.ChildrenOf(table.Get(first)), table.Get(first))[0]
		pid = p.PID
		return p.Name() == "sleep"
	})
	return pid
}

func podman(t *testing.T, options string, command ...string) (supervisortest.Container, int) {
	t.Helper()
	c := supervisortest.Systemd(t).Container(folder(t), strings.Fields(options), command...)
	return c, sleepIn(t, c.MainPID())
}

func TestPodmanSettings(t *testing.T) {
	container, pid := podman(t, "--stop-signal=INT --stop-timeout=120", "sleep", "600")
	c := controlled(t, pid, false)
	signalled(t, c, false)
	proctest.Equal(t, "name", c.Name, "podman container "+container.Name)
	hasSettings(t, c, Settings{Signal: proc.INT, Timeout: 2 * time.Minute})
	refused(t, proc.Read(proc.Default(), pid).Stat().PPID, false, "not its server", "podman stop")

	t.Setenv("PATH", "")
	refused(t, pid, false, "podman is not on the PATH", "podman stop ")
}

func TestPodmanLooksThroughAnInit(t *testing.T) {
	proctest.Need(t, "catatonit")
	container, pid := podman(t, "--restart=always --init", "sleep", "600")
	c := controlled(t, pid, true)
	proctest.Equal(t, "wrapped", c.StopsAfterExit, false)

	proctest.Start(t, exec.Command("podman", "exec", container.Name, "sleep", "601"))
	var visitor []*proc.Process
	proctest.Eventually(t, "the visitor runs", func() bool {
		visitor, _ = proc.NewTable(proc.Default()).Scan(func(p *proc.Process) bool { return p.Command() == "sleep 601" })
		return len(visitor) == 1
	})
	unsupervised(t, visitor[0].PID)

	run(t, c.Stop)
	gone(t, pid)
	staysDown(t, c)
	proctest.Must(t, c.RunStart(t.Context()))
	comesBack(t, c)
}

func TestPodmanStopsAfterTheServerUnderAShellHasExited(t *testing.T) {
	container, pid := podman(t, "--restart=always", "sh", "-c", "sleep 600; true")
	refused(t, pid, true, "may not be killed")
	c := controlled(t, pid, false)
	proctest.Equal(t, "wrapped", c.StopsAfterExit, true)
	terminate(t, pid)
	proctest.Must(t, c.RunStop(t.Context(), nil))
	proctest.Equal(t, "state", container.Inspect("State.Status"), "exited")
}

func TestASupervisorInAContainerIsRefused(t *testing.T) {
	_, pid := podman(t, "", "bash", "-c", `exec -a supervisord sh -c "sleep 600; true"`)
	refused(t, pid, false, "inside a container", "podman stop ")
}

// podman-compose sets the label whether or not the unit runs.
func TestALabelAloneTiesNoContainerToAUnit(t *testing.T) {
	u, _ := startUnit(t, supervisortest.Systemd(t), "WEB", "Restart=always")
	container, pid := podman(t, "--label=PODMAN_SYSTEMD_UNIT="+u.Name, "sleep", "600")
	proctest.Equal(t, "name", controlled(t, pid, false).Name, "podman container "+container.Name)
}
