package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

const (
	lastSignal = 64
	// claimFile is readable by all, and there is one for each PID namespace.
	claimFile = "/proc/version"
)

// Default returns the native back end where the kernel has pidfds, and otherwise the portable one.
var Default = sync.OnceValue(func() Backend {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return Portable()
	}
	unix.Close(fd)
	return Native()
})

type native struct {
	parents parentIndex
	// listsChildren is false on a kernel built without /proc/PID/task/TID/children.
	listsChildren bool
}

// Native returns the back end for Linux 5.3 and later.
func Native() Backend {
	return &native{listsChildren: unix.Access("/proc/thread-self/children", unix.R_OK) == nil}
}

// startEpoch is what the kernel counts start times from: the boot.
var startEpoch = sync.OnceValue(func() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)
	return time.Now().Add(-time.Duration(up.Nano())).Round(0)
})

func started(s procfs.Stat) time.Time {
	return startEpoch().Add(time.Duration(s.Start) * 10 * time.Millisecond)
}

// startTime is for the portable back end. gopsutil rounds it to a second on Linux, too coarse to tell a reused PID.
func startTime(pid int) (time.Time, error) {
	s, err := procfs.ReadStat(pid)
	return started(s), err
}

func (*native) PIDs() ([]int, error) {
	dir, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	return procfs.Numbers(dir)
}

func (*native) Stat(pid int) (Stat, error) {
	s, err := procfs.ReadStat(pid)
	if err != nil {
		return Stat{}, err
	}
	return Stat{
		Comm: s.Comm, PPID: s.PPID, Started: started(s),
		Kernel: s.Kernel, Suspended: s.State == 'T' || s.State == 't', Terminal: s.TTY != 0,
		Zombie: (s.State == 'Z' || s.State == 'X') && s.Threads <= 1,
	}, nil
}

// laterThread returns the folder of a thread other than the first. A process whose first thread has exited shows
// its command line and executable only there.
func laterThread(pid int) (string, bool) {
	tids := slices.DeleteFunc(procfs.ThreadIDs(pid), func(tid int) bool { return tid == pid })
	if len(tids) == 0 {
		return "", false
	}
	return "task/" + strconv.Itoa(tids[0]) + "/", true
}

func readStrings(pid int, name string) []string {
	var buf [4096]byte
	text, _ := procfs.Read(pid, name, buf[:0])
	if joined := strings.TrimRight(string(text), "\x00"); joined != "" {
		return strings.Split(joined, "\x00")
	}
	return nil
}

func (*native) Args(pid int) []string {
	args := readStrings(pid, "cmdline")
	if args == nil {
		if thread, ok := laterThread(pid); ok {
			return readStrings(pid, thread+"cmdline")
		}
	}
	return args
}

func (*native) Exe(pid int) string {
	exe, err := procfs.Link(pid, "exe")
	if err == unix.ENOENT { //nolint:errorlint // a bare errno, on the scan's hot path
		if thread, ok := laterThread(pid); ok {
			exe, _ = procfs.Link(pid, thread+"exe")
		}
	}
	return exe
}

func (*native) Env(pid int) []string { return readStrings(pid, "environ") }

func (n *native) Children() func(int) []int {
	if !n.listsChildren {
		return n.parents.scan(n)
	}
	return func(pid int) (children []int) {
		var buf [128]byte
		for _, tid := range procfs.ThreadIDs(pid) {
			text, _ := procfs.ReadList(pid, "task/"+strconv.Itoa(tid)+"/children", buf[:0])
			for field := range strings.FieldsSeq(string(text)) {
				if child, err := strconv.Atoi(field); err == nil {
					children = append(children, child)
				}
			}
		}
		return children
	}
}

func readStatus(pid int) (procfs.Status, error) { return procfs.ReadStatus(pid) }

func viewOf(pid int, status procfs.Status) inside.View { return inside.FromStatus(pid, status) }
