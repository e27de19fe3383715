package hosts

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// site is some machines, and the folder from which an operator works on them.
type site struct {
	t        testing.TB
	dir      string
	machines []*machine
	// names is the value for --host.
	names string
}

type machine struct {
	t         testing.TB
	name, dir string
	port      int
	// shop is the address of its service.
	shop string
}

func write(t testing.TB, path, format string, args ...any) {
	t.Helper()
	proctest.Must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o700))
}

// newSite boots machines called web1, web2 and so on. Each has a banner and a noisy shell.
func newSite(t testing.TB, count int) *site {
	t.Helper()
	s := &site{t: t, dir: proctest.Dir(t)}
	ssh, sshd := proctest.Need(t, "ssh"), proctest.Need(t, "sshd")
	proctest.Must(t, exec.Command(proctest.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", s.dir+"/key").Run())
	self, err := os.Executable()
	proctest.Must(t, err)
	proctest.Must(t, os.Mkdir(s.dir+"/bin", 0o700))
	proctest.Must(t, os.Symlink(self, s.dir+"/bin/shop"))
	// The ssh on softstop's PATH reads nothing of the user who runs the tests.
	write(t, s.dir+"/bin/ssh", "#!/bin/sh\nexec %s -F %s/ssh_config \"$@\"\n", ssh, s.dir)
	write(t, s.dir+"/known_hosts", "* %s", proctest.ReadFile(s.dir+"/key.pub"))
	write(t, s.dir+"/ssh_config", `Host *
HostName 127.0.0.1
User operator
IdentityAgent none
IdentityFile %[1]s/key
UserKnownHostsFile %[1]s/known_hosts
GlobalKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
`, s.dir)
	var names []string
	for i := range count {
		m := &machine{t: t, name: fmt.Sprint("web", i+1), dir: t.TempDir(), port: proctest.Port(t), shop: fmt.Sprint("127.0.0.1:", proctest.Port(t))}
		s.machines, names = append(s.machines, m), append(names, m.name)
		s.configure("Host %s\nPort %d", m.name, m.port)
		m.write("name", m.name)
		m.write("address", m.shop)
		m.write("banner", "Authorised use only\n")
		m.write("shell", "#!/bin/sh\nprintf 'You have mail.\\n{\"id\":1}\\n\\033[1mno newline'\necho 'stty: no terminal' >&2\nexec /bin/sh \"$@\"\n")
		m.write("passwd", fmt.Sprintf("operator:*:%d:%[1]d::%s:%[2]s/shell\n", operator, home))
		write(t, m.dir+"/sshd_config", `ListenAddress 127.0.0.1:%d
HostKey %[2]s/key
AuthorizedKeysFile %[2]s/key.pub
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
PidFile none
Banner %[3]s/banner
SetEnv PATH=%[4]s:%[2]s/bin:/usr/bin:/bin TZ=Pacific/Auckland
`, m.port, s.dir, home, filepath.Dir(e2e.Binary(t)))
		init := &exec.Cmd{Path: self, Args: []string{"init", m.dir, sshd}}
		init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
		proctest.Start(t, init).Await(t, "Server listening")
	}
	s.names = strings.Join(names, ",")
	s.file("")
	return s
}

// configure puts settings at the top of ssh's config, where they win.
func (s *site) configure(format string, args ...any) {
	write(s.t, s.dir+"/ssh_config", "%s\n%s", fmt.Sprintf(format, args...), proctest.ReadFile(s.dir+"/ssh_config"))
}

// file writes softstop.yaml, with more keys for the service shop and perhaps more services.
func (s *site) file(more string) {
	write(s.t, s.dir+"/softstop.yaml", `services:
  shop:
    process: shop
    start: shop
    dir: %s
    ready: {exec: test -e ready}
    drain: {timeout: 50s}
%s
`, home, more)
}

// open starts shop on every machine.
func (s *site) open() *site {
	s.t.Helper()
	s.run(0, "start", "--host", s.names, "shop")
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := e2e.Command(s.t, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "PATH="+s.dir+"/bin:"+os.Getenv("PATH"), "XDG_STATE_HOME="+s.dir, "SSH_ASKPASS_REQUIRE=never")
	return cmd
}

func (s *site) start(args ...string) *e2e.Call {
	s.t.Helper()
	return e2e.Start(s.t, s.command(args...))
}

func (s *site) run(exit int, args ...string) *e2e.Call {
	s.t.Helper()
	return s.start(args...).Exits(exit)
}

// ssh prepares a shell command for a machine.
func (s *site) ssh(host, command string) *exec.Cmd {
	return exec.Command(s.dir+"/bin/ssh", "-T", host, command)
}

// journals requires what shop has done on each machine.
func (s *site) journals(want ...string) {
	s.t.Helper()
	for i, m := range s.machines {
		if got := m.journal(); got != want[i] {
			s.t.Errorf("the journal of %s is %q, want %q", m.name, got, want[i])
		}
	}
}

// history waits for a machine's own history to hold each text.
func (s *site) history(m *machine, texts ...string) {
	s.t.Helper()
	proctest.Eventually(s.t, fmt.Sprintf("the history of %s has %q", m.name, texts), func() bool {
		out, _ := s.ssh(m.name, "softstop history").Output()
		for _, text := range texts {
			if !strings.Contains(string(out), text) {
				return false
			}
		}
		return true
	})
}

func (m *machine) write(name, text string) { write(m.t, filepath.Join(m.dir, name), "%s", text) }
func (m *machine) journal() string         { return strings.TrimSpace(proctest.ReadFile(m.dir + "/journal")) }
func (m *machine) hold()                   { m.write("hold", "yes") }
func (m *machine) release()                { m.write("hold", "") }

func (m *machine) await(journal string) {
	m.t.Helper()
	proctest.Eventually(m.t, fmt.Sprintf("the journal of %s is %q", m.name, journal), func() bool { return m.journal() == journal })
}

// cable carries the first TCP connection to a machine, and can be cut or can lose all that it carries.
type cable struct {
	cut     chan struct{}
	stalled atomic.Bool
}

// wire gives a machine a second name, which goes through a cable.
func (s *site) wire(m *machine, name string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proctest.Must(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	s.configure("Host %s\nPort %d", name, listener.Addr().(*net.TCPAddr).Port)
	c := &cable{cut: make(chan struct{})}
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", m.port))
		if err != nil {
			return
		}
		defer far.Close()
		go func() { _, _ = io.Copy(lossy{near, c}, far) }()
		go func() { _, _ = io.Copy(lossy{far, c}, near) }()
		select {
		case <-c.cut:
		case <-s.t.Context().Done():
		}
	}()
	return c
}

type lossy struct {
	io.Writer
	*cable
}

func (l lossy) Write(data []byte) (int, error) {
	if l.stalled.Load() {
		return len(data), nil
	}
	return l.Writer.Write(data)
}

// results requires a call's results, in order.
func results(t testing.TB, c *e2e.Call, want string) {
	t.Helper()
	var got []string
	for _, r := range e2e.All[event.Result](c, "") {
		got = append(got, fmt.Sprintf("%s@%s %s", r.Target, r.Host, r.Is.Outcome))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}
