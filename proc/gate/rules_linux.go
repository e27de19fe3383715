package gate

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"sync"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

// firewall is a connection to the nftables of one network namespace. It owns the tables that it adds, so the kernel
// removes them when it closes.
type firewall struct {
	mu     sync.Mutex
	conn   *nftables.Conn
	socket *netlink.Conn
	tables int
}

// ownFirewall stays open: each close takes the kernel 10 ms, and it does them one at a time.
var ownFirewall = sync.OnceValues(func() (*firewall, error) { return openFirewall() })

func openFirewall(options ...nftables.ConnOption) (f *firewall, err error) {
	f = &firewall{}
	keep := func(c *netlink.Conn) error {
		f.socket = c
		return nil
	}
	f.conn, err = nftables.New(append(options, nftables.AsLasting(), nftables.WithSockOptions(keep))...)
	return f, err
}

// addRules drops the SYNs for some listeners' addresses, in the network namespace of a process or in softstop's own for
// PID 0.
func addRules(pid int, listeners []proc.Socket) (remove func(), err error) {
	if pid == 0 {
		f, err := ownFirewall()
		if err != nil {
			return nil, err
		}
		return f.add(listeners)
	}
	namespace, err := procfs.Open(pid, "ns/net")
	if err != nil {
		return nil, err
	}
	defer unix.Close(namespace)
	f, err := openFirewall(nftables.WithNetNSFd(namespace))
	if err != nil {
		return nil, err
	}
	if _, err := f.add(listeners); err != nil {
		f.socket.Close()
		return nil, err
	}
	return func() { f.socket.Close() }, nil
}

func (f *firewall) add(listeners []proc.Socket) (remove func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tables++
	table := &nftables.Table{Family: nftables.TableFamilyINet, Name: fmt.Sprintf("softstop-%d-%d", os.Getpid(), f.tables)}
	if err := addOwnedTable(f.socket, table); err != nil {
		return nil, err
	}
	addChain(f.conn, table, listeners)
	if err := f.conn.Flush(); err != nil {
		return nil, err
	}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.conn.DelTable(table)
		_ = f.conn.Flush()
	}, nil
}

func addChain(conn *nftables.Conn, table *nftables.Table, listeners []proc.Socket) {
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "hold", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter,
	})
	// A server with a listener for each worker has one address many times.
	added := map[netip.AddrPort]bool{}
	for _, l := range listeners {
		addresses := []netip.AddrPort{l.Local}
		if l.Local.Addr() == netip.IPv6Unspecified() && !l.V6Only {
			addresses = append(addresses, netip.AddrPortFrom(netip.IPv4Unspecified(), l.Local.Port()))
		}
		for _, address := range addresses {
			if !added[address] {
				conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: dropSYN(address)})
			}
			added[address] = true
		}
	}
}

// addOwnedTable sends the one message that the library cannot: it writes no table's flags.
func addOwnedTable(socket *netlink.Conn, table *nftables.Table) error {
	const ownerFlag = 2
	attributes := netlink.NewAttributeEncoder()
	attributes.ByteOrder = binary.BigEndian
	attributes.String(unix.NFTA_TABLE_NAME, table.Name)
	attributes.Uint32(unix.NFTA_TABLE_FLAGS, ownerFlag)
	body, err := attributes.Encode()
	if err != nil {
		return err
	}
	message := func(kind netlink.HeaderType, flags netlink.HeaderFlags, data ...byte) netlink.Message {
		return netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request | flags}, Data: data}
	}
	batch := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	body = append([]byte{byte(table.Family), unix.NFNETLINK_V0, 0, 0}, body...)
	_, err = socket.SendMessages([]netlink.Message{
		message(unix.NFNL_MSG_BATCH_BEGIN, 0, batch...),
		message(unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_NEWTABLE, netlink.Acknowledge|netlink.Create|netlink.Excl, body...),
		message(unix.NFNL_MSG_BATCH_END, 0, batch...),
	})
	if err == nil {
		_, err = socket.Receive()
	}
	return err
}

// Places in the headers, and TCP's flags.
const (
	ipv4TTL, ipv4Destination = 8, 16
	ipv6TTL, ipv6Destination = 7, 24
	tcpPort, tcpLength       = 2, 12
	tcpFlags                 = 13

	flagSYN, flagACK = 0x02, 0x10
)

func dropSYN(address netip.AddrPort) (rule []expr.Any) {
	family, ttl, destination := byte(unix.NFPROTO_IPV4), uint32(ipv4TTL), uint32(ipv4Destination)
	if address.Addr().Is6() {
		family, ttl, destination = unix.NFPROTO_IPV6, ipv6TTL, ipv6Destination
	}
	meta := func(key expr.MetaKey, value byte) {
		rule = append(rule, &expr.Meta{Key: key, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{value}})
	}
	header := func(base expr.PayloadBase, offset uint32, op expr.CmpOp, value ...byte) {
		rule = append(rule,
			&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(value))},
			&expr.Cmp{Op: op, Register: 1, Data: value})
	}
	meta(expr.MetaKeyNFPROTO, family)
	meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP)
	header(expr.PayloadBaseTransportHeader, tcpPort, expr.CmpOpEq, binary.BigEndian.AppendUint16(nil, address.Port())...)
	if !address.Addr().IsUnspecified() {
		header(expr.PayloadBaseNetworkHeader, destination, expr.CmpOpEq, address.Addr().AsSlice()...)
	}
	header(expr.PayloadBaseNetworkHeader, ttl, expr.CmpOpNeq, passTTL)
	return append(rule,
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: tcpFlags, Len: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{flagSYN | flagACK}, Xor: []byte{0}},
		&expr.Cmp{Register: 1, Data: []byte{flagSYN}},
		&expr.Verdict{Kind: expr.VerdictDrop})
}
