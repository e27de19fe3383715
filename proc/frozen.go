package proc

import (
	"os"
	"path"
	"strings"

	"softstop.example/softstop/proc/procfs"
)

// FrozenGroup returns the process's control group if that is frozen, as by docker pause or systemctl freeze. A frozen
// process handles no signal.
func (p *Process) FrozenGroup() string {
	text, _ := procfs.Read(p.PID, "cgroup", nil)
	for line := range strings.Lines(string(text)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		frozen := func(mount, file, mark string) bool {
			state, _ := os.ReadFile(path.Join("/sys/fs/cgroup", mount, group, file))
			return strings.Contains(string(state), mark)
		}
		switch controllers {
		case "":
			if frozen("", "cgroup.events", "frozen 1") || frozen("unified", "cgroup.events", "frozen 1") {
				return group
			}
		case "freezer":
			if frozen("freezer", "freezer.state", "FROZEN") {
				return group
			}
		}
	}
	return ""
}
