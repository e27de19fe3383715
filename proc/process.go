package proc

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// Process is what softstop has read about a PID. Each fact is read when it is first asked for, and then kept.
type Process struct {
	PID int

	sys     Backend
	stat    lazy[Stat]
	status  lazy[procfs.Status]
	uid     lazy[int]
	session lazy[int]
	args    lazy[[]string]
	exe     lazy[string]
	env     lazy[[]string]
	names   lazy[names]
}

type lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(read func() T) T {
	l.once.Do(func() { l.value = read() })
	return l.value
}

// Read begins a reading of a PID.
func Read(sys Backend, pid int) *Process { return &Process{PID: pid, sys: sys} }

// Again begins a new reading of the same PID.
func (p *Process) Again() *Process { return Read(p.sys, p.PID) }

// Parent begins a reading of the parent, or returns nil at the top.
func (p *Process) Parent() *Process {
	if p.Stat().PPID <= 0 {
		return nil
	}
	return Read(p.sys, p.Stat().PPID)
}

// Stat is zero for a process that has gone or is hidden.
func (p *Process) Stat() Stat {
	return p.stat.get(func() Stat {
		stat, _ := p.sys.Stat(p.PID)
		return stat
	})
}

// Running is false for a zombie.
func (p *Process) Running() bool { return !p.Stat().Started.IsZero() && !p.Stat().Zombie }

// Continues reports whether this is a reading of the same process as an earlier one, and finds it running.
func (p *Process) Continues(earlier *Process) bool {
	return p.Running() && p.Stat().Started.Equal(earlier.Stat().Started)
}

// StillRuns reads the process again, and reports whether it is the same one and has not exited.
func (p *Process) StillRuns() bool { return p.Again().Continues(p) }

// Birth tells the process from every other that has had its PID on this machine, in any run of softstop.
func (p *Process) Birth() string { return bootID() + "/" + strconv.FormatInt(p.startTicks(), 10) }

func (p *Process) startTicks() int64 {
	return int64(p.Stat().Started.Sub(startEpoch()) / (10 * time.Millisecond))
}

// bootID is empty on macOS, which counts start times by the calendar.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// SharesNamespace reports whether the process is in softstop's own namespace of a kind, such as "mnt" or "net". One
// that cannot be read counts as shared.
func (p *Process) SharesNamespace(kind string) bool {
	if kind == "pid" { // this much is known of any user's process
		return p.Status().InnerPID == p.Status().TGID
	}
	theirs, err := procfs.Link(p.PID, "ns/"+kind)
	ours, _ := procfs.Link(os.Getpid(), "ns/"+kind)
	return err != nil || theirs == ours
}

// hidden reports whether the process exists but may not be read, as under a /proc that is mounted with hidepid.
func (p *Process) hidden() bool {
	unread := func(p *Process) bool {
		return p.Stat().Started.IsZero() && !errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
	}
	// A process may have been born between the two questions.
	return unread(p) && unread(p.Again())
}

// isThread reports whether the number is that of a thread other than a process's first.
func (p *Process) isThread() bool { return p.Status().TGID != p.PID && p.Status().TGID != 0 }

// Status has the user and the signal masks. Its users are -1 if it cannot be read.
func (p *Process) Status() procfs.Status {
	return p.status.get(func() procfs.Status {
		status, err := readStatus(p.PID)
		if err != nil {
			return procfs.Status{UID: -1, EUID: -1, EGID: -1}
		}
		return status
	})
}

// Args is the command line, or the title that the process has put in its place.
func (p *Process) Args() []string { return p.args.get(func() []string { return p.sys.Args(p.PID) }) }

// Command is the whole command line, joined by spaces.
func (p *Process) Command() string { return strings.TrimRight(strings.Join(p.Args(), " "), " ") }

// Exe is the path of the executable, even if an upgrade has replaced it.
func (p *Process) Exe() string {
	return p.exe.get(func() string { return strings.TrimSuffix(p.sys.Exe(p.PID), " (deleted)") })
}

// Getenv reads the environment that the process was started with. Some servers wipe it.
func (p *Process) Getenv(name string) string {
	for _, entry := range p.env.get(func() []string { return p.sys.Env(p.PID) }) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// Cwd is the working folder, or "".
func (p *Process) Cwd() string {
	cwd, _ := details(p.PID).Cwd()
	return cwd
}

// View is the file system with the process's own root and rights.
func (p *Process) View() inside.View { return viewOf(p.PID, p.Status()) }

// Ignores reports whether the process has set sig to be ignored, as nohup does for HUP.
func (p *Process) Ignores(sig Signal) bool { return p.Status().Ignored.Has(syscall.Signal(sig)) }

// Handles reports whether the process catches sig. That does not show what it does with the signal: Go programs catch
// nearly all, and every JVM catches USR2.
func (p *Process) Handles(sig Signal) bool { return p.Status().Caught.Has(syscall.Signal(sig)) }

// UID is the effective user, or -1. It is cheaper than Status.
func (p *Process) UID() int {
	return p.uid.get(func() int {
		if uid, ok := procfs.Owner(p.PID); ok {
			return uid
		}
		return p.Status().EUID
	})
}

// Session is the PID of the leader of the process's session, or -1. It is cheaper than Stat.
func (p *Process) Session() int {
	return p.session.get(func() int {
		session, _ := unix.Getsid(p.PID)
		return session
	})
}

// User is the name of the effective user.
func (p *Process) User() string { return UserName(p.UID()) }

var userNames sync.Map

// UserName is a user's name, or its number if it has none.
func UserName(uid int) string {
	if known, ok := userNames.Load(uid); ok {
		return known.(string)
	}
	name := strconv.Itoa(uid)
	if uid < 0 {
		name = "?"
	} else if found, err := user.LookupId(name); err == nil {
		name = found.Username
	}
	userNames.Store(uid, name)
	return name
}

// Usage returns the CPU seconds used so far and the resident memory.
func (p *Process) Usage() (cpuSeconds float64, memory uint64) {
	if times, err := details(p.PID).Times(); err == nil {
		cpuSeconds = times.User + times.System
	}
	if info, err := details(p.PID).MemoryInfo(); err == nil {
		memory = info.RSS
	}
	return cpuSeconds, memory
}

// Written returns how many bytes the process, and the children that it has reaped, have sent towards a disk.
func (p *Process) Written() (uint64, error) {
	counters, err := details(p.PID).IOCounters()
	if err != nil {
		return 0, err
	}
	return counters.WriteBytes, nil
}

// String is how messages name a process: "orders.jar (4388)".
func (p *Process) String() string { return p.Name() + " (" + strconv.Itoa(p.PID) + ")" }

// List names a few processes for a message.
func List(processes []*Process) string { return ListBy(processes, (*Process).String) }

// ListBy is List with other names.
func ListBy(processes []*Process, name func(*Process) string) string {
	const most = 6
	var names []string
	for _, p := range processes[:min(len(processes), most)] {
		names = append(names, name(p))
	}
	if len(processes) > most {
		names = append(names, "and "+strconv.Itoa(len(processes)-most)+" more")
	}
	return strings.Join(names, ", ")
}
