package proc

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

const (
	lastSignal = 31
	// claimFile is readable by all.
	claimFile = "/usr/lib/dyld"
)

// Default returns the portable back end.
var Default = sync.OnceValue(Portable)

// startEpoch is what the kernel counts start times from.
func startEpoch() time.Time { return time.Unix(0, 0) }

func startTime(pid int) (time.Time, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(info.Proc.P_starttime.Unix()), nil
}

func readStatus(pid int) (procfs.Status, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return procfs.Status{}, err
	}
	return procfs.Status{
		TGID: pid, InnerPID: pid,
		UID: int(info.Eproc.Pcred.P_ruid), EUID: int(info.Eproc.Ucred.Uid), EGID: int(info.Eproc.Ucred.Groups[0]),
		Ignored: procfs.Signals(info.Proc.P_sigignore), Caught: procfs.Signals(info.Proc.P_sigcatch),
	}, nil
}

func viewOf(pid int, s procfs.Status) inside.View {
	return inside.View{User: inside.User{UID: s.EUID, GID: s.EGID}, PID: pid, InnerPID: pid, InnerUID: s.EUID}
}

// NetNamespace returns 0, since all processes share one network.
func NetNamespace(int) int { return 0 }

// CopyDescriptor needs Linux.
func CopyDescriptor(int, int) (int, error) { return -1, errors.ErrUnsupported }
