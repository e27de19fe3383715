package hosts

import (
	"os/exec"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func (s *site) terminal(args ...string) *e2e.Terminal {
	terminal := e2e.NewTerminal(s.t)
	terminal.Resize(120, 40)
	return terminal.Run(s.command(args...))
}

func TestConsoleShowsAndSteersThreeHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3).open()
	for _, m := range s.machines {
		m.hold()
	}
	c := s.terminal("--host", s.names, "shop").After("", "web1.*reports", "web2.*reports", "web3.*reports")
	c.After(" j j ", "3 marked").After("s", "Plan: stop 3 targets", "shop@web3")
	c.After("y", "pool carts-web1", "pool carts-web2", "pool carts-web3", "hook leave-web1 running", "hook leave-web2 running", "hook leave-web3 running")
	c.After("jee", `shop@web1 drain .*1m\d`).After("jp", "shop@web2 .*paused")
	c.After("jK", "Kill shop@web3").After("y", "shop@web3 .*killed")
	s.machines[0].release()
	c.After("", "shop@web1 .*stopped")
	s.machines[1].release()
	c.After("", "shop@web2 .*paused").After("kp", "1 killed, 2 stopped").After("q").Exits(4).ModesAreRestored()
	s.journals(stopped, stopped, "up draining")
}

func TestSSHAsksForOneHostAtATime(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	write(t, s.dir+"/locked", "%s", proctest.ReadFile(s.dir+"/key"))
	proctest.Must(t, exec.Command("ssh-keygen", "-q", "-p", "-a", "1", "-N", "open sesame", "-f", s.dir+"/locked").Run())
	write(t, s.dir+"/ssh_config", "%s", strings.Replace(proctest.ReadFile(s.dir+"/ssh_config"), "/key\n", "/locked\n", 1))
	write(t, s.dir+"/known_hosts", "")
	const question = `continue connecting \S+\s*$`

	s.terminal("stop", "--host", s.names, "shop").After("", question).After("\x03", "interrupted").Exits(2).ModesAreRestored()

	c := s.terminal("stop", "--host", s.names, "shop").After("", question)
	if strings.Count(c.Text(), "authenticity") != 1 {
		t.Error("two hosts ask at once")
	}
	const passphrase = `passphrase for key \S+\s*$`
	c.After("yes\r", passphrase).After("open sesame\r", question).After("yes\r", passphrase)
	c.After("open sesame\r", "Plan: stop 2 targets").After("y", "2 stopped").Exits(0).ModesAreRestored()
	if s.journals(stopped, stopped); strings.Contains(c.Text(), "sesame") {
		t.Error("a passphrase was shown")
	}
}

func TestConsoleOutlivesALink(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	s.machines[0].hold()
	cable := s.wire(s.machines[0], "far")
	c := s.terminal("--host", "far,web2", "--parallel", "1", "shop").After("", "far.*reports", "web2.*reports")
	c.After(" j ", "2 marked").After("s", "Plan: stop 2 targets").After("y", "hook leave-web1 running")
	close(cable.cut)
	c.After("", "shop@far .*unknown", "shop@web2 .*skipped", "Ended")
	c.After("\x1b", `\(no link\)`, "web2.*reports").After("q").Exits(5).ModesAreRestored()
	s.machines[0].release()
	s.machines[0].await(stopped)
	s.journals(stopped, "up")
}
