package launch

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"softstop.example/softstop/proc"
)

// turns has a byte for each service's key. A start has its turn when nobody else has locked that byte.
var turns = proc.LocksOn(turnFile)

// ownTurns keeps this process's starts apart, which its locks do not.
var ownTurns sync.Map

// key is the same for two services whose selectors would find each other's process, whatever file they come from.
func (s Service) key() int64 { return int64(crc32.ChecksumIEEE([]byte(s.Selector.String()))) }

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
	other, held := turns.Holder(key, 1)
	if err == nil && (!held || insist) {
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
