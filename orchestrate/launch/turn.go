package launch

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
)

// A turn is a read lock on one byte of turnFile that nobody else has locked. It works between users, leaves no file,
// ends with softstop however that ends, and is not inherited by the service.
var turnDescriptor = sync.OnceValues(func() (int, error) { return unix.Open(turnFile, unix.O_RDONLY|unix.O_CLOEXEC, 0) })

// ownTurns keeps this process's starts apart, which its locks do not.
var ownTurns sync.Map

// key is the same for two services whose selectors would find each other's process, whatever file they come from.
func (s Service) key() int64 { return int64(crc32.ChecksumIEEE([]byte(s.Selector.String()))) }

func lockByte(command int, kind int16, at int64) (unix.Flock_t, error) {
	lock := unix.Flock_t{Type: kind, Start: at, Len: 1}
	fd, err := turnDescriptor()
	if err == nil {
		err = unix.FcntlFlock(uintptr(fd), command, &lock)
	}
	return lock, err
}

func endTurn(key int64) {
	_, _ = lockByte(unix.F_SETLK, unix.F_UNLCK, key)
	ownTurns.Delete(key)
}

// tryTurn takes the turn unless it returns who has it. With insist, only this process's own starts can be in the way.
func tryTurn(key int64, insist bool) (holder *proc.Process, err error) {
	if _, taken := ownTurns.LoadOrStore(key, true); taken {
		return proc.Read(proc.Default(), os.Getpid()), nil
	}
	other, err := lockByte(unix.F_SETLK, unix.F_RDLCK, key)
	if err == nil {
		other, err = lockByte(unix.F_GETLK, unix.F_WRLCK, key)
	}
	if err == nil && (other.Type == unix.F_UNLCK || insist) {
		return nil, nil
	}
	endTurn(key)
	return proc.Read(proc.Default(), int(other.Pid)), err
}

// awaitTurn waits until no other softstop is starting the service. The caller ends the turn.
func (p prepared) awaitTurn(ctx context.Context) error {
	limit := time.Now().Add(portPatience + p.Ready.Timeout)
	for insist := false; ; {
		holder, err := tryTurn(p.key(), insist)
		if err != nil {
			return fmt.Errorf("cannot lock %s: %w", turnFile, err)
		}
		if holder == nil {
			return nil
		}
		// Anyone can take such a lock, so a stranger's delays the start and cannot prevent it.
		if insist = time.Now().After(limit); insist && p.trusts(holder) {
			return fmt.Errorf("%s of user %s is still starting it", holder, holder.User())
		}
		// Two that lock at the same moment see each other. After a pause one of them is first.
		if err := pause(ctx, rand.N(50*time.Millisecond)); err != nil {
			return err
		}
	}
}

func (p prepared) trusts(other *proc.Process) bool {
	uid := other.Status().EUID
	return uid == 0 || uid == p.as.UID
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
