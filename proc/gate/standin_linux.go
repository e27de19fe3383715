package gate

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
)

var errSharedPort = errors.New("other listeners share its port, and it can take no filter")

// standIn holds the clients of a listener that can take no filter, as Go's cannot, being MPTCP. A listener of softstop's
// own joins it on its address, is given every new client, and hears none of them.
func standIn(socket remote, listener proc.Socket) (undo func(), err error) {
	if len(socket.places) > 0 && proc.NetNamespace(socket.places[0].pid) != 0 {
		return nil, ErrNoRights
	}
	sharePort := func(on int) error {
		return socket.borrow(func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, on) })
	}
	var shared int
	var address unix.Sockaddr
	err = socket.borrow(func(fd int) (err error) {
		shared, _ = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT)
		address, err = unix.Getsockname(fd)
		return err
	})
	if err != nil {
		return nil, err
	}
	if shared != 0 && !alone(listener) {
		return nil, errSharedPort
	}
	if err := sharePort(1); err != nil {
		return nil, err
	}
	fd, err := listenBeside(listener, address)
	if err != nil {
		_ = sharePort(shared)
		return nil, err
	}
	return func() {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_REUSEPORT_BPF, 0)
		unix.Close(fd)
		_ = sharePort(shared)
	}, nil
}

func alone(listener proc.Socket) bool {
	all, _ := proc.Default().Sockets(0, proc.TCPListeners)
	return !slices.ContainsFunc(all, func(other proc.Socket) bool { return other.ID != listener.ID && other.Overlaps(listener) })
}

func listenBeside(listener proc.Socket, address unix.Sockaddr) (fd int, err error) {
	family, v6Only := unix.AF_INET, 0
	if listener.IPv6 {
		family = unix.AF_INET6
	}
	if listener.V6Only {
		v6Only = 1
	}
	if fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return -1, err
	}
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, v6Only)
	// The program names a socket by the order in which it joined the address.
	chooseSecond := []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K, K: 1}}
	for _, step := range []func() error{
		func() error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) },
		func() error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) },
		func() error { return requireTTL(fd, unreachableTTL) },
		func() error { return unix.Bind(fd, address) },
		func() error { return unix.Listen(fd, 0) },
		func() error { return setProgram(fd, unix.SO_ATTACH_REUSEPORT_CBPF, chooseSecond) },
	} {
		if err := step(); err != nil {
			unix.Close(fd)
			return -1, err
		}
	}
	return fd, nil
}
