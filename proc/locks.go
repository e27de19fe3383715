package proc

import (
	"sync"

	"golang.org/x/sys/unix"
)

// Locks are read locks on single bytes of a file that all can read. They need no file of ours and one descriptor in
// all, work between users, are not inherited, and end with softstop however that ends. Nothing else in softstop may
// open the file, since to close it would drop every lock.
type Locks struct{ descriptor func() (int, error) }

// LocksOn opens the file when it is first needed.
func LocksOn(path string) Locks {
	return Locks{sync.OnceValues(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })}
}

func (l Locks) control(command int, lock *unix.Flock_t) error {
	fd, err := l.descriptor()
	if err != nil {
		return err
	}
	return unix.FcntlFlock(uintptr(fd), command, lock)
}

// Lock takes a byte, whoever else has it.
func (l Locks) Lock(at int64) error {
	return l.control(unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: at, Len: 1})
}

// Unlock gives a byte up.
func (l Locks) Unlock(at int64) {
	_ = l.control(unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Start: at, Len: 1})
}

// Holder returns another process that has one of count bytes, or with a count of 0 any byte from there on.
func (l Locks) Holder(from, count int64) (pid int, locked bool) {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: count}
	locked = l.control(unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
	return int(lock.Pid), locked
}
