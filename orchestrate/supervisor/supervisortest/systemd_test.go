package supervisortest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

func TestMain(m *testing.M) { Main(m) }

func TestServicesLogToTheJournal(t *testing.T) {
	system := Systemd(t)
	for _, m := range []Manager{system, system.Of(proctest.Nobody(t))} {
		u := m.Service("ExecStart=/bin/sh -c 'echo hello; exec sleep 600'")
		proctest.Eventually(t, "the journal has its line", func() bool {
			return strings.Contains(output(t, system.Command("journalctl", "_PID="+strconv.Itoa(u.MainPID()))), "hello")
		})
	}
}

func TestALoginHasASession(t *testing.T) {
	if cgroup := output(t, Systemd(t).Login("cat /proc/self/cgroup")); !strings.Contains(cgroup, "/session-") {
		t.Fatal(cgroup)
	}
}

func TestTheMachineCannotBeWritten(t *testing.T) {
	Systemd(t)
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	proctest.Must(t, err)
	for _, want := range []string{" / ro,", " /proc/sys ro,", " /sys ro,"} {
		if !strings.Contains(string(mounts), want) {
			t.Errorf("no mount is%s", want)
		}
	}
}
