package hosts

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

const (
	stopped   = "up draining saved"
	restarted = "up draining saved up"
)

// This one waits out the heartbeat, so it comes first and the others run meanwhile.
func TestSilentLinkIsNoticedAtBothEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	first := s.machines[0]
	first.hold()
	cable := s.wire(first, "far")
	call := s.start("restart", "--json", "--host", "far,web2", "--parallel", "1", "shop").AwaitStdout(`"stage":"drain","action"`)
	first.await("up draining")
	cable.stalled.Store(true)
	first.release()
	first.await(stopped)
	results(t, call.Exits(5), "shop@far unknown, shop@web2 skipped")
	first.await(restarted)
	s.history(first, "shop", "started")
	s.journals(restarted, "up")
}

func TestLinkCutInMidDrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	first := s.machines[0]
	first.hold()
	cable := s.wire(first, "far")
	call := s.start("restart", "--host", "far,web2", "--parallel", "1", "shop")
	first.await("up draining")
	close(cable.cut)
	call.Exits(5).Says("shop@far", "unknown", "the link to far was lost", "the roll was halted")
	s.journals("up draining", "up")
	first.release()
	first.await(restarted)
	s.history(first, "shop", "started")
	s.journals(restarted, "up")
	s.run(0, "status", "--host", s.names, "shop")
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	nginx := proctest.Need(t, "nginx")
	s := newSite(t, 3).open()
	s.file("    hosts: [" + s.names + "]")
	port, upstream := proctest.Port(t), ""
	for _, m := range s.machines {
		upstream += "server " + m.shop + " max_fails=0; "
	}
	write(t, s.dir+"/nginx.conf", `daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
http {
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream shops { %s }
  server { listen 127.0.0.1:%d; location / { proxy_pass http://shops; proxy_http_version 1.1; proxy_buffering off; } }
}`, upstream, port)
	// nginx gives its folders to the user that it is told to be.
	write(t, s.dir+"/nginx.conf", "user root; %s", proctest.ReadFile(s.dir+"/nginx.conf"))
	proctest.Start(t, exec.Command(nginx, "-p", s.dir, "-e", "stderr", "-c", "nginx.conf"))
	proctest.AwaitPort(t, port)

	var served atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer done.Store(true)
	for range 12 {
		load.Go(func() {
			for ; !done.Load(); served.Add(1) {
				if page, err := get(port); err != nil || !strings.HasSuffix(page, " ok") {
					t.Errorf("a request got %q, %v", page, err)
					return
				}
			}
		})
	}
	proctest.Eventually(t, "the load is on", func() bool { return served.Load() > 24 })
	results(t, s.run(0, "restart", "--json", "--parallel", "1", "shop"),
		"shop@web1 stopped, shop@web1 started, shop@web2 stopped, shop@web2 started, shop@web3 stopped, shop@web3 started")
	s.journals(restarted, restarted, restarted)
	after := served.Load()
	proctest.Eventually(t, "the load goes on", func() bool { return served.Load() > after+24 })
}

func get(port int) (string, error) {
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/", port))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

func TestOrderHoldsBetweenThisHostAndOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.file(`    hosts: [web1, web2]
    depends_on: [ledger]
  ledger: {match: "^sleep 7001$", start: sleep 7001, hosts: web2, dir: ` + home + `, ready: {exec: "true"}}
  gate: {match: "^sleep 7002$", start: sleep 7002, depends_on: [shop], ready: {exec: "true"}}`)
	results(t, s.run(0, "start", "--json", "--host", "web1", "shop"), "shop@web1 started")
	results(t, s.run(0, "start", "--json", "gate"), "ledger@web2 started, shop@web2 started, gate@ started")
	s.run(0, "status", "--stack").Says("web1", "web2", "gate", "ledger")
	results(t, s.run(0, "stop", "--json", "--stack", "--host", "web1"), "gate@web1 stopped, shop@web1 stopped")
	s.run(3, "status", "shop")
	results(t, s.run(0, "stop", "--json", "--stack", "--parallel", "1"), "gate@ stopped, shop@web1 stopped, shop@web2 stopped, ledger@web2 stopped")
	s.journals(stopped, stopped)
}

func TestPatternSelectsTheSameAsHere(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	// Each waits for input that never comes, with its odd words as an argument.
	write(t, s.dir+"/odd", "%s", `for words in "it's \"a b\" \$(touch `+s.dir+`/run); x" "it's a b ; x" "its a b"; do
  /bin/sh -c 'read never' "$words" <&3 &
done 3<&0
wait`)
	pattern := `it's "a b" \$\(touch ` + s.dir + `/run\); x$|$(touch ` + s.dir + `/run);'`
	found := func(odd *exec.Cmd, where ...string) (row struct{ Command string }) {
		_, err := odd.StdinPipe()
		proctest.Must(t, err)
		proctest.Start(t, odd)
		proctest.Eventually(t, "all have started", func() bool {
			return s.command(append(where, "find", "--match", "its a b$", "--match", "b ; x$", "--match", `/run\); x$`)...).Run() == nil
		})
		// More than one line is an error.
		proctest.Must(t, json.Unmarshal([]byte(s.run(0, append(where, "find", "--json", "--match", pattern)...).Stdout()), &row))
		return row
	}
	// The machine's processes can be seen from here, so they start second.
	here := found(exec.Command("/bin/sh", s.dir+"/odd"))
	if there := found(s.ssh("web1", "sh "+s.dir+"/odd"), "--host", "web1"); here != there || !strings.Contains(here.Command, "touch") {
		t.Errorf("found %q here and %q there", here, there)
	}
	s.run(0, "kill", "--host", "web1", "--match", pattern)
	s.run(1, "find", "--host", "web1", "--match", pattern)
	s.run(0, "find", "--host", "web1", "--match", "it's a b ; x")
	s.run(0, "find", "--match", pattern)
	if _, err := os.Stat(s.dir + "/run"); err == nil {
		t.Error("a shell has run the pattern")
	}
}

func TestOneBadHostRefusesThePlan(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2).open()
	s.configure("Host down\nPort %d\nHost alias\nPort %d", proctest.Port(t), s.machines[0].port)
	refused := func(flags []string, texts ...string) {
		t.Helper()
		if call := s.run(2, append(flags, "stop", "shop")...).Says(texts...); strings.Contains(call.Output(), "web1:") {
			t.Errorf("a sound host is blamed: %s", call.Output())
		}
	}
	refused([]string{"--host", "web1,down"}, "down: cannot be reached", "Connection refused")
	refused([]string{"--host", "-oProxyCommand=true"}, "option of ssh")
	refused([]string{"--host", ""}, "a host is empty")
	refused([]string{"--host", "web2", "--ssh", "no-such-ssh"}, `cannot run "no-such-ssh"`)
	own := []string{"--host", s.names, "--remote", "./softstop"}
	s.machines[0].write("softstop", "#!/bin/sh\nexec softstop \"$@\"\n")
	refused(own, "web2: has no softstop", "--remote")
	s.machines[1].write("softstop", "#!/bin/sh\nprintf '\\036softstop link 0\\n'\nread request\n")
	refused(own, "web2: its softstop speaks version \"0\"")
	s.machines[1].write("softstop", "#!/bin/sh\nprintf 'sudo: a \\033[2Jpassword is required\\n' >&2\nexit 1\n")
	refused(own, "web2: ", `sudo: a \x1b[2Jpassword is required`)
	// Under two names it passes the plan twice, and only one can claim it.
	s.run(2, "stop", "--host", "web1,web2,alias", "shop").Says("softstop")
	write(t, s.dir+"/known_hosts", "")
	refused([]string{"--host", "web2"}, "web2: cannot be reached: Host key verification failed")
	s.journals("up", "up")
}

func TestSelectorThatMatchesOnSomeHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.run(0, "start", "--host", "web2", "shop")
	flags := []string{"--ssh", "ssh -o 'BatchMode yes'", "--host", "web1", "--host", "web2", "--match", "^shop$"}
	if out := s.run(0, append(flags, "find")...).Says("web2").Stdout(); strings.Contains(out, "web1") {
		t.Errorf("found %s", out)
	}
	s.run(1, append(flags, "stop")...).Says("web1: nothing matches", "--if-running")
	s.journals("", "up")
	watch := s.start(append(flags, "watch", "--json", "--if-running")...).AwaitStdout("carts-web2")
	began := time.Now()
	call := s.run(0, append(flags, "stop", "--json", "--if-running")...)
	results(t, call, "shop@web2 stopped")
	results(t, watch.Exits(0), "shop@web2 stopped")
	// The hosts keep another time zone, and their clock is never sent.
	drain := e2e.All[event.Countdown](call, "shop")[0]
	if left := drain.Is.Deadline.Sub(drain.Time); drain.Time.Before(began) || drain.Time.After(time.Now()) || left > 51*time.Second || left < 30*time.Second {
		t.Errorf("a drain of 50s, begun after %s, is %+v", began, drain)
	}
}

func TestARemoteCommandInTheConfigurationIsSetAside(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1).open()
	s.configure("RemoteCommand tmux attach\nRequestTTY yes")
	s.run(0, "find", "--ssh", "ssh -T -o 'BatchMode yes'", "--host", "web1", "shop")
	results(t, s.run(0, "stop", "--json", "--host", "web1", "shop"), "shop@web1 stopped")
	s.journals(stopped)
}

func TestInterruptReachesTheHostAsAnAbort(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1).open()
	s.machines[0].hold()
	// A client of a shared connection dies of INT even if it was started with that ignored.
	s.configure("ControlPath %s/control", s.dir)
	proctest.Start(t, exec.Command(s.dir+"/bin/ssh", "-MN", "web1"))
	proctest.Eventually(t, "the master is up", func() bool { return exec.Command(s.dir+"/bin/ssh", "-O", "check", "web1").Run() == nil })
	call := s.start("stop", "--json", "--host", "web1", "shop")
	s.machines[0].await("up draining")
	proctest.Must(t, syscall.Kill(-call.PID, syscall.SIGINT))
	results(t, call.Exits(5), "shop@web1 aborted")
	s.history(s.machines[0], "aborted")
}

// BenchmarkTwentyHosts reports a stop on 20 hosts, less the longest stop itself, as a multiple of 20 parallel logins.
func BenchmarkTwentyHosts(b *testing.B) {
	s := newSite(b, 20)
	var bare, stop, work time.Duration
	for b.Loop() {
		s.open()
		began := time.Now()
		var logins sync.WaitGroup
		for _, m := range s.machines {
			logins.Go(func() {
				if err := s.ssh(m.name, "true").Run(); err != nil {
					b.Error(err)
				}
			})
		}
		logins.Wait()
		bare += time.Since(began)

		began = time.Now()
		call := s.run(0, "stop", "--json", "--host", s.names, "shop")
		stop += time.Since(began)
		var longest int64
		for _, result := range e2e.All[event.Result](call, "shop") {
			longest = max(longest, result.Is.ElapsedMS)
		}
		work += time.Duration(longest) * time.Millisecond
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range map[string]time.Duration{"ssh-ms": bare, "stop-ms": stop, "work-ms": work} {
		b.ReportMetric(float64(total.Milliseconds())/float64(b.N), unit)
	}
	b.ReportMetric(float64(stop-work)/float64(bare), "x-ssh")
}
