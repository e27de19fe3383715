package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// rights are what a new process gives up, so as to have no more than the old one had.
type rights struct {
	// Drop are the capabilities to take out of the bounding set.
	Drop            uint64
	NoNewPrivileges bool
}

// rightsOf fails for a process that is confined, or empowered, in a way that softstop cannot repeat.
func rightsOf(p *proc.Process) (*rights, error) {
	if err := checkPlace(p); err != nil {
		return nil, err
	}
	theirs, own := readFields(p.PID), readFields(os.Getpid())
	label := readText(p.PID, "attr/current")
	capabilities := uint64(0)
	if p.UID() == 0 {
		capabilities = theirs.bits("CapBnd")
	}
	r := &rights{Drop: own.bits("CapBnd") &^ theirs.bits("CapBnd"), NoNewPrivileges: theirs["NoNewPrivs"] == "1"}
	self := proc.Read(proc.Default(), os.Getpid())
	sameGroups := slices.Equal(allGroups(p.View().User), allGroups(self.View().User))
	switch {
	case theirs.bits("Seccomp") > own.bits("Seccomp"), theirs.bits("Seccomp_filters") > own.bits("Seccomp_filters"):
		return nil, errors.New("it runs under a seccomp filter")
	case label != readText(os.Getpid(), "attr/current") && !strings.Contains(label, "unconfined"):
		return nil, fmt.Errorf("it is confined as %s", label)
	case theirs.bits("CapAmb") != own.bits("CapAmb"), capabilities&^theirs.bits("CapPrm") != 0, r.Drop != 0 && os.Geteuid() != 0:
		return nil, errors.New("it has capabilities of its own")
	case os.Geteuid() != 0 && !sameGroups:
		return nil, errors.New("its groups are not softstop's, and only root can set them")
	}
	return r, nil
}

// allGroups lists the primary group, and then the set of them all.
func allGroups(u inside.User) []int {
	all := append([]int{u.GID}, u.Groups...)
	slices.Sort(all)
	return append([]int{u.GID}, slices.Compact(all)...)
}

// checkPlace fails for a process that sees another machine than softstop does.
func checkPlace(p *proc.Process) error {
	for _, kind := range [][2]string{{"mnt", "mount"}, {"pid", "PID"}, {"net", "network"}, {"user", "user"}, {"ipc", "IPC"}, {"uts", "host name"}} {
		if !p.SharesNamespace(kind[0]) {
			return fmt.Errorf("it runs in another %s namespace", kind[1])
		}
	}
	if root, _ := procfs.Link(p.PID, "root"); root != "/" {
		return fmt.Errorf("its root folder is %s", root)
	}
	return nil
}
