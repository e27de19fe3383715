package inside

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const searchOnly = unix.O_RDONLY

// Of returns the view of a running process.
func Of(pid int) (View, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return View{}, err
	}
	user := User{UID: int(info.Eproc.Ucred.Uid), GID: int(info.Eproc.Ucred.Groups[0])}
	return View{User: user, PID: pid, InnerPID: pid, InnerUID: user.UID}, nil
}

// Exists reports whether anything is at path. It opens nothing.
func (v View) Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Do calls use with the rights of the view's user and no more. use puts root before each absolute path.
// A thread cannot take another user here, so root is refused.
func (v View) Do(use func(root string) error) error {
	if os.Geteuid() == 0 && v.UID != 0 {
		return fmt.Errorf("cannot act as user %d on macOS; run softstop as that user", v.UID)
	}
	return use("")
}

func dial(path string) (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
}

func peerPID(fd int) int {
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid
}
