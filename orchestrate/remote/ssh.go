package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"softstop.example/softstop/proc/fault"
)

const (
	// connectPatience does not count the time at a prompt.
	connectPatience = 30 * time.Second
	exitPatience    = time.Second
	// shellName starts the complaints of the shell that runs ssh, which tells them from those of the host's shell.
	shellName = "softstop --ssh"
)

// ssh makes links with the operator's own client.
type ssh struct {
	command, remote string
	terminal        *terminal
}

func newSSH(command, remote string) *ssh {
	// A pty, which the operator's config may ask for, would echo and rewrite the stream.
	return &ssh{cmp.Or(strings.TrimSpace(command), "ssh -T"), cmp.Or(strings.TrimSpace(remote), "softstop"), newTerminal()}
}

// client is a running ssh. It has a process group of its own, so that the operator's Ctrl-C does not end it before
// it has carried the abort. Ignoring INT would not do: a client of a ControlMaster catches it regardless.
type client struct {
	pid    int
	stdin  io.WriteCloser
	stdout io.ReadCloser
	// stopped says that it wants the terminal.
	stopped chan struct{}
	exited  chan struct{}
	status  syscall.WaitStatus
	stderr  tail
}

func (s *ssh) start(host string, options []string) (*client, error) {
	args := slices.Concat([]string{"-c", s.command + ` "$@"`, shellName}, options, []string{host, s.remote + " serve"})
	cmd := exec.Command("/bin/sh", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	stderr, err3 := cmd.StderrPipe()
	if err := cmp.Or(err1, err2, err3, cmd.Start()); err != nil {
		return nil, fault.New("cannot run ssh: %v", err)
	}
	c := &client{pid: cmd.Process.Pid, stdin: stdin, stdout: stdout, stopped: make(chan struct{}, 1), exited: make(chan struct{})}
	quiet := make(chan struct{})
	go func() {
		_, _ = io.Copy(&c.stderr, stderr)
		stderr.Close()
		close(quiet)
	}()
	go func() {
		defer close(c.exited)
		c.wait()
		_ = cmd.Process.Release()
		// A ControlPersist master can keep the pipe open long after.
		within(quiet, 200*time.Millisecond)
	}()
	return c, nil
}

func (s *ssh) dial(ctx context.Context, host string, mayAsk bool) (*conn, error) {
	link, err := s.connect(ctx, host, mayAsk)
	// The option is not given from the start, because OpenSSH before 7.6 refuses it, and --ssh may be no ssh at all.
	if errors.Is(err, errRemoteCommand) {
		return s.connect(ctx, host, mayAsk, "-o", "RemoteCommand=none")
	}
	return link, err
}

var errRemoteCommand = errors.New("its RemoteCommand in the configuration of ssh cannot be overridden")

func (s *ssh) connect(ctx context.Context, host string, mayAsk bool, options ...string) (*conn, error) {
	c, err := s.start(host, options)
	if err != nil {
		return nil, err
	}
	frames := newReader(c.stdout)
	err = s.await(ctx, c, frames, mayAsk)
	if errors.Is(err, io.EOF) {
		err = s.explain(c, host)
	}
	if err != nil {
		c.signal(syscall.SIGTERM)
		c.close()
		return nil, err
	}
	ended := func() error { return errors.New(cmp.Or(c.lastWords(), "ssh has ended")) }
	return &conn{frames: frames, out: c.stdin, ended: ended, close: c.close}, nil
}

// await waits for the greeting, and gives ssh the terminal if it stops for want of it.
func (s *ssh) await(ctx context.Context, c *client, frames *reader, mayAsk bool) error {
	greeted := make(chan error, 1)
	go func() { greeted <- frames.greeted() }()
	limit, lent := time.After(connectPatience), false
	for {
		select {
		case err := <-greeted:
			endedAtPrompt := lent && errors.Is(err, io.EOF)
			if endedAtPrompt && c.interrupted() {
				return s.terminal.interrupt()
			}
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-limit:
			return fault.New("softstop did not answer there within %s", connectPatience).
				Try("check that ssh reaches it without waiting for anything")
		case <-c.stopped:
		}
		if !mayAsk {
			return errQuestion()
		}
		if !lent {
			takeBack, err := s.terminal.lend(ctx, c.pid)
			if err != nil {
				return err
			}
			defer takeBack()
			limit, lent = nil, true
		}
		c.signal(syscall.SIGCONT)
	}
}

// explain says why ssh ended before the greeting.
func (s *ssh) explain(c *client, host string) error {
	words, code := c.lastWords(), -1
	if within(c.exited, 0) {
		code = c.status.ExitStatus()
	}
	switch {
	case strings.HasPrefix(words, shellName):
		return fault.New("cannot run %q: %s", s.command, words).Try("install OpenSSH's client, or name one with --ssh")
	case code == 255 && words == "Cannot execute command-line and remote command.":
		return errRemoteCommand
	case code == 255:
		return fault.New("cannot be reached: %s", cmp.Or(words, "ssh failed")).Try("check that this works: %s %s true", s.command, host)
	case code == 126, code == 127:
		return fault.New("has no softstop to run: %s", cmp.Or(words, s.remote+" was not found")).
			Try("install it there, or give its path with --remote; ssh commands get a shorter PATH than a login")
	}
	return fault.New("%q ended without answering: %s", s.remote+" serve", cmp.Or(words, "it gave no reason")).
		Try("check that --remote runs the same release of softstop there, and asks for no password")
}

// wait returns at the exit. cmd.Wait would not tell of a stop.
func (c *client) wait() {
	for {
		_, err := syscall.Wait4(c.pid, &c.status, syscall.WUNTRACED, nil)
		if err == nil && c.status.Stopped() {
			offer(c.stopped, struct{}{})
		} else if !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func (c *client) interrupted() bool {
	if !within(c.exited, exitPatience) {
		return false
	}
	return c.status.Signal() == syscall.SIGINT || c.status.ExitStatus() == 128+int(syscall.SIGINT)
}

// lastWords is the last line of standard error, since a banner comes before what went wrong.
func (c *client) lastWords() (last string) {
	within(c.exited, exitPatience)
	for line := range strings.Lines(c.stderr.String()) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "hint: ") {
			last = line
		}
	}
	return clip(last)
}

func (c *client) signal(sig syscall.Signal) {
	if !within(c.exited, 0) {
		_ = syscall.Kill(-c.pid, sig)
		// One that is stopped at a prompt would not act on it.
		_ = syscall.Kill(-c.pid, syscall.SIGCONT)
	}
}

// close lets ssh carry the end of input to the host, and ends it if it cannot.
func (c *client) close() {
	c.stdin.Close()
	if !within(c.exited, exitPatience) {
		c.signal(syscall.SIGTERM)
	}
	c.stdout.Close()
}

// within reports whether done is closed, waiting up to limit for that.
func within(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
	case <-time.After(limit):
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text string
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text += string(data)
	t.text = t.text[max(0, len(t.text)-4096):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text
}
