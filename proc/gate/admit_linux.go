package gate

import "softstop.example/softstop/proc"

// Admit lets through a gate that Outlasts those of some connecting sockets that belong to these processes. Each gets in
// with its next try.
func Admit(processes []*proc.Process, connecting []proc.SocketID) {
	sockets := socketsOf(processes)
	for _, id := range connecting {
		_ = sockets(id).borrow(func(fd int) error {
			mark(fd)
			return nil
		})
	}
}
