package terminal

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"
)

// A panic in any goroutine ends the program with none of the others' deferred calls, and nothing inside the program
// can come between. So a child, the guard, waits for the first byte of the runtime's crash report. The socket between
// them holds only a few of the report's many writes, which keeps softstop alive until the terminal has been restored:
// a shell that got it back sooner would take raw mode for its own settings.
const guardName = "softstop-terminal-guard"

// leave undoes all that the console sets.
const leave = ansi.ResetStyle + ansi.SetModeAutoWrap + ansi.ResetModeBracketedPaste + ansi.ResetModeAltScreenSaveCursor + ansi.ShowCursor

// Whatever program opens a terminal must be able to be its guard.
func init() {
	if len(os.Args) == 2 && os.Args[0] == guardName {
		guard(os.Args[1])
		os.Exit(0)
	}
}

func guard(modes string) {
	const report = 3
	// The beginning of the report went to the alternate screen. To peek at it lets no more of it through.
	beginning := make([]byte, 1<<16)
	peek := func() (n int) {
		for err := error(unix.EINTR); err == unix.EINTR; { //nolint:errorlint // an errno, never wrapped
			n, _, err = unix.Recvfrom(report, beginning, unix.MSG_PEEK)
		}
		return n
	}
	if peek() <= 0 {
		return
	}
	var saved *term.State
	if json.Unmarshal([]byte(modes), &saved) == nil && saved != nil {
		_ = term.Restore(os.Stdin.Fd(), saved)
	}
	// Once the report has filled the socket, none of it can come between the lines below.
	time.Sleep(50 * time.Millisecond)
	_, _ = os.Stdout.WriteString(leave)
	_, _ = os.Stdout.Write(beginning[:max(peek(), 0)])
	_, _ = io.Copy(io.Discard, os.NewFile(report, "report"))
}

// startGuard returns nil if there can be none, and the console then does without.
func (t *Terminal) startGuard() *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	syscall.ForkLock.RLock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil
	}
	_ = unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_SNDBUF, 1)
	ours, theirs := os.NewFile(uintptr(pair[0]), "report"), os.NewFile(uintptr(pair[1]), "report")
	defer ours.Close()
	defer theirs.Close()
	modes, _ := json.Marshal(t.saved)
	cmd := &exec.Cmd{
		Path: self, Args: []string{guardName, string(modes)}, Stdin: t.in, Stdout: t.out, ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if cmd.Start() != nil {
		return nil
	}
	_ = debug.SetCrashOutput(ours, debug.CrashOptions{})
	return cmd
}

// GuardPID is that of the guard, which is a part of softstop and no process to list, or 0.
func (t *Terminal) GuardPID() int {
	if t.guard == nil {
		return 0
	}
	return t.guard.Process.Pid
}

func (t *Terminal) endGuard() {
	if t.guard != nil {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_ = t.guard.Process.Kill()
		_ = t.guard.Wait()
	}
}
