package proc

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
	"softstop.example/softstop/proc/sockdiag"
)

var ownNetwork = sync.OnceValue(func() string {
	name, _ := procfs.Link(os.Getpid(), "ns/net")
	return name
})

// NetNamespace returns 0 for a process in softstop's own network namespace, and otherwise its PID.
func NetNamespace(pid int) int {
	if name, err := procfs.Link(pid, "ns/net"); err != nil || name == ownNetwork() {
		return 0
	}
	return pid
}

func (*native) Sockets(pid int, which SocketSet) (sockets []Socket, err error) {
	var tcp, udp sockdiag.States
	if which&TCPListeners != 0 {
		tcp |= sockdiag.Any(sockdiag.Listen)
	}
	if which&Connections != 0 {
		tcp |= sockdiag.Any(sockdiag.Established, sockdiag.CloseWait)
	}
	if which&UDPListeners != 0 {
		udp = sockdiag.Any(sockdiag.Closed)
	}
	queries := []sockdiag.Query{
		{States: tcp}, {States: tcp, IPv6: true},
		{States: udp, UDP: true}, {States: udp, UDP: true, IPv6: true},
	}
	for _, q := range queries {
		if q.States == 0 {
			continue
		}
		// sock_diag is many times faster, but another namespace takes root, and it is a module that may be absent.
		found, err := askKernel(pid, q)
		if err != nil {
			found, err = readInetTable(pid, q)
		}
		if err != nil {
			return nil, err
		}
		sockets = append(sockets, found...)
	}
	if which&UnixSockets != 0 {
		sockets = append(sockets, unixSockets(pid, which&UnixPeers != 0)...)
	}
	return sockets, nil
}

func unixSockets(pid int, withPeers bool) (sockets []Socket) {
	var peers map[uint64]uint64
	if withPeers {
		peers = unixPeers(pid)
	}
	rows, _ := procfs.UnixSockets(pid)
	for _, row := range rows {
		sockets = append(sockets, Socket{ID: SocketID(row.Inode), Path: row.Path, Listening: row.Listening, Peer: SocketID(peers[row.Inode])})
	}
	return sockets
}

func unixPeers(pid int) map[uint64]uint64 {
	conn, err := sockdiag.Open(pid)
	if err != nil {
		return nil
	}
	defer conn.Close()
	peers, _ := conn.UnixPeers()
	return peers
}

func askKernel(pid int, q sockdiag.Query) (sockets []Socket, err error) {
	conn, err := sockdiag.Open(pid)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = conn.Dump(q, func(row sockdiag.Socket) { sockets = append(sockets, inetSocket(q, row)) })
	return sockets, err
}

func readInetTable(pid int, q sockdiag.Query) (sockets []Socket, err error) {
	rows, err := procfs.InetSockets(pid, q.UDP, q.IPv6)
	for _, row := range rows {
		if state := sockdiag.State(row.State); q.States.Has(state) {
			asked := sockdiag.Socket{Inode: row.Inode, State: state, Local: row.Local, Remote: row.Remote, Unread: row.Queue}
			sockets = append(sockets, inetSocket(q, asked))
		}
	}
	return sockets, err
}

func inetSocket(q sockdiag.Query, row sockdiag.Socket) Socket {
	s := Socket{ID: SocketID(row.Inode), Listening: q.UDP, UDP: q.UDP, IPv6: q.IPv6, V6Only: row.V6Only, Local: row.Local, Remote: row.Remote}
	if row.State == sockdiag.Listen {
		s.Listening, s.Queue, s.Backlog = true, row.Unread, row.Backlog
	}
	return s
}

// Descriptors maps each socket that a process has open to a descriptor of it.
func Descriptors(pid int) (map[SocketID]int, error) {
	descriptors := map[SocketID]int{}
	err := eachSocket(pid, func(id SocketID, fd int) bool {
		descriptors[id] = fd
		return true
	})
	return descriptors, err
}

// eachSocket calls visit with the sockets that a process has open, until visit returns false.
func eachSocket(pid int, visit func(id SocketID, fd int) bool) error {
	dir, err := procfs.Open(pid, "fd")
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var link [32]byte
	read := func(fd int) (open, more bool) {
		n, err := unix.Readlinkat(dir, strconv.Itoa(fd), link[:])
		inode, socket := bytes.CutPrefix(link[:max(n, 0)], []byte("socket:["))
		return err == nil, !socket || visit(SocketID(procfs.Decimal(inode)), fd)
	}
	// Descriptors count up from 0, and listing one costs half as much as reading it. So the listing begins at the
	// first gap. A descriptor's place in the folder is its number, after "." and "..".
	next := 0
	for {
		open, more := read(next)
		if !more {
			return nil
		}
		next++
		if !open {
			break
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
	err = eachSocket(pid, func(id SocketID, _ int) bool {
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
		_ = eachSocket(pids[i], func(id SocketID, _ int) bool {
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
