package proc

import (
	"errors"
	"slices"
	"time"
)

// Kill kills the whole tree and returns how many it reached. A tree that forks outruns a list, so each process is
// suspended first, until a listing finds nothing new.
func (t *Tree) Kill() (killed int, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.disown()
	suspended := map[*member]bool{}
	// The limit is for a forking parent that cannot be suspended. It is not a time, which a busy host would use up.
	for range 32 {
		var asked []*member
		for _, m := range t.members {
			if !suspended[m] && !t.mirrored(m) && m.Signal(STOP) == nil {
				asked = append(asked, m)
			}
			suspended[m] = true
		}
		awaitSuspended(asked)
		if added, _ := t.refresh(); added == 0 {
			break
		}
	}
	// Children go first. The death of a parent can make the kernel continue a suspended process group.
	for _, m := range slices.Backward(t.members) {
		if err := m.Signal(KILL); err == nil {
			killed++
			m.kills++
		} else if !errors.Is(err, ErrGone) {
			failure = err
		}
	}
	return killed, failure
}

// mirrored reports whether the parent of the main process suspends itself when its child is suspended, as su and
// sudo do. Nothing would continue it.
func (t *Tree) mirrored(m *member) bool {
	if m != t.main {
		return false
	}
	parent := m.Parent()
	return parent != nil && parent.Kind() == Wrapper
}

// awaitSuspended gives up soon, since a process in uninterruptible sleep never gets there.
func awaitSuspended(members []*member) {
	limit := time.Now().Add(50 * time.Millisecond)
	for _, m := range members {
		for pause := 20 * time.Microsecond; time.Now().Before(limit); pause *= 2 {
			if now := m.Again(); now.Stat().Suspended || !now.Running() {
				break
			}
			time.Sleep(pause)
		}
	}
}
