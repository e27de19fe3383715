package procfs

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// Socket is a row of a table under /proc/PID/net.
type Socket struct {
	Inode         uint64
	State, Queue  int
	Local, Remote netip.AddrPort
	// Interactive is the kernel's "pingpong" mode of a TCP connection.
	Interactive bool
	// Path and Listening are for unix sockets.
	Path      string
	Listening bool
}

// InetSockets reads a table of the network namespace of a process, or of softstop's own for PID 0.
func InetSockets(pid int, udp, ipv6 bool) ([]Socket, error) {
	file := "net/tcp"
	if udp {
		file = "net/udp"
	}
	if ipv6 {
		file += "6"
	}
	text, err := ReadList(cmp.Or(pid, os.Getpid()), file, nil)
	if ipv6 && errors.Is(err, os.ErrNotExist) { // a kernel without IPv6
		return nil, nil
	}
	return ParseInetSockets(text), err
}

// UnixSockets is InetSockets for the unix sockets.
func UnixSockets(pid int) ([]Socket, error) {
	text, err := ReadList(cmp.Or(pid, os.Getpid()), "net/unix", nil)
	return ParseUnixSockets(text), err
}

// ParseInetSockets reads net/tcp, net/udp and their IPv6 twins.
func ParseInetSockets(text []byte) (rows []Socket) {
	for line := range strings.Lines(string(text)) {
		field := strings.Fields(line)
		if len(field) < 10 {
			continue
		}
		state, err := strconv.ParseUint(field[3], 16, 5)
		if err != nil {
			continue
		}
		_, received, _ := strings.Cut(field[4], ":")
		queue, _ := strconv.ParseUint(received, 16, 31)
		inode, _ := strconv.ParseUint(field[9], 10, 64)
		row := Socket{Inode: inode, State: int(state), Queue: int(queue), Local: address(field[1]), Remote: address(field[2])}
		if len(field) > 14 {
			ackMode, _ := strconv.Atoi(field[14])
			row.Interactive = ackMode&1 != 0
		}
		rows = append(rows, row)
	}
	return rows
}

// address reads "0100007F:1F90": each 32-bit word of the address is printed as a native integer.
func address(text string) netip.AddrPort {
	host, port, _ := strings.Cut(text, ":")
	ip, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(ip); i += 4 {
		binary.NativeEndian.PutUint32(ip[i:], binary.BigEndian.Uint32(ip[i:]))
	}
	addr, _ := netip.AddrFromSlice(ip)
	number, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(number))
}

// ParseUnixSockets reads net/unix, and keeps the stream sockets that have a path. A connection has its listener's.
func ParseUnixSockets(text []byte) (rows []Socket) {
	const stream, accepting = "0001", "00010000"
	for line := range strings.Lines(string(text)) {
		if field := strings.Fields(line); len(field) >= 8 && field[4] == stream {
			inode, _ := strconv.ParseUint(field[6], 10, 64)
			rows = append(rows, Socket{Inode: inode, Path: strings.Join(field[7:], " "), Listening: field[3] == accepting})
		}
	}
	return rows
}
