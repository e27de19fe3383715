package supervisor

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"softstop.example/softstop/proc"
)

// Names tells what supervisors call their processes. It reads only /proc and asks no supervisor, so a name is for
// showing and selecting, and never for a command to that supervisor.
type Names struct {
	table *proc.Table

	mu sync.Mutex
	// mains has, for each systemd, the first of its children in each unit.
	mains map[int]map[string]*proc.Process
}

// NewNames begins to name the processes of a table.
func NewNames(table *proc.Table) *Names {
	return &Names{table: table, mains: map[int]map[string]*proc.Process{}}
}

// Of reports whether a supervisor runs a process, directly or through wrappers, and under what name if it has one.
func (n *Names) Of(p *proc.Process) (name string, supervised bool) {
	top := p
	for _, up := range n.table.Ancestors(p) {
		if !up.Kind().Wraps() && !up.IsShim() {
			return n.nameUnder(up, top)
		}
		top = up
	}
	return "", false
}

func (n *Names) nameUnder(parent, child *proc.Process) (name string, supervised bool) {
	if isSystemd(parent) && bootedBySystemd() {
		unit := placeOf(child.PID).unit
		if unit == "" || n.mainsUnder(parent)[unit] != child {
			return "", false
		}
		return strings.TrimSuffix(unit, ".service"), true
	}
	if parent.Kind() != proc.Supervisor {
		return "", false
	}
	switch parent.Name() {
	case "supervisord", "supervisor.supervisord":
		return child.Getenv("SUPERVISOR_PROCESS_NAME"), true
	case "PM2":
		return child.Getenv("name"), true
	case "runsv", "s6-supervise", "supervise":
		return path.Base(parent.Cwd()), true
	case "conmon", "containerd-shim", "containerd-shim-runc-v2":
		return "", true
	}
	return "", false
}

// bootedBySystemd saves any other host a read for each of init's children.
var bootedBySystemd = sync.OnceValue(func() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
})

// mainsUnder leaves out the orphans that a unit's main process, such as cron, has left in its control group.
func (n *Names) mainsUnder(systemd *proc.Process) map[string]*proc.Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.mains[systemd.PID] != nil {
		return n.mains[systemd.PID]
	}
	mains := map[string]*proc.Process{}
	for _, child := range n.table.ChildrenOf(systemd) {
		unit := placeOf(child.PID).unit
		if first := mains[unit]; first == nil || child.Stat().Started.Before(first.Stat().Started) {
			mains[unit] = child
		}
	}
	n.mains[systemd.PID] = mains
	return mains
}

// systemUnits begin the names of the units that keep the machine itself running.
var systemUnits = []string{
	"systemd-", "dbus", "polkit", "getty@", "serial-getty@", "console-getty", "container-getty@", "rsyslog", "auditd",
	"irqbalance", "NetworkManager", "ModemManager", "wpa_supplicant", "networkd-dispatcher", "firewalld", "udisks2",
	"snapd", "packagekit", "unattended-upgrades", "multipathd", "lvm2-", "mdmonitor", "smartd", "smartmontools",
	"accounts-daemon", "qemu-guest-agent", "open-vm-tools", "acpid", "tuned", "rngd", "sssd",
}

// IsSystem reports whether a name from Of is that of a part of the operating system.
func IsSystem(name string) bool {
	return slices.ContainsFunc(systemUnits, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// UnitOf returns the systemd service in whose control group a process is, or "", and whether that is a user's.
func UnitOf(pid int) (name string, user bool) {
	in := placeOf(pid)
	return in.unit, in.userUnit
}
