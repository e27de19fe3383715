package proc

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// stamped is a PID with its start time.
type stamped struct {
	sys     Backend
	pid     int
	started time.Time
	// over latches, so that a PID once seen gone is never looked at again.
	over atomic.Bool
}

// stamp pins a process without a descriptor.
func stamp(sys Backend, pid int) (Handle, error) {
	stat, err := sys.Stat(pid)
	if err != nil || pid <= 0 {
		return nil, ErrGone
	}
	return &stamped{sys: sys, pid: pid, started: stat.Started}, nil
}

func (s *stamped) Exited() bool {
	if !s.over.Load() && s.hasGone() {
		s.over.Store(true)
	}
	return s.over.Load()
}

func (s *stamped) hasGone() bool {
	stat, err := s.sys.Stat(s.pid)
	if err != nil {
		// A read can fail for want of descriptors, which is no proof of an exit.
		return errors.Is(syscall.Kill(s.pid, 0), syscall.ESRCH)
	}
	return stat.Zombie || !stat.Started.Equal(s.started)
}

func (s *stamped) Signal(sig Signal) error {
	// Where there are pidfds, this holds one from before the check until after the signal.
	process, _ := os.FindProcess(s.pid)
	defer process.Release() //nolint:errcheck // it cannot fail on unix
	started, err := startTime(s.pid)
	reused := err == nil && !started.Equal(s.started)
	if s.over.Load() || reused {
		return ErrGone
	}
	if err == nil {
		err = process.Signal(syscall.Signal(sig))
	}
	if err != nil && s.Exited() {
		return ErrGone
	}
	return err
}

func (s *stamped) OnExit(notify func()) error {
	go func() {
		for !s.Exited() {
			time.Sleep(20 * time.Millisecond)
		}
		notify()
	}()
	return nil
}

func (*stamped) Exit() (Exit, bool) { return Exit{}, false }

func (s *stamped) Close() { s.over.Store(true) }
