package proc

import (
	"math/rand/v2"
	"os"
	"strconv"
	"time"
)

// claims has a byte for each process.
var claims = LocksOn(claimFile)

// claimOffset has the start time above the PID, since a claim can outlast its process.
func claimOffset(p *Process) int64 {
	const pidBits = 22
	return p.startTicks()<<pidBits | int64(p.PID)
}

// Claim marks processes as being stopped. If another softstop is stopping one of them, Claim marks none and returns
// that process and the other softstop.
func Claim(processes []*Process) (taken, by *Process) {
	for range 4 {
		for _, p := range processes {
			_ = claims.Lock(claimOffset(p))
		}
		taken, by = Claimed(processes)
		if taken == nil {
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

// Claimed returns one of the processes that another softstop is stopping, and that softstop. No claim bars a systemd
// unit's ExecStop from its main process: the other softstop's systemctl stop is what runs it.
func Claimed(processes []*Process) (taken, by *Process) {
	if _, locked := claims.Holder(0, 0); !locked {
		return nil, nil
	}
	for _, p := range processes {
		pid, locked := claims.Holder(claimOffset(p), 1)
		if !locked || pid == p.PID || os.Getenv("MAINPID") == strconv.Itoa(p.PID) {
			continue
		}
		// Anyone can take such a lock, so it counts only from a user who could signal the process.
		holder := Read(p.sys, pid)
		if uid := holder.Status().EUID; uid == 0 || uid == os.Geteuid() || uid == p.Status().UID {
			return p, holder
		}
	}
	return nil, nil
}

// Release ends the claim on a process.
func Release(p *Process) { claims.Unlock(claimOffset(p)) }
