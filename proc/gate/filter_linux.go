package gate

import (
	"errors"
	"math"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
)

// A TCP socket's filter sees a packet from its TCP header on, and returns how much of it to keep.
var (
	// Accepted connections inherit a listener's filter, so it must do nothing to them.
	synFilter = []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: tcpFlags},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: flagSYN | flagACK},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: flagSYN, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: math.MaxUint32},
	}
	// A packet that is longer than its header carries data. Bare acknowledgements pass, or no answer could leave.
	dataFilter = []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: tcpLength},
		{Code: unix.BPF_ALU | unix.BPF_RSH | unix.BPF_K, K: 4},
		{Code: unix.BPF_ALU | unix.BPF_LSH | unix.BPF_K, K: 2},
		{Code: unix.BPF_MISC | unix.BPF_TAX},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_LEN},
		{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_X, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: math.MaxUint32},
	}
)

// Means says how the clients of a process could be held: by rules, which outlast it, or else by filters.
func Means(pid int) (outlasts bool, err error) {
	if mayChangeFirewall() {
		return true, nil
	}
	fd, err := proc.CopyDescriptor(pid, math.MaxInt32)
	if errors.Is(err, unix.EBADF) {
		return false, nil
	}
	if err == nil {
		unix.Close(fd)
	}
	return false, ErrNoRights
}

var mayChangeFirewall = sync.OnceValue(func() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_NET_ADMIN) != 0
})

// socketsOf returns a function that says where some processes have a socket open. It reads their descriptors once.
func socketsOf(members []*proc.Process) func(proc.SocketID) remote {
	places := sync.OnceValue(func() map[proc.SocketID][]place {
		places := map[proc.SocketID][]place{}
		for _, p := range members {
			descriptors, _ := proc.Descriptors(p.PID)
			for id, fd := range descriptors {
				places[id] = append(places[id], place{p.PID, fd})
			}
		}
		return places
	})
	return func(id proc.SocketID) remote { return remote{id, places()[id]} }
}

// borrow calls use with a copy of the socket's descriptor. A copy that was kept would keep the socket open.
func (r remote) borrow(use func(fd int) error) error {
	failure := ErrNoRights
	for _, place := range r.places {
		fd, err := proc.CopyDescriptor(place.pid, place.fd)
		if err != nil {
			continue
		}
		// The PID and the descriptor may both be another's by now.
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK && stat.Ino == uint64(r.id) {
			defer unix.Close(fd)
			return use(fd)
		}
		unix.Close(fd)
		failure = proc.ErrGone
	}
	return failure
}

func setProgram(fd, option int, program []unix.SockFilter) error {
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, option, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
}

// hasOwnFilter reports whether a socket has a filter that is not the gate's.
func hasOwnFilter(fd int) bool {
	var program [16]unix.SockFilter
	length := uint32(len(program)) // in instructions, not bytes
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_GET_FILTER,
		uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(&length)), 0)
	if errno != 0 {
		return true
	}
	return length > 0 && !slices.Equal(program[:length], synFilter) && !slices.Equal(program[:length], dataFilter)
}

// change is something that is done to a socket, and that the keeper can undo.
type change int

const (
	filtered change = 1 << iota
	ttlRequired
	// undelayed means that TCP_NODELAY was off.
	undelayed
)

func (r remote) restore(changes change) {
	_ = r.borrow(func(fd int) error {
		changes.undo(fd)
		return nil
	})
}

func (changes change) undo(fd int) {
	if changes&filtered != 0 {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0)
	}
	if changes&ttlRequired != 0 {
		_ = requireTTL(fd, 0)
	}
	if changes&undelayed != 0 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 0)
	}
}

// mayFilter is false on the newer kernels, which keep the filters of TCP sockets for root.
var mayFilter = sync.OnceValue(func() bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return setProgram(fd, unix.SO_ATTACH_FILTER, synFilter) == nil
})

// filter returns errors.ErrUnsupported for a socket that can take none.
func (r remote) filter(program []unix.SockFilter) (undo func(), err error) {
	err = r.borrow(func(fd int) error {
		protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
		if protocol == unix.IPPROTO_MPTCP || !mayFilter() || hasOwnFilter(fd) {
			return errors.ErrUnsupported
		}
		forget, err := remember(r, filtered)
		if err != nil {
			return err
		}
		if err := setProgram(fd, unix.SO_ATTACH_FILTER, program); err != nil {
			forget()
			return err
		}
		undo = func() {
			r.restore(filtered)
			forget()
		}
		return nil
	})
	return undo, err
}

func holdData(connection remote) (undo func(), err error) {
	undo, err = connection.filter(dataFilter)
	if errors.Is(err, errors.ErrUnsupported) {
		return connection.dropByTTL()
	}
	return undo, err
}

func holdListener(socket remote, listener proc.Socket, rivalled bool) (undo func(), err error) {
	undo, err = socket.filter(synFilter)
	switch {
	case !errors.Is(err, errors.ErrUnsupported):
		return undo, err
	case rivalled:
		return nil, errSharedPort
	}
	return standIn(socket, listener)
}
