package gate

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// unreachableTTL is more than a packet arrives with, so a socket that requires it drops them all.
const unreachableTTL = 255

func requireTTL(fd, least int) error {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MINHOPCOUNT, least)
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MINTTL, least)
}

// dropByTTL is for a connection that can take no filter. It drops acknowledgements too, so only an answer that fits the
// first window leaves, and none of it may wait for the acknowledgement of its head.
//
// A socket that was closed in this state could never deliver its rest, nor be reached again. So a copy of it is kept until
// the server has closed its own.
func (r remote) dropByTTL() (undo func(), err error) {
	var kept int
	err = r.borrow(func(fd int) (err error) {
		kept, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	changes := ttlRequired
	if on, _ := unix.GetsockoptInt(kept, unix.IPPROTO_TCP, unix.TCP_NODELAY); on == 0 {
		changes |= undelayed
	}
	forget, err := remember(r, changes)
	if err != nil {
		unix.Close(kept)
		return nil, err
	}
	ended := make(chan struct{})
	undo = sync.OnceFunc(func() {
		changes.undo(kept)
		unix.Close(kept)
		close(ended)
		forget()
	})
	if err := errors.Join(unix.SetsockoptInt(kept, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), requireTTL(kept, unreachableTTL)); err != nil {
		undo()
		return nil, err
	}
	go func() {
		defer undo()
		for r.established() {
			select {
			case <-ended:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return undo, nil
}

// established reports whether the server still has a connection open, and has not shut it down.
func (r remote) established() (open bool) {
	_ = r.borrow(func(fd int) error {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		open = err == nil && info.State == unix.BPF_TCP_ESTABLISHED
		return nil
	})
	return open
}
