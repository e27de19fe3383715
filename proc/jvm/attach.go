package jvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

const (
	// connectLimit ends the wait for a JVM to start or to open its socket, whatever time the caller allows.
	connectLimit = 10 * time.Second
	// grace is how long a call that is out of time may take to clear up.
	grace = 100 * time.Millisecond
	// loadGrace is how long a load that has been asked for is awaited even so. Its caller then removes the agent's
	// files, and a JVM that finds them gone prints errors into the app's output.
	loadGrace = time.Second
	// maxArgument is HotSpot's limit. It drops a longer request without a word.
	maxArgument = 1024
	maxReply    = 16 << 20
)

var (
	errExited     = errors.New("the JVM has exited")
	errNotHotSpot = errors.New("it is not a HotSpot JVM")
	errNoAnswer   = errors.New("the JVM did not answer in time")
	errStarting   = errors.New("the JVM is still starting")
)

// ErrHungUp is what a JVM that dies in the middle of a call leaves.
var ErrHungUp = errors.New("the JVM closed its attach socket without an answer")

// VM is a JVM that can be asked to attach. Its methods may be called at once, and their errors read well after
// "cannot attach: ".
type VM struct {
	View inside.View

	quit    func() error
	born    int64
	started atomic.Bool
	// tmp is the JVM's /tmp once it has been asked to put a socket there.
	tmp atomic.Pointer[os.File]
}

// Open prepares to attach and sends nothing. quit sends SIGQUIT to the process, through a handle that cannot reach
// a later owner of its PID.
func Open(pid int, quit func() error) (*VM, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("attach works only on Linux")
	}
	stat, err := procfs.ReadStat(pid)
	if err != nil || stat.State == 'Z' {
		return nil, errExited
	}
	loaded, err := readImage(pid)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, errors.New("no permission to look into the JVM; run softstop as root")
	case err != nil:
		return nil, errExited
	case loaded.openJ9, loaded.libjvm == "" && !loaded.launcher:
		return nil, errNotHotSpot
	}
	view, err := inside.Of(pid)
	if err != nil {
		return nil, errExited
	}
	return &VM{View: view, quit: quit, born: stat.Start}, nil
}

// call runs one attach command and returns its output, cut at maxReply.
func (vm *VM) call(ctx context.Context, command string, args ...string) (string, error) {
	var fields [3]string
	copy(fields[:], args)
	request := "1\x00" + command + "\x00" + strings.Join(fields[:], "\x00") + "\x00"
	var linger time.Duration
	if command == "load" {
		linger = loadGrace
	}

	type result struct {
		text string
		err  error
	}
	done := make(chan result, 1)
	// The files of a process that is stuck in the kernel can block their reader too.
	go func() {
		text, err := vm.exchange(ctx, request, linger)
		done <- result{text, err}
	}()
	select {
	case r := <-done:
		return r.text, r.err
	case <-ctx.Done():
	}
	select {
	case r := <-done:
		return r.text, r.err
	case <-time.After(linger + 2*grace):
		return "", late(ctx, errNoAnswer)
	}
}

// lateError reads as what was being waited for, and matches the context's error too.
type lateError struct{ reason, cause error }

func (e lateError) Error() string   { return e.reason.Error() }
func (e lateError) Unwrap() []error { return []error{e.reason, e.cause} }

func late(ctx context.Context, reason error) error { return lateError{reason, ctx.Err()} }

func (vm *VM) exchange(ctx context.Context, request string, linger time.Duration) (string, error) {
	conn, err := vm.connect(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if ctx.Err() != nil {
		return "", late(ctx, errNoAnswer)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(linger)) })()
	var reply []byte
	if _, err = io.WriteString(conn, request); err == nil {
		reply, err = io.ReadAll(io.LimitReader(conn, maxReply))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return "", late(ctx, errNoAnswer)
	case err != nil, len(reply) == 0:
		return "", ErrHungUp
	}
	return parseReply(string(reply))
}

// refusal is an answer that says no.
type refusal string

func (r refusal) Error() string { return "the JVM refused: " + brief(string(r)) }

func parseReply(reply string) (string, error) {
	first, text, _ := strings.Cut(reply, "\n")
	switch status, err := strconv.Atoi(first); {
	case err != nil:
		return "", errors.New("the JVM's answer has no status")
	case status == 0:
		return text, nil
	case strings.TrimSpace(text) == "":
		return "", refusal("status " + first)
	}
	return "", refusal(text)
}

func (vm *VM) connect(ctx context.Context) (*net.UnixConn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	// A JVM that is still starting may die of QUIT, remove its new socket as stale, or crash in loading an agent.
	err := vm.poll(ctx, errStarting, func() (bool, error) {
		if !vm.started.Load() && hasStarted(vm.View) {
			vm.started.Store(true)
		}
		return vm.started.Load(), nil
	})
	if err != nil {
		return nil, err
	}
	if conn, err := vm.dial(); conn != nil || err != nil {
		return conn, err
	}
	return vm.wake(ctx)
}

// poll tries until try is done or fails, the JVM cannot run, or time is up, which it reports as reason.
func (vm *VM) poll(ctx context.Context, reason error, try func() (done bool, err error)) error {
	for pause := 200 * time.Microsecond; ctx.Err() == nil; pause = min(pause*3/2, 20*time.Millisecond) {
		if err := vm.runs(); err != nil {
			return err
		}
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return late(ctx, reason)
}

func (vm *VM) runs() error {
	switch stat, err := procfs.ReadStat(vm.View.PID); {
	case err != nil, stat.Start != vm.born, stat.State == 'Z', stat.State == 'X':
		return errExited
	case stat.State == 'T', stat.State == 't':
		// It would act on a signal or a request whenever it is continued, long after the caller has given up.
		return errors.New("the JVM is suspended")
	}
	return nil
}

func (vm *VM) socketName() string { return ".java_pid" + strconv.Itoa(vm.View.InnerPID) }

// dial returns neither a connection nor an error where there is no socket.
func (vm *VM) dial() (*net.UnixConn, error) {
	path := "/tmp/" + vm.socketName()
	conn, peer, err := vm.View.Dial(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("the attach socket %s does not answer: %w", path, cause(err))
	case peer != vm.View.PID:
		conn.Close()
		return nil, fmt.Errorf("the attach socket %s belongs to another process", path)
	}
	return conn, nil
}

// cause drops the operation and path from the error of a system call.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
