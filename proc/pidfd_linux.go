package proc

import (
	"errors"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

// pidfd is the kernel's own name for a process. The lock keeps a closed descriptor's number, which the next
// pidfd may take, from ever being signalled.
type pidfd struct {
	mu      sync.RWMutex
	fd, pid int
	watch   uint64
}

func (*native) Pin(pid int) (Handle, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	switch {
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT):
		return nil, ErrGone
	case errors.Is(err, unix.EMFILE):
		return nil, ErrDescriptors
	case err != nil:
		return nil, err
	case fd >= pinnable():
		unix.Close(fd)
		return nil, ErrDescriptors
	}
	return &pidfd{fd: fd, pid: pid}, nil
}

func (p *pidfd) Signal(sig Signal) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.fd < 0 {
		return ErrGone
	}
	err := unix.PidfdSendSignal(p.fd, syscall.Signal(sig), nil, 0)
	if errors.Is(err, unix.ESRCH) {
		return ErrGone
	}
	return err
}

func (p *pidfd) Exited() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for p.fd >= 0 {
		readable, err := unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return readable > 0
		}
	}
	return true
}

func (p *pidfd) Exit() (Exit, bool) {
	status, known := p.reapedStatus()
	if !known {
		status, known = p.zombieStatus()
	}
	if status.Signaled() {
		return Exit{Signal: Signal(status.Signal()), Code: 128 + int(status.Signal())}, true
	}
	return Exit{Code: status.ExitStatus()}, known
}

func (p *pidfd) zombieStatus() (status syscall.WaitStatus, known bool) {
	stat, err := procfs.ReadStat(p.pid)
	// The stat file is this process's only if it is still unreaped after the read.
	if err != nil || errors.Is(p.Signal(0), ErrGone) {
		return p.reapedStatus()
	}
	// Another user reads a false 0.
	return stat.Exit, stat.Exit != 0 || unix.Geteuid() == 0
}

// reapedStatus needs Linux 6.15.
func (p *pidfd) reapedStatus() (syscall.WaitStatus, bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if unix.IoctlPidfdInfo(p.fd, &info) != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return 0, false
	}
	return syscall.WaitStatus(info.Exit_code), true
}

func (p *pidfd) OnExit(notify func()) error {
	w, err := exitWatcher()
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watch, err = w.add(p.fd, notify)
	return err
}

func (p *pidfd) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fd < 0 {
		return
	}
	if p.watch != 0 {
		w, _ := exitWatcher()
		w.take(p.watch)
	}
	unix.Close(p.fd)
	p.fd = -1
}

// watcher waits for the exits of all pinned processes on one epoll descriptor.
type watcher struct {
	epoll  int
	mu     sync.Mutex
	last   uint64
	notify map[uint64]func()
}

var exitWatcher = sync.OnceValues(func() (*watcher, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	w := &watcher{epoll: fd, notify: map[uint64]func(){}}
	go w.run()
	return w, nil
})

func (w *watcher) add(fd int, notify func()) (uint64, error) {
	w.mu.Lock()
	w.last++
	key := w.last
	w.notify[key] = notify
	w.mu.Unlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(key), Pad: int32(key >> 32)}
	return key, unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &event)
}

func (w *watcher) take(key uint64) func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	notify := w.notify[key]
	delete(w.notify, key)
	return notify
}

func (w *watcher) run() {
	var events [128]unix.EpollEvent
	for {
		n, _ := unix.EpollWait(w.epoll, events[:], -1)
		for _, event := range events[:max(n, 0)] {
			key := uint64(uint32(event.Fd)) | uint64(event.Pad)<<32
			if notify := w.take(key); notify != nil {
				notify()
			}
		}
	}
}

// CopyDescriptor gets another process's open file, with just the access that it has to it.
func CopyDescriptor(pid, fd int) (int, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, fd, 0)
}
