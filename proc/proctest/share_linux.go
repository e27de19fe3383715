package proctest

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// share runs the tests again beside the machine's own processes, ends all that they leave, and exits with their
// status. It returns only if it cannot.
func share() error {
	// Capabilities belong to a thread, and the child inherits those of the thread that forks.
	runtime.LockOSThread()
	if err := giveUpFirewall(); err != nil {
		return fmt.Errorf("cannot give up the right to change the firewall: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot adopt orphans: %w", err)
	}
	scratch, err := os.MkdirTemp("/tmp", "ss")
	if err != nil {
		return err
	}
	if err := os.Chmod(scratch, 0o777|os.ModeSticky); err != nil {
		return err
	}
	os.Setenv(scratchVariable, scratch)
	code := runAndReap(again(stageShared))
	killOrphans()
	os.RemoveAll(scratch)
	os.Exit(code)
	return nil
}

// giveUpFirewall keeps a softstop that the tests run from adding rules to the machine's own network.
func giveUpFirewall() error {
	held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_NET_ADMIN, 0, 0, 0)
	if os.Geteuid() != 0 || held == 0 {
		return nil
	}
	return unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_NET_ADMIN, 0, 0, 0)
}

// killOrphans kills this process's children until it has none. A child's PID cannot be reused before it is reaped here.
func killOrphans() {
	for {
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err == nil && parentOf(pid) == os.Getpid() {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		if _, err := unix.Wait4(-1, nil, 0, nil); err == unix.ECHILD {
			return
		}
	}
}

// Descends reports whether the tests started a process, directly or not. Their orphans pass to their parent.
func Descends(pid int) bool {
	if stage() != stageShared || pid == os.Getpid() {
		return false
	}
	for pid > 1 {
		pid = parentOf(pid)
		if pid == os.Getppid() {
			return true
		}
	}
	return false
}

// parentOf is 0 for a process that has gone.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	var state string
	_, _ = fmt.Sscan(afterName, &state, &parent)
	return parent
}
