// Package inside reaches the paths that a process controls: its socket, attach files, FIFOs and logs.
// Root lends no power there. Each path is opened as that process's user, inside its root, without blocking,
// and is checked for its type.
package inside

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// User is whom a file is opened as.
type User struct {
	UID, GID int
	Groups   []int
}

// View is the file system as one process sees it.
type View struct {
	User
	// PID is the process, or 0 for the host's own file system as seen by User.
	PID int
	// InnerPID and InnerUID are the numbers that the process knows itself by.
	InnerPID, InnerUID int
}

// Open opens the file at an absolute path, which must be of the given type: 0 for a regular file, or
// fs.ModeNamedPipe. A file that it creates is private to the user.
func (v View) Open(path string, flag int, kind fs.FileMode) (file *os.File, err error) {
	err = v.Do(func(root string) error {
		// Opening a device can have effects of its own, so look first, and again at what was opened.
		if info, err := os.Stat(root + path); err == nil && info.Mode().Type() != kind {
			return wrongType(path, info)
		}
		file, err = os.OpenFile(root+path, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
		if err != nil {
			return err
		}
		info, err := file.Stat()
		if err == nil && info.Mode().Type() != kind {
			err = wrongType(path, info)
		}
		if err != nil {
			file.Close()
			file = nil
		}
		return err
	})
	return file, err
}

func wrongType(path string, info fs.FileInfo) error {
	return fmt.Errorf("%s is the wrong type of file (%s)", path, info.Mode())
}

// ReadFile returns at most the first limit bytes of a regular file.
func (v View) ReadFile(path string, limit int64) ([]byte, error) {
	file, err := v.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Dial connects to a unix socket, and returns the PID that listens there: 0 if that is outside softstop's
// PID namespace. The caller decides whether to trust that peer.
func (v View) Dial(path string) (conn *net.UnixConn, peer int, err error) {
	err = v.Do(func(root string) error {
		conn, err = dial(root + path)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { peer = peerPID(int(fd)) })
	}
	if err != nil {
		conn.Close()
		return nil, 0, err
	}
	return conn, peer, nil
}
