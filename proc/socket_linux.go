package proc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

// The kernel's states of a socket. A UDP socket with no peer is "closed".
const (
	stateEstablished = 1
	stateClosed      = 7
	stateCloseWait   = 8
	stateListen      = 10
)

var ownNetwork = sync.OnceValue(func() string {
	name, _ := procfs.Link(os.Getpid(), "ns/net")
	return name
})

// Network returns 0 for a process in softstop's own network namespace, and otherwise its PID.
func Network(pid int) int {
	if name, err := procfs.Link(pid, "ns/net"); err != nil || name == ownNetwork() {
		return 0
	}
	return pid
}

func (*native) Sockets(pid int, which SocketSet) ([]Socket, error) {
	var tcp, udp uint32
	if which&TCPListeners != 0 {
		tcp |= 1 << stateListen
	}
	if which&Connections != 0 {
		tcp |= 1<<stateEstablished | 1<<stateCloseWait
	}
	if which&UDPListeners != 0 {
		udp = 1 << stateClosed
	}
	var sockets []Socket
	for _, table := range []struct {
		file             string
		family, protocol uint8
		states           uint32
	}{
		{"net/tcp", unix.AF_INET, unix.IPPROTO_TCP, tcp}, {"net/tcp6", unix.AF_INET6, unix.IPPROTO_TCP, tcp},
		{"net/udp", unix.AF_INET, unix.IPPROTO_UDP, udp}, {"net/udp6", unix.AF_INET6, unix.IPPROTO_UDP, udp},
	} {
		if table.states == 0 {
			continue
		}
		var (
			rows []procfs.Socket
			err  error
		)
		if pid == 0 {
			rows, err = askKernel(table.family, table.protocol, table.states)
		}
		// sock_diag is many times faster, but it sees only our own namespace and is a module that may be absent.
		if pid != 0 || err != nil {
			if rows, err = readTable(pid, table.file, procfs.ParseInetSockets); err != nil {
				return nil, err
			}
		}
		for _, row := range rows {
			if table.states&(1<<row.State) == 0 {
				continue
			}
			s := Socket{ID: SocketID(row.Inode), UDP: table.protocol == unix.IPPROTO_UDP, Local: row.Local, Remote: row.Remote}
			s.Listening = row.State == stateListen || s.UDP
			if row.State == stateListen {
				s.Queue = row.Queue
			}
			sockets = append(sockets, s)
		}
	}
	if which&UnixSockets != 0 {
		rows, _ := readTable(pid, "net/unix", procfs.ParseUnixSockets)
		for _, row := range rows {
			sockets = append(sockets, Socket{ID: SocketID(row.Inode), Path: row.Path, Listening: row.Listening})
		}
	}
	return sockets, nil
}

func readTable(pid int, file string, parse func([]byte) []procfs.Socket) ([]procfs.Socket, error) {
	if pid == 0 {
		pid = os.Getpid()
	}
	text, err := procfs.ReadList(pid, file, nil)
	if errors.Is(err, unix.ENOENT) { // a kernel without IPv6
		return nil, nil
	}
	return parse(text), err
}

// askKernel dumps sockets as sock_diag(7) describes.
func askKernel(family, protocol uint8, states uint32) (rows []procfs.Socket, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var request [unix.SizeofNlMsghdr + 56]byte
	binary.NativeEndian.PutUint32(request[0:], uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	request[16], request[17] = family, protocol
	binary.NativeEndian.PutUint32(request[20:], states)
	if _, err := unix.Write(fd, request[:]); err != nil {
		return nil, err
	}
	buf := make([]byte, 32<<10)
	for {
		n, err := unix.Read(fd, buf)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				if len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) != 0 {
					return nil, unix.Errno(-int32(binary.NativeEndian.Uint32(m.Data)))
				}
				return rows, nil
			}
			if d := m.Data; len(d) >= 72 {
				rows = append(rows, procfs.Socket{
					State: int(d[1]), Local: diagAddress(family, d[8:24], d[4:]), Remote: diagAddress(family, d[24:40], d[6:]),
					Queue: int(binary.NativeEndian.Uint32(d[56:])), Inode: uint64(binary.NativeEndian.Uint32(d[68:])),
				})
			}
		}
	}
}

func diagAddress(family uint8, ip, port []byte) netip.AddrPort {
	if family == unix.AF_INET {
		ip = ip[:4]
	}
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
}

// eachSocket calls visit with the sockets that a process has open, until visit returns false.
func eachSocket(pid int, visit func(SocketID) bool) error {
	dir, err := procfs.Open(pid, "fd")
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var link [32]byte
	read := func(fd int) (open, more bool) {
		n, err := unix.Readlinkat(dir, strconv.Itoa(fd), link[:])
		inode, socket := bytes.CutPrefix(link[:max(n, 0)], []byte("socket:["))
		return err == nil, !socket || visit(SocketID(procfs.Decimal(inode)))
	}
	// Descriptors count up from 0, and listing one costs half as much as reading it. So the listing begins at the
	// first gap. A descriptor's place in the folder is its number, after "." and "..".
	next := 0
	for open := true; open; next++ {
		var more bool
		if open, more = read(next); !more {
			return nil
		}
	}
	if _, err := unix.Seek(dir, int64(next+2), io.SeekStart); err != nil {
		return err
	}
	return procfs.EachNumber(dir, func(fd int) bool {
		_, more := read(fd)
		return more
	})
}

func (*native) ListsUnixSockets() bool { return true }

func (*native) SocketsOf(pid int) (ids []SocketID, err error) {
	err = eachSocket(pid, func(id SocketID) bool {
		ids = append(ids, id)
		return true
	})
	return ids, err
}

func (n *native) Holders(sockets []SocketID, all bool) map[SocketID][]int {
	holders := map[SocketID][]int{}
	wanted := make(map[SocketID]bool, len(sockets))
	for _, id := range sockets {
		wanted[id] = true
	}
	if len(wanted) == 0 {
		return holders
	}
	pids, _ := n.PIDs()
	slices.Reverse(pids) // a connection is more often a young process's
	var (
		mu     sync.Mutex
		enough atomic.Bool
	)
	InParallel(len(pids), func(i int) {
		if enough.Load() {
			return
		}
		found := 0
		_ = eachSocket(pids[i], func(id SocketID) bool {
			if wanted[id] {
				mu.Lock()
				if !slices.Contains(holders[id], pids[i]) {
					holders[id] = append(holders[id], pids[i])
					found++
				}
				enough.Store(!all && len(holders) == len(wanted))
				mu.Unlock()
			}
			return found < len(wanted)
		})
	})
	return holders
}
