package stop

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
)

func TestAHangNamesTheChildBeforeTheKernelsFunction(t *testing.T) {
	proctest.Anywhere(t)
	parent := python(t, "import subprocess\nsignal.signal(signal.SIGTERM, lambda *_: None)\njob = subprocess.Popen(['sleep', '600'])\nprint('ready')\njob.wait()")
	reason := stop(t, 4, parent.PID, "--term-timeout=1s").Ends("", event.Killed).Reason
	if !regexp.MustCompile(`^its child sleep \(\d+\) is asleep.*; python`).MatchString(reason) {
		t.Errorf("the reason is %q", reason)
	}
}

// newGroup makes a control group of the test's own, under the one that it runs in.
func newGroup(t *testing.T) string {
	t.Helper()
	proctest.NeedNamespaces(t)
	own, _ := os.ReadFile("/proc/self/cgroup")
	_, under, _ := strings.Cut(string(own), "0::")
	for _, mount := range []string{"/sys/fs/cgroup/unified", "/sys/fs/cgroup"} {
		if _, err := os.Stat(mount + "/cgroup.controllers"); err != nil {
			continue
		}
		if dir, err := os.MkdirTemp(mount+strings.TrimSpace(under), "softstop-test-"); err == nil {
			t.Cleanup(func() { proctest.Eventually(t, "the group is removed", func() bool { return os.Remove(dir) == nil }) })
			return dir
		}
	}
	proctest.Missing(t, "the right to make a control group")
	return ""
}

func TestAHangNamesAFrozenControlGroup(t *testing.T) {
	group := newGroup(t)
	p := python(t, exitsWith(0))
	proctest.Must(t, os.WriteFile(group+"/cgroup.procs", fmt.Append(nil, p.PID), 0))
	proctest.Must(t, os.WriteFile(group+"/cgroup.freeze", []byte("1"), 0))
	reason := stop(t, 4, p.PID, "--term-timeout=1s").Ends("", event.Killed).Reason
	if !regexp.MustCompile(`^its control group \S*/softstop-test-\d+ is frozen$`).MatchString(reason) {
		t.Errorf("the reason is %q", reason)
	}
}
