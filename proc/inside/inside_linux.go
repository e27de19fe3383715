package inside

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

// searchOnly opens a folder that may be entered but not listed.
const searchOnly = unix.O_PATH

// Of returns the view of a running process.
func Of(pid int) (View, error) {
	status, err := procfs.ReadStatus(pid)
	if err != nil {
		return View{}, err
	}
	return FromStatus(pid, status), nil
}

// FromStatus returns the view of a process whose status the caller has read.
func FromStatus(pid int, s procfs.Status) View {
	v := View{User: User{s.EUID, s.EGID, s.Groups}, PID: pid, InnerPID: s.InnerPID, InnerUID: s.EUID}
	if s.InnerPID == pid {
		return v
	}
	// A container may have user numbers of its own.
	table, _ := procfs.ReadList(pid, "uid_map", nil)
	if bytes.Equal(table, ownUIDMap()) {
		return v
	}
	for line := range bytes.Lines(table) {
		var inner, outer, count int
		if n, _ := fmt.Sscan(string(line), &inner, &outer, &count); n == 3 && outer <= s.EUID && s.EUID < outer+count {
			v.InnerUID = inner + s.EUID - outer
		}
	}
	return v
}

var ownUIDMap = sync.OnceValue(func() []byte {
	table, _ := procfs.ReadList(os.Getpid(), "uid_map", nil)
	return table
})

// Exists reports whether anything is at path. It opens nothing, and is much cheaper than Do.
func (v View) Exists(path string) bool {
	var stat unix.Stat_t
	if v.PID != 0 {
		path = procfs.Path(v.PID, "root") + path
	}
	return unix.Lstat(path, &stat) == nil
}

// Do calls use with the rights of the view's user and no more. use puts root before each absolute path, and does
// its file operations on the calling goroutine, since the rights belong to one thread.
func (v View) Do(use func(root string) error) error {
	foreign, err := v.hasOwnRoot()
	if err != nil {
		return err
	}
	switch {
	case os.Geteuid() != 0 && foreign:
		return use(procfs.Path(v.PID, "root"))
	case os.Geteuid() != 0, !foreign && v.UID == 0 && v.GID == os.Getegid():
		return use("")
	}
	done := make(chan error)
	onSpareThread(func() {
		if err := v.enter(foreign); err != nil {
			done <- fmt.Errorf("cannot act as user %d: %w", v.UID, err)
			return
		}
		done <- use("")
	})
	return <-done
}

// onSpareThread runs work on a thread that ends with it. That is never the first thread, which Go cannot end and
// whose root and user are the ones that /proc/self shows.
func onSpareThread(work func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			work()
			return
		}
		moved := make(chan struct{})
		onSpareThread(func() { close(moved); work() })
		<-moved
		runtime.UnlockOSThread()
	}()
}

func (v View) hasOwnRoot() (bool, error) {
	if v.PID == 0 {
		return false, nil
	}
	for _, link := range []string{"ns/mnt", "root"} {
		var ours, theirs unix.Stat_t
		if err := unix.Stat(procfs.Path(v.PID, link), &theirs); err != nil {
			return false, fmt.Errorf("cannot see the files of process %d: %w", v.PID, err)
		}
		if unix.Stat("/proc/self/"+link, &ours) != nil || ours.Dev != theirs.Dev || ours.Ino != theirs.Ino {
			return true, nil
		}
	}
	return false, nil
}

// enter changes the calling thread alone, hence the raw system calls. The real and saved user stay root, so that
// the user cannot signal the thread.
func (v View) enter(foreign bool) error {
	if foreign {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		if err := unix.Chroot(procfs.Path(v.PID, "root")); err != nil {
			return err
		}
		if err := unix.Chdir("/"); err != nil {
			return err
		}
	}
	if v.UID != 0 {
		if err := unix.Setgroups(v.Groups); err != nil {
			return err
		}
	}
	const keep = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESGID, keep, uintptr(v.GID), keep); errno != 0 {
		return errno
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, keep, uintptr(v.UID), keep); errno != 0 {
		return errno
	}
	return nil
}

func dial(path string) (*net.UnixConn, error) {
	// With /proc/PID/root before it, a path can outgrow a socket address.
	if len(path) >= int(unsafe.Sizeof(unix.RawSockaddrUnix{}.Path)) {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
		defer unix.Close(fd)
		path = "/proc/self/fd/" + strconv.Itoa(fd)
	}
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
}

func peerPID(fd int) int {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(cred.Pid)
}
