package supervisortest

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc/proctest"
)

// bootedVariable is set for tests that run beside their systemd. It names the folder of the base units.
const bootedVariable = "SOFTSTOP_TEST_SYSTEMD"

// notBooted is why the tests have no systemd.
var notBooted error

// Main is the TestMain of a package whose tests need systemd. They run isolated as under proctest.Main, but PID 1 is a
// real systemd with a journal and D-Bus, and only /tmp, /run and /var/log can be written. Where that cannot be had,
// the tests that ask for systemd are skipped.
func Main(m *testing.M) {
	if os.Getenv(bootedVariable) != "" {
		runBooted(m)
	}
	notBooted = proctest.Isolate()
	if notBooted == nil {
		var code int
		code, notBooted = boot()
		if notBooted == nil {
			os.Exit(code)
		}
	}
	proctest.Main(m)
}

func runBooted(m *testing.M) {
	const codePipe = 3
	syscall.CloseOnExec(codePipe)
	// The shell's & has left these ignored. Once caught here, they have their defaults in what the tests start.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	os.Setenv("XDG_STATE_HOME", "/tmp/state")
	os.Setenv("GOPROXY", "off")
	code := m.Run()
	fmt.Fprintln(os.NewFile(codePipe, "exit code"), code)
	os.Exit(code)
}

// Manager is systemd's system manager, or a user's.
type Manager struct {
	t testing.TB
	// user is nil for the system manager.
	user *syscall.Credential
}

// Systemd returns the system manager once it has booted. The package's TestMain must be Main.
func Systemd(t testing.TB) Manager {
	t.Helper()
	// Without this, the commands below would reach the machine's own systemd.
	if os.Getenv(bootedVariable) == "" {
		proctest.Missing(t, fmt.Sprintf("a systemd of its own, booted by supervisortest.Main: %v", notBooted))
	}
	m := Manager{t: t}
	proctest.Eventually(t, "systemd has booted", func() bool {
		return m.Command("systemctl", "is-active", "tests.target").Run() == nil
	})
	return m
}

// Of starts a user's manager and returns it.
func (m Manager) Of(user *syscall.Credential) Manager {
	m.t.Helper()
	m.Ctl("start", fmt.Sprintf("user@%d.service", user.Uid))
	return Manager{t: m.t, user: user}
}

// Command prepares a call of systemctl, systemd-run or journalctl that reaches this manager.
func (m Manager) Command(tool string, args ...string) *exec.Cmd {
	if m.user == nil {
		return exec.Command(tool, args...)
	}
	cmd := exec.Command(tool, append([]string{"--user"}, args...)...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: m.user}
	cmd.Env = append(os.Environ(), fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", m.user.Uid))
	return cmd
}

// Ctl runs systemctl, requires success, and returns its output.
func (m Manager) Ctl(args ...string) string {
	m.t.Helper()
	return output(m.t, m.Command("systemctl", args...))
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s%s", cmd, err, out, &complaints)
	}
	return strings.TrimSpace(string(out))
}

var lastName atomic.Int64

// Name returns a name for a unit or a container that no other test has, such as "web7".
func Name() string { return fmt.Sprint("web", lastName.Add(1)) }

// Unit is a unit of a Manager.
type Unit struct {
	Manager
	Name string
}

// unitFiles is held while a file is written. systemd notices a new one by the time of its folder, which the kernel
// sets too coarsely. A daemon-reload would make it forget the extended timeouts of other tests.
var unitFiles sync.Mutex

// Add writes a unit's file. When the test ends the unit is killed, and its journal shown if the test has failed.
func (m Manager) Add(name, text string) Unit {
	m.t.Helper()
	dir := "/run/systemd/system"
	if m.user != nil {
		dir = "/run/systemd/user"
	}
	unitFiles.Lock()
	defer unitFiles.Unlock()
	proctest.Must(m.t, os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o644))
	proctest.Must(m.t, os.Chtimes(dir, time.Time{}, time.Now()))
	m.t.Cleanup(func() {
		if m.t.Failed() {
			journal, _ := exec.Command("journalctl", "--output=short-precise", "--lines=60", "--unit", name).Output()
			m.t.Logf("journal of %s:\n%s", name, journal)
		}
		_ = m.Command("systemctl", "stop", "--no-block", name).Run()
		_ = m.Command("systemctl", "kill", "--signal=KILL", name).Run()
	})
	return Unit{m, name}
}

// Service starts a new service with these lines in its [Service] section.
func (m Manager) Service(lines ...string) Unit {
	m.t.Helper()
	u := m.Add(Name()+".service", "[Service]\n"+strings.Join(lines, "\n"))
	m.Ctl("start", u.Name)
	return u
}

// Show returns one of the unit's properties.
func (u Unit) Show(property string) string {
	u.t.Helper()
	return u.Ctl("show", "--value", "--property", property, u.Name)
}

// MainPID is 0 for a service that does not run.
func (u Unit) MainPID() int {
	u.t.Helper()
	pid, _ := strconv.Atoi(u.Show("MainPID"))
	return pid
}

// Login prepares a shell line that runs as root in a login session of its own, with logind started for it.
// $XDG_SESSION_ID names the session there, and loginctl terminate-session ends it with all that it holds.
func (m Manager) Login(line string) *exec.Cmd {
	m.t.Helper()
	m.Ctl("start", "systemd-logind.service")
	return exec.Command(proctest.Need(m.t, "runuser"), "--login", "--shell=/bin/sh", "--command", line, "root")
}
