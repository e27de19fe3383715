package remote

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"

	"softstop.example/softstop/proc/fault"
)

// terminal is lent to one ssh at a time, as a shell does with its jobs. Hosts that asked together would share out the
// operator's answers by chance, and one would turn the echo back on under another's passphrase.
type terminal struct {
	turn        chan struct{}
	interrupted atomic.Bool
}

func newTerminal() *terminal { return &terminal{turn: make(chan struct{}, 1)} }

var errInterrupted = errors.New("interrupted")

func errQuestion() error {
	return fault.New("ssh has a question, and cannot have the terminal now").
		Try("add the key to ssh-agent and accept the host's key, or start softstop again in the foreground")
}

// interrupt notes a Ctrl-C at one prompt, which stands for those that wait too.
func (t *terminal) interrupt() error {
	t.interrupted.Store(true)
	return errInterrupted
}

// lend puts a process group in the foreground.
func (t *terminal) lend(ctx context.Context, group int) (takeBack func(), err error) {
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	release := func() {
		tty.Close()
		<-t.turn
	}
	if t.interrupted.Load() {
		release()
		return nil, errInterrupted
	}
	var state *term.State
	if err == nil {
		state, err = term.GetState(tty.Fd())
	}
	own := syscall.Getpgrp()
	front, _ := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	if err != nil || front != own || foreground(tty, group) != nil {
		release()
		return nil, errQuestion()
	}
	return func() {
		// An ssh that waited its turn puts back the modes that it saw during another's prompt.
		if foreground(tty, own) == nil {
			_ = term.Restore(tty.Fd(), state)
		}
		release()
	}, nil
}

// foreground has a child make the call. From the background it would stop this process with TTOU, which Go can
// ignore only for good, and for every later ssh too.
func foreground(tty *os.File, group int) error {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Pgid: group, Ctty: int(tty.Fd())}
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = cmd.Wait()
	return nil
}
