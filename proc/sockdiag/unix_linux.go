package sockdiag

import "golang.org/x/sys/unix"

// From linux/unix_diag.h.
const (
	unixRequestSize = 24
	unixMessageSize = 16
	unixShowPeer    = 4
	unixAttrPeer    = 2
)

// UnixPeers maps the inode of each connected unix socket to that of its other end.
func (c *Conn) UnixPeers() (map[uint64]uint64, error) {
	request := make([]byte, unix.SizeofNlMsghdr+unixRequestSize)
	body := request[unix.SizeofNlMsghdr:]
	body[0] = unix.AF_UNIX
	native.PutUint32(body[4:], uint32(Any(Established)))
	native.PutUint32(body[12:], unixShowPeer)
	peers := map[uint64]uint64{}
	err := c.dump(withHeader(request), func(d []byte) {
		// The peer is the first attribute, since no earlier one is asked for.
		const peerAt = unixMessageSize + unix.SizeofNlAttr
		if len(d) >= peerAt+4 && native.Uint16(d[unixMessageSize+2:]) == unixAttrPeer {
			peers[uint64(native.Uint32(d[4:]))] = uint64(native.Uint32(d[peerAt:]))
		}
	})
	return peers, err
}
