// Package proctest runs tests on real processes, in a process table that holds nothing else. Where the system has no
// namespaces, a test that starts a process is skipped unless it has called Anywhere.
package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for a condition before it fails.
const Patience = 30 * time.Second

func underCI() bool { return os.Getenv("CI") == "true" }

// Missing skips a test that needs what this machine lacks. Under CI it fails the test.
func Missing(t testing.TB, what string) {
	t.Helper()
	if underCI() {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test, and lets it go on, if a value is not the one wanted.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

// Need returns the path of a program, given by name or by path, or calls Missing.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, program)
	return ""
}

// Nobody returns the credentials of an unprivileged user to start processes as, which takes a real root.
func Nobody(t testing.TB) *syscall.Credential {
	t.Helper()
	const nobody = 65534
	if os.Geteuid() != 0 || os.Chown(t.TempDir(), nobody, nobody) != nil {
		Missing(t, "root, to act as a second user")
	}
	return &syscall.Credential{Uid: nobody, Gid: nobody}
}

// JDK returns the bin folder of a major version of Java, looking in $SOFTSTOP_TEST_JDKS (a list of JDK homes),
// where .ci/run installs them, and where Debian does.
func JDK(t testing.TB, major int) string {
	t.Helper()
	homes := filepath.SplitList(os.Getenv("SOFTSTOP_TEST_JDKS"))
	for _, pattern := range []string{"/opt/softstop-ci/jdk*/lib/jvm", "/opt/softstop-ci/jdk*", "/usr/lib/jvm/*"} {
		found, _ := filepath.Glob(pattern)
		homes = append(homes, found...)
	}
	version := regexp.MustCompile(fmt.Sprintf(`JAVA_VERSION="(1\.)?%d\b`, major))
	for _, home := range homes {
		// conda-forge's older builds have no release file, but its record of the package names the version.
		release, _ := os.ReadFile(filepath.Join(home, "release"))
		record, _ := filepath.Glob(fmt.Sprintf("%s/conda-meta/openjdk-%d.*", home, major))
		if _, err := os.Stat(filepath.Join(home, "bin", "javac")); err == nil && (version.Match(release) || record != nil) {
			return filepath.Join(home, "bin")
		}
	}
	Missing(t, fmt.Sprintf("JDK %d", major))
	return ""
}

// Dir returns a folder with a short path that every user may enter and write, removed when the test ends.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "t")
	if err == nil {
		err = os.Chmod(dir, 0o777|os.ModeSticky)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Process is a child of the test.
type Process struct {
	PID  int
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start starts cmd in a session of its own and reaps it when it exits. Output that cmd does not direct is kept,
// and shown if the test fails. Its process group is killed when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	mayStart(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{PID: cmd.Process.Pid, cmd: cmd, log: log.Name(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-p.PID, syscall.SIGKILL)
		<-p.done
		if out := p.Output(); t.Failed() && out != "" {
			t.Logf("output of %s:\n%s", cmd, out[max(0, len(out)-8000):])
		}
	})
	// Start returns while the kernel is still setting up the new command line.
	Eventually(t, "it has a command line", func() bool {
		line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
		return err != nil || len(line) > 0
	})
	return p
}

// Output is what the process has written so far.
func (p *Process) Output() string { return ReadFile(p.log) }

// Await waits until the output holds text.
func (p *Process) Await(t testing.TB, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s prints %q", p.cmd, text), func() bool { return strings.Contains(p.Output(), text) })
}

// Signal sends sig to the process.
func (p *Process) Signal(t testing.TB, sig syscall.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		t.Fatal(err)
	}
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the exit and returns its status.
func (p *Process) Wait(t testing.TB) syscall.WaitStatus {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(2 * Patience):
		t.Fatalf("%s did not exit", p.cmd)
	}
	status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status
}
