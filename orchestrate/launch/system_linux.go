package launch

import (
	"math/big"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

const (
	spareSignal = "39"
	turnFile    = "/proc/filesystems"
)

// ownExecutable stays right when the file has been replaced or removed.
func ownExecutable() (string, error) { return procfs.Path(os.Getpid(), "exe"), nil }

// take comes as near as softstop's rights allow. The plan has said what is beyond them.
func (s *surroundings) take() {
	unix.Umask(int(s.Umask))
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, int(s.Nice))
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte(s.OOMScore), 0)
	if mask, ok := new(big.Int).SetString(strings.ReplaceAll(s.CPUs, ",", ""), 16); ok {
		var cpus unix.CPUSet
		for cpu := range mask.BitLen() {
			if mask.Bit(cpu) == 1 {
				cpus.Set(cpu)
			}
		}
		_ = unix.SchedSetaffinity(0, &cpus)
	}
	for resource, l := range s.Limits {
		want := unix.Rlimit{Cur: min(uint64(l.Soft), uint64(l.Hard)), Max: uint64(l.Hard)}
		var own unix.Rlimit
		if unix.Setrlimit(resource, &want) != nil && unix.Getrlimit(resource, &own) == nil {
			_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(want.Cur, own.Max), Max: own.Max})
		}
	}
}

func (r *rights) take() error {
	for capability := range uintptr(64) {
		if r.Drop&(1<<capability) == 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return err
		}
	}
	if r.NoNewPrivileges {
		return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	return nil
}
