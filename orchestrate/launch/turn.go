package launch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// turns has a byte for each service's key. A start has its turn when nobody else has locked that byte.
var turns = proc.LocksOn(turnFile)

// ownTurns keeps this process's starts apart, which its locks do not.
var ownTurns sync.Map

// key is the same for two services whose selectors would find each other's process, whatever file they come from.
// Those that only have a name or a pattern are told apart by their marks.
func (s Service) key() int64 {
	if s.Selector.Port.Number == 0 && s.Selector.Pidfile == "" {
		return int64(checksum(s.Dir + "\x00" + s.Name))
	}
	return int64(checksum(s.Selector.String()))
}

// sessionKey is the byte for a launch with no file, which has no selectors. It lies above every other key.
func sessionKey(leader int) int64 { return 1<<32 + int64(leader) }

func lockSession(leader int) (release func()) {
	_ = turns.Lock(sessionKey(leader))
	return func() { turns.Unlock(sessionKey(leader)) }
}

// checkNotStarting keeps a restart from stopping the copy that another softstop is waiting for.
func (p prepared) checkNotStarting() error {
	if p.Old == nil {
		return nil
	}
	for _, key := range []int64{p.key(), sessionKey(p.Old.Process.Session())} {
		pid, locked := turns.Holder(key, 1)
		if other := proc.Read(proc.Default(), pid); locked && p.trusts(other) {
			return fault.New("%s is still being started by another softstop, PID %d of %s", p.Name, pid, other.User()).
				Try("wait until that has ended; softstop stop would end the start")
		}
	}
	return nil
}

func endTurn(key int64) {
	turns.Unlock(key)
	ownTurns.Delete(key)
}

// tryTurn takes the turn unless it returns who has it. With insist, only this process's own starts can be in the way.
func tryTurn(key int64, insist bool) (holder *proc.Process, err error) {
	if _, taken := ownTurns.LoadOrStore(key, true); taken {
		return proc.Read(proc.Default(), os.Getpid()), nil
	}
	err = turns.Lock(key)
	other, locked := turns.Holder(key, 1)
	if err == nil && (!locked || insist) {
		return nil, nil
	}
	endTurn(key)
	return proc.Read(proc.Default(), other), err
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
		insist = time.Now().After(limit)
		if insist && p.trusts(holder) {
			return fmt.Errorf("%s of user %s is still starting it", holder, holder.User())
		}
		// Two that lock at the same moment see each other. After a pause one of them is first.
		if !proc.Sleep(ctx, rand.N(50*time.Millisecond)) {
			return ctx.Err()
		}
	}
}

func (p prepared) trusts(other *proc.Process) bool {
	uid := other.Status().EUID
	return uid == 0 || uid == p.as.UID
}
