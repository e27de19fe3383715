package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// stream is the input or an output of a process that is to be launched again. The zero stream is /dev/null.
type stream struct {
	// file is kept open across the stop, so that the reader of a pipe does not see its end.
	file *os.File
	// log is a file to append to, which is opened at the start.
	log string
	// terminal is set if it was one. That may have closed by the time the new process writes.
	terminal bool
	// spent is set for an input pipe that nothing writes to any more.
	spent bool
}

// takeInput returns what the new process reads. A file is read from its beginning again.
func (o *Original) takeInput() (stream, error) {
	pid := o.Process.PID
	info, err := os.Stat(procfs.Path(pid, "fd/0"))
	switch {
	case err != nil, info.Mode()&fs.ModeDevice != 0:
		return stream{}, nil
	case info.Mode().IsRegular():
		file, err := inside.View{User: o.User}.Open(regularFile(pid, 0), os.O_RDONLY, 0)
		if err != nil {
			return stream{}, fmt.Errorf("its input cannot be read again: %w", err)
		}
		return stream{file: file}, nil
	case slices.Contains(o.Args, "-"), slices.Contains(o.Args, "/dev/stdin"), len(o.Args) == 1 && proc.IsInterpreter(o.Process.Program()):
		return stream{}, errors.New("what it has read from its input cannot be given to it again")
	}
	s, err := o.takeDescriptor(0, os.O_RDONLY)
	if err == nil && info.Mode()&fs.ModeSocket != 0 && !isSocketPair(s.file) {
		s.file.Close()
		return stream{}, errInheritedSocket
	}
	s.spent = err == nil && info.Mode()&fs.ModeNamedPipe != 0 && hungUp(s.file)
	return s, err
}

func hungUp(pipe *os.File) bool {
	poll := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	_, _ = unix.Poll(poll, 0)
	return poll[0].Revents&unix.POLLHUP != 0
}

var errInheritedSocket = errors.New("it was handed a socket by what launched it")

// isSocketPair reports whether a socket only stands in for a pipe, as those of Node and sshd do.
func isSocketPair(file *os.File) bool {
	address, _ := unix.Getsockname(int(file.Fd()))
	local, ok := address.(*unix.SockaddrUnix)
	return ok && strings.Trim(local.Name, "@") == ""
}

// takeOutput returns where the new process writes. tree is what stops with the old one.
func (o *Original) takeOutput(fd int, tree []*proc.Process) (stream, error) {
	pid, name := o.Process.PID, fmt.Sprint("fd/", fd)
	info, err := os.Stat(procfs.Path(pid, name))
	link, _ := procfs.Link(pid, name)
	switch {
	case err != nil, link == os.DevNull:
		return stream{}, nil
	case info.Mode()&fs.ModeDevice != 0:
		return stream{terminal: true}, nil
	case info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 0:
		return stream{log: regularFile(pid, fd)}, nil
	}
	for _, member := range tree {
		if input, _ := procfs.Link(member.PID, "fd/0"); input == link && info.Mode()&fs.ModeNamedPipe != 0 {
			return stream{}, fmt.Errorf("its output goes to %s, which stops with it", member)
		}
	}
	return o.takeDescriptor(fd, os.O_WRONLY|os.O_APPEND)
}

// takeDescriptor takes the descriptor itself, since root may have opened a log that the process's user could not. Where only a
// debugger may do that, the file is opened again as that user.
func (o *Original) takeDescriptor(fd, flag int) (stream, error) {
	own, err := proc.CopyDescriptor(o.Process.PID, fd)
	if err != nil {
		err = inside.View{User: o.User}.Do(func(string) (err error) {
			own, err = unix.Open(procfs.Path(o.Process.PID, fmt.Sprint("fd/", fd)), flag|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
			if err == nil {
				err = unix.SetNonblock(own, false)
			}
			return err
		})
	}
	if err != nil {
		return stream{}, fmt.Errorf("its descriptor %d cannot be opened again: %w", fd, err)
	}
	return stream{file: os.NewFile(uintptr(own), "")}, nil
}

// openOutput returns a file for the caller to close.
func (p prepared) openOutput(s stream) (*os.File, error) {
	if s.file == nil {
		return p.openLog(s.log)
	}
	if info, err := s.file.Stat(); err == nil && info.Mode().IsRegular() {
		_, _ = unix.FcntlInt(s.file.Fd(), unix.F_SETFL, unix.O_APPEND)
	}
	return s.file, nil
}
