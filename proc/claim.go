package proc

import (
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A claim is a read lock on one byte of claimFile. It needs no file of ours and no descriptor for each process, works
// between users, and ends with softstop however that ends. The descriptor is never closed, which would drop every lock.
var claimDescriptor = sync.OnceValues(func() (int, error) { return unix.Open(claimFile, unix.O_RDONLY|unix.O_CLOEXEC, 0) })

// claimOffset has the start time above the PID, since a claim can outlast its process.
func claimOffset(p *Process) int64 {
	const pidBits = 22
	return int64(p.Stat().Started.Sub(startEpoch())/(10*time.Millisecond))<<pidBits | int64(p.PID)
}

func lockRange(command int, kind int16, from, count int64) unix.Flock_t {
	lock := unix.Flock_t{Type: kind, Start: from, Len: count}
	if fd, err := claimDescriptor(); err != nil || unix.FcntlFlock(uintptr(fd), command, &lock) != nil {
		lock.Type = unix.F_UNLCK
	}
	return lock
}

// Claim marks processes as being stopped. If another softstop is stopping one of them, Claim marks none and returns
// that process and the other softstop.
func Claim(processes []*Process) (taken, by *Process) {
	for range 4 {
		for _, p := range processes {
			lockRange(unix.F_SETLK, unix.F_RDLCK, claimOffset(p), 1)
		}
		if taken, by = Claimed(processes); taken == nil {
			return nil, nil
		}
		for _, p := range processes {
			Release(p)
		}
		// Two that claim at the same moment see each other. After a pause one of them is first.
		time.Sleep(rand.N(10 * time.Millisecond))
	}
	return taken, by
}

// Claimed returns one of the processes that another softstop is stopping, and that softstop.
func Claimed(processes []*Process) (taken, by *Process) {
	if lockRange(unix.F_GETLK, unix.F_WRLCK, 0, 0).Type == unix.F_UNLCK {
		return nil, nil
	}
	for _, p := range processes {
		lock := lockRange(unix.F_GETLK, unix.F_WRLCK, claimOffset(p), 1)
		if lock.Type == unix.F_UNLCK || int(lock.Pid) == p.PID {
			continue
		}
		// Anyone can take such a lock, so it counts only from a user who could signal the process.
		holder := Read(p.sys, int(lock.Pid))
		if uid := holder.Status().EUID; uid == 0 || uid == os.Geteuid() || uid == p.Status().UID {
			return p, holder
		}
	}
	return nil, nil
}

// Release ends the claim on a process.
func Release(p *Process) { lockRange(unix.F_SETLK, unix.F_UNLCK, claimOffset(p), 1) }
