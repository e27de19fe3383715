// Package proc finds processes, pins their identity, signals them and waits for them.
package proc

import (
	"errors"
	"time"
)

var (
	// ErrGone means that the process has exited.
	ErrGone = errors.New("the process has exited")
	// ErrChanged means that a PID may no longer be the process that was read.
	ErrChanged = errors.New("the process changed while it was being read")
)

// Backend is an operating system's view of its processes. Native uses /proc and pidfds, and Portable uses gopsutil.
// What cannot be read comes back empty.
type Backend interface {
	PIDs() ([]int, error)
	Stat(pid int) (Stat, error)
	Args(pid int) []string
	Exe(pid int) string
	Env(pid int) []string
	// Children returns a function that lists children as they are at this call or later.
	Children() func(pid int) []int
	Pin(pid int) (Handle, error)

	// Sockets lists sockets in the network namespace of a process, or in softstop's own for PID 0.
	Sockets(pid int, which SocketSet) ([]Socket, error)
	// ListsUnixSockets is false where Sockets and SocketsOf know only of TCP and UDP.
	ListsUnixSockets() bool
	// SocketsOf lists the sockets that a process has open.
	SocketsOf(pid int) ([]SocketID, error)
	// Holders finds the processes that have each of these sockets open: all of them, or at least one.
	Holders(sockets []SocketID, all bool) map[SocketID][]int
}

// Stat is what one cheap read tells of a process.
type Stat struct {
	Comm      string
	PPID      int
	Started   time.Time
	Kernel    bool
	Suspended bool
	// Zombie is false for a process whose first thread has exited while others run.
	Zombie   bool
	Terminal bool
}

// Handle stands for one process, whatever becomes of its PID.
type Handle interface {
	// Signal returns ErrGone for a process that has been reaped. Signal 0 only checks for permission.
	Signal(Signal) error
	// Exited is true of a zombie too.
	Exited() bool
	// OnExit arranges one call of notify, which must not block, unless the handle is closed first.
	OnExit(notify func()) error
	// Exit says how a process that has exited ended. known is false if that cannot be read.
	Exit() (exit Exit, known bool)
	Close()
}
