package hosts

import (
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"softstop.example/softstop/proc/proctest"
)

// screen is softstop in a terminal.
type screen struct {
	*proctest.Process
	*vt.SafeEmulator
	t           testing.TB
	master, tty *os.File
	modes       *term.State
}

func (s *site) terminal(args ...string) *screen {
	master, tty, err := pty.Open()
	if err != nil {
		proctest.Missing(s.t, "a pseudo-terminal")
	}
	c := &screen{SafeEmulator: vt.NewSafeEmulator(120, 40), t: s.t, master: master, tty: tty}
	must(s.t, pty.Setsize(tty, &pty.Winsize{Cols: 120, Rows: 40}))
	c.modes, err = term.GetState(tty.Fd())
	must(s.t, err)
	go func() { _, _ = io.Copy(c, master) }()
	go func() { _, _ = io.Copy(io.Discard, c) }()
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Log(c.text())
		}
		tty.Close()
		master.Close()
	})
	cmd := s.command(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm", "CI=")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setctty: true}
	c.Process = proctest.Start(s.t, cmd)
	return c
}

func (c *screen) text() string { return ansi.Strip(c.Render()) }

// after types keys, and waits for the screen to match each pattern.
func (c *screen) after(keys string, patterns ...string) *screen {
	c.t.Helper()
	_, err := c.master.WriteString(keys)
	must(c.t, err)
	for _, pattern := range patterns {
		shown := regexp.MustCompile(strings.ReplaceAll(pattern, " ", `\s+`))
		proctest.Eventually(c.t, "the screen shows "+pattern, func() bool { return shown.MatchString(c.text()) })
	}
	return c
}

func (c *screen) exits(want int) {
	c.t.Helper()
	got := c.Wait(c.t).ExitStatus()
	if modes, _ := term.GetState(c.tty.Fd()); got != want || !reflect.DeepEqual(modes, c.modes) {
		c.t.Errorf("exit code %d, want %d; the terminal's modes are %v, and were %v", got, want, modes, c.modes)
	}
}

func TestConsoleShowsAndSteersThreeHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3).open()
	for _, m := range s.machines {
		m.hold()
	}
	c := s.terminal("--host", s.names, "shop").after("", "web1.*reports", "web2.*reports", "web3.*reports")
	c.after(" j j ", "3 marked").after("s", "Plan: stop 3 targets", "shop@web3")
	c.after("y", "pool carts-web1", "pool carts-web2", "pool carts-web3", "hook leave-web1 running", "hook leave-web2 running", "hook leave-web3 running")
	c.after("jee", `shop@web1 drain .*1m\d`).after("jp", "shop@web2 .*paused")
	c.after("jK", "Kill shop@web3").after("y", "shop@web3 .*killed")
	s.machines[0].release()
	c.after("", "shop@web1 .*stopped")
	s.machines[1].release()
	c.after("", "shop@web2 .*paused").after("kp", "1 killed, 2 stopped").after("q").exits(4)
	s.journals(stopped, stopped, "up draining")
}

func TestSSHAsksForOneHostAtATime(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	write(t, s.dir+"/locked", "%s", read(s.dir+"/key"))
	must(t, exec.Command("ssh-keygen", "-q", "-p", "-a", "1", "-N", "open sesame", "-f", s.dir+"/locked").Run())
	write(t, s.dir+"/ssh_config", "%s", strings.Replace(read(s.dir+"/ssh_config"), "/key\n", "/locked\n", 1))
	write(t, s.dir+"/known_hosts", "")
	const question = `continue connecting \S+ $`

	s.terminal("stop", "--host", s.names, "shop").after("", question).after("\x03", "interrupted").exits(2)

	c := s.terminal("stop", "--host", s.names, "shop").after("", question)
	if strings.Count(c.text(), "authenticity") != 1 {
		t.Error("two hosts ask at once")
	}
	const passphrase = `passphrase for key \S+ $`
	c.after("yes\r", passphrase).after("open sesame\r", question).after("yes\r", passphrase)
	c.after("open sesame\r", "Plan: stop 2 targets").after("y", "2 stopped").exits(0)
	if s.journals(stopped, stopped); strings.Contains(c.text(), "sesame") {
		t.Error("a passphrase was shown")
	}
}

func TestConsoleOutlivesALink(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	s.machines[0].hold()
	cable := s.wire(s.machines[0], "far")
	c := s.terminal("--host", "far,web2", "--parallel", "1", "shop").after("", "far.*reports", "web2.*reports")
	c.after(" j ", "2 marked").after("s", "Plan: stop 2 targets").after("y", "hook leave-web1 running")
	close(cable.cut)
	c.after("", "shop@far .*unknown", "shop@web2 .*skipped", "Ended")
	c.after("\x1b", `\(no link\)`, "web2.*reports").after("q").exits(5)
	s.machines[0].release()
	s.machines[0].await(stopped)
	s.journals(stopped, "up")
}
