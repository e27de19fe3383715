package sockdiag

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"
	"time"
	"unsafe"

	"github.com/mdlayher/socket"
	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/procfs"
)

// From linux/inet_diag.h and linux/sock_diag.h.
const (
	requestSize = 56
	messageSize = 72

	attrBytecode = 1
	attrInfo     = 2
	attrMemory   = 7
	attrV6Only   = 11

	opJump                   = 1
	opLocalFrom, opLocalTo   = 2, 3
	opRemoteFrom, opRemoteTo = 4, 5

	groupTCPDestroyed  = 1
	groupTCP6Destroyed = 3
)

var native = binary.NativeEndian

// Conn asks about one network namespace. It serves one caller at a time.
type Conn struct {
	socket *socket.Conn
	buf    []byte
}

// Open opens the network namespace of a process, which takes root, or softstop's own for PID 0.
func Open(pid int) (*Conn, error) {
	var config socket.Config
	if pid != 0 {
		namespace, err := procfs.Open(pid, "ns/net")
		if err != nil {
			return nil, err
		}
		defer unix.Close(namespace)
		config.NetNS = namespace
	}
	conn, err := socket.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM, unix.NETLINK_SOCK_DIAG, "sock_diag", &config)
	if err != nil {
		return nil, err
	}
	return &Conn{socket: conn, buf: make([]byte, 32<<10)}, nil
}

// Close ends a Follow too.
func (c *Conn) Close() { c.socket.Close() }

// Dump visits the sockets that fit a query.
func (c *Conn) Dump(q Query, visit func(Socket)) error {
	return c.dump(q.request(), parsing(visit))
}

func parsing(visit func(Socket)) func([]byte) {
	return func(message []byte) {
		if len(message) >= messageSize {
			visit(parse(message))
		}
	}
}

func (c *Conn) dump(request []byte, visit func([]byte)) error {
	if _, err := c.socket.Write(request); err != nil {
		return err
	}
	for {
		done, err := c.receive(visit)
		if done || err != nil {
			return err
		}
	}
}

// Follow visits each TCP socket as the kernel destroys it, on a goroutine of its own, until the Conn is closed. Some
// are missed when thousands go at once.
func (c *Conn) Follow(visit func(Socket)) error {
	_ = c.socket.SetReadBuffer(16 << 20)
	groups := uint32(1<<(groupTCPDestroyed-1) | 1<<(groupTCP6Destroyed-1))
	if err := c.socket.Bind(&unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return err
	}
	go func() {
		for {
			if _, err := c.receive(parsing(visit)); err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
		}
	}()
	return nil
}

func (q Query) request() []byte {
	request := make([]byte, unix.SizeofNlMsghdr+requestSize)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = unix.AF_INET, unix.IPPROTO_TCP
	if q.IPv6 {
		body[0] = unix.AF_INET6
	}
	if q.UDP {
		body[1] = unix.IPPROTO_UDP
	}
	if q.Flow {
		body[2] = 1<<(attrInfo-1) | 1<<(attrMemory-1)
	}
	native.PutUint32(body[4:], uint32(q.States))
	if q.ToPort != 0 {
		code := q.portFilter()
		request = native.AppendUint16(request, uint16(unix.SizeofNlAttr+len(code)))
		request = append(native.AppendUint16(request, attrBytecode), code...)
	}
	return withHeader(request)
}

func withHeader(request []byte) []byte {
	native.PutUint32(request[0:], uint32(len(request)))
	native.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	return request
}

// portFilter is a program for the kernel. Each step has two jumps, for yes and no, in bytes. To land on the program's
// end accepts a socket, and to land 4 bytes past it rejects one.
func (q Query) portFilter() (code []byte) {
	step := func(op, yes byte, no uint16) { code = native.AppendUint16(append(code, op, yes), no) }
	within := func(from, to byte) {
		step(from, 8, 20)
		step(0, 0, q.FromPort)
		step(to, 8, 12)
		step(0, 0, q.ToPort)
	}
	within(opLocalFrom, opLocalTo)
	if q.EitherPort {
		step(opJump, 4, 20)
		within(opRemoteFrom, opRemoteTo)
	}
	return code
}

func (c *Conn) receive(visit func([]byte)) (done bool, err error) {
	n, err := c.socket.Read(c.buf)
	if err != nil {
		return false, err
	}
	messages, err := syscall.ParseNetlinkMessage(c.buf[:n])
	for _, m := range messages {
		last := m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR
		switch {
		case last && len(m.Data) >= 4 && native.Uint32(m.Data) != 0:
			return true, unix.Errno(-int32(native.Uint32(m.Data)))
		case last:
			return true, nil
		}
		visit(m.Data)
	}
	return false, err
}

func parse(d []byte) Socket {
	s := Socket{
		IPv6:    d[0] == unix.AF_INET6,
		State:   State(d[1]),
		Local:   address(d[0], d[8:24], d[4:]),
		Remote:  address(d[0], d[24:40], d[6:]),
		Cookie:  native.Uint64(d[44:]),
		Expires: time.Duration(native.Uint32(d[52:])) * time.Millisecond,
		Unread:  int(native.Uint32(d[56:])),
		Inode:   uint64(native.Uint32(d[68:])),
	}
	if s.State == Listen {
		s.Backlog = int(native.Uint32(d[60:]))
	}
	for rest := d[messageSize:]; len(rest) >= unix.SizeofNlAttr; {
		size := int(native.Uint16(rest))
		if size <= unix.SizeofNlAttr || size > len(rest) {
			break
		}
		switch value := rest[unix.SizeofNlAttr:size]; native.Uint16(rest[2:]) {
		case attrInfo:
			s.readInfo(value)
		case attrMemory:
			s.readMemory(value)
		case attrV6Only:
			s.V6Only = value[0] != 0
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	return s
}

func address(family uint8, ip, port []byte) netip.AddrPort {
	if family == unix.AF_INET {
		ip = ip[:4]
	}
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
}

func (f *Flow) readInfo(value []byte) {
	var info unix.TCPInfo
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&info)), unix.SizeofTCPInfo), value)
	f.Sent, f.Received, f.Unsent = info.Bytes_sent-info.Bytes_retrans, info.Bytes_received, uint64(info.Notsent_bytes)
	f.SegmentsOut, f.SegmentsIn, f.SegmentSize = info.Data_segs_out-min(info.Data_segs_out, info.Total_retrans), info.Data_segs_in, info.Snd_mss
	f.SinceSent = time.Duration(info.Last_data_sent) * time.Millisecond
	f.SinceReceived = time.Duration(info.Last_data_recv) * time.Millisecond
	f.SinceAck = time.Duration(info.Last_ack_recv) * time.Millisecond
	f.RoundTrip = time.Duration(info.Rtt) * time.Microsecond
	f.AckDelay = time.Duration(info.Ato) * time.Microsecond
	f.Wiped = info.Segs_in == 0
}

func (f *Flow) readMemory(value []byte) {
	if len(value) < 4*(unix.SK_MEMINFO_DROPS+1) {
		return
	}
	field := func(index int) uint32 { return native.Uint32(value[4*index:]) }
	// The kernel wakes a writer once a third of the buffer is free.
	f.Full = field(unix.SK_MEMINFO_WMEM_QUEUED) >= field(unix.SK_MEMINFO_SNDBUF)/3*2
	f.Dropped = field(unix.SK_MEMINFO_DROPS)
}
