package gate

import (
	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc"
)

// Retirer ends a server's connections without cutting a request. An answer is delayed for a moment, and the server is
// shown the end of its input. It then closes the connection itself, and its client gets the answer and the close
// together, too late to send another request.
type Retirer struct{ sockets func(proc.SocketID) remote }

// NewRetirer reaches the connections that these processes have now.
func NewRetirer(members []*proc.Process) Retirer { return Retirer{socketsOf(members)} }

// Delay keeps back the last part of each answer on a connection, which the kernel does for 200 ms at most.
func (r Retirer) Delay(id proc.SocketID, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return r.sockets(id).borrow(func(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, corkOption, value) })
}

// EndInput has the server read the end of a connection. What has come in before, or comes before it reads, it still gets.
func (r Retirer) EndInput(id proc.SocketID) error {
	return r.sockets(id).borrow(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_RD) })
}

// Unsent counts the bytes that the server has written to a connection and that have yet to leave.
func (r Retirer) Unsent(id proc.SocketID) (bytes int) {
	_ = r.sockets(id).borrow(func(fd int) (err error) {
		bytes, err = unix.IoctlGetInt(fd, unsentRequest)
		return err
	})
	return bytes
}
