package proc

import (
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/procfs"
)

// Signal is a signal that reads and prints as people type it.
type Signal syscall.Signal

// The signals that softstop itself reasons about.
const (
	HUP  = Signal(syscall.SIGHUP)
	INT  = Signal(syscall.SIGINT)
	QUIT = Signal(syscall.SIGQUIT)
	KILL = Signal(syscall.SIGKILL)
	USR2 = Signal(syscall.SIGUSR2)
	PIPE = Signal(syscall.SIGPIPE)
	TERM = Signal(syscall.SIGTERM)
	CONT = Signal(syscall.SIGCONT)
	STOP = Signal(syscall.SIGSTOP)
)

// ParseSignal reads "USR2", "sigusr2" or "12".
func ParseSignal(text string) (Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "-")
	if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && n >= 1 && n <= lastSignal {
		return Signal(n), nil
	}
	if sig := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")); sig != 0 {
		return Signal(sig), nil
	}
	return 0, fault.New("unknown signal %q", text).Try("use a name or a number, such as TERM, sigusr2 or 12")
}

func (s Signal) String() string {
	if name := unix.SignalName(syscall.Signal(s)); name != "" {
		return strings.TrimPrefix(name, "SIG")
	}
	return strconv.Itoa(int(s))
}

// In reports whether the signal is in one of the kernel's masks.
func (s Signal) In(mask procfs.Signals) bool { return mask.Has(syscall.Signal(s)) }

// MarshalText writes the name.
func (s Signal) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Exit is how a process ended.
type Exit struct {
	// Code is as a shell gives it, which for a process that a signal ended is 128 plus the signal.
	Code int
	// Signal is 0 if the process ended itself.
	Signal Signal
}

// AsksToStop reports whether the signal is one by which a process is usually asked to stop.
func (s Signal) AsksToStop() bool { return s == TERM || s == INT || s == HUP }

// Fault reports whether the signal is one that a process brings on itself, by a bug.
func (s Signal) Fault() bool {
	switch syscall.Signal(s) {
	case syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE:
		return true
	}
	return false
}
