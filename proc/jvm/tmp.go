package jvm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/inside"
)

// openTmp opens the JVM's /tmp. Files are removed through it, since no path leads into the root of a process that
// has exited.
func (vm *VM) openTmp() (*os.File, error) {
	tmp, err := vm.View.Open("/tmp", os.O_RDONLY, fs.ModeDir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the JVM's /tmp: %w", cause(err))
	}
	return tmp, nil
}

// user has the rights of the JVM without needing its process.
func (vm *VM) user() inside.View { return inside.View{User: vm.View.User} }

func (vm *VM) remove(tmp *os.File, name string) {
	_ = vm.user().Do(func(string) error { return unix.Unlinkat(int(tmp.Fd()), name, 0) })
}

// claim makes and locks the file that turns QUIT into a request to attach, so that two callers do not both send
// one. It returns neither a file nor an error while another caller has it.
func claim(view inside.View, path string) (*os.File, error) {
	file, err := view.Open(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot create %s: %w", path, cause(err))
	}
	busy := errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
	var stat unix.Stat_t
	if err = unix.Fstat(int(file.Fd()), &stat); err == nil && int(stat.Uid) != view.UID {
		err = fmt.Errorf("%s belongs to another user, so the JVM would ignore it", path)
	}
	if err != nil || busy || stat.Nlink == 0 {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Tidy removes the attach socket of a JVM that has gone, if it was opened for this VM. A JVM that is killed cannot
// remove its own.
func (vm *VM) Tidy() {
	if !errors.Is(vm.runs(), errExited) {
		return
	}
	tmp := vm.tmp.Swap(nil)
	if tmp == nil {
		return
	}
	defer tmp.Close()
	path := fmt.Sprintf("/proc/self/fd/%d/%s", tmp.Fd(), vm.socketName())
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	// The JVM of a restarted container has the same PID, and so the same name for its socket.
	if conn, _, err := vm.user().Dial(path); err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		vm.remove(tmp, vm.socketName())
	}
}
