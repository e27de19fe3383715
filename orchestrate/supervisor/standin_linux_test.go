package supervisor

// systemd, Docker, Podman and Kubernetes do not run here. These tests give real processes the control groups, parents
// and command output that those programs document.

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

const (
	containerID = "3f2a9c1b7d4e5f60718293a4b5c6d7e8f9012345678901234567890abcdef123"
	shortID     = "3f2a9c1b7d4e"
	webUnit     = "/system.slice/web.service"
	dockerScope = "/system.slice/docker-" + containerID + ".scope"
)

// standIns is a folder that is the whole PATH. Each tool in it records its arguments and prints its answer file.
type standIns struct {
	t   *testing.T
	dir string
}

func newStandIns(t *testing.T) standIns {
	s := standIns{t, folder(t)}
	for _, name := range []string{"systemctl", "docker", "podman"} {
		write(t, s.dir+"/"+name, "#!/bin/sh\necho \"${0##*/} $*\" >>\"${0%/*}/calls\"\nexec /bin/cat \"$0.answer\"\n")
	}
	proctest.Must(t, os.Chmod(write(t, s.dir+"/calls", ""), 0o666))
	t.Setenv("PATH", s.dir)
	return s
}

func (s standIns) calls() string {
	text, _ := os.ReadFile(s.dir + "/calls")
	return string(text)
}

func (s standIns) unit(mainPID int, properties string) {
	write(s.t, s.dir+"/systemctl.answer", fmt.Sprintf("Id=web.service\nMainPID=%d\nSubState=running\nRestart=always\n"+
		"TimeoutStopUSec=1min 30s\nTimeoutStopFailureMode=terminate\nSendSIGKILL=yes\n%s\n", mainPID, properties))
}

func (s standIns) container(runtime string, pid int, policy, state, labels string) {
	write(s.t, s.dir+"/"+runtime+".answer", fmt.Sprintf("WARNING: a line before\n"+
		`{"Name":"/web","State":{"Pid":%d%s},"Config":{"Labels":{%s}},"HostConfig":{"RestartPolicy":{"Name":%q}}}`+"\n", pid, state, labels, policy))
}

// under starts a server below a process of that name, and puts it in a control group. WEB in the script is the server.
func (s standIns) under(parent, script, cgroup string, as *syscall.Credential) (pid, parentPID int) {
	dir := folder(s.t)
	proctest.Must(s.t, os.Chmod(dir, 0o777))
	web := server(s.t, dir, "web")
	named(s.t, parent, strings.ReplaceAll(script, "WEB", web)+"; true", &syscall.SysProcAttr{Credential: as})
	pid = running(s.t, web)
	cgroups.Store(pid, "0::"+cgroup+"\n")
	return pid, proc.Read(proc.Default(), pid).Stat().PPID
}

func ownCgroup(t *testing.T, path string) {
	cgroups.Store(os.Getpid(), "0::"+path+"\n")
	t.Cleanup(func() { cgroups.Delete(os.Getpid()) })
}

func TestSystemdPolicies(t *testing.T) {
	s := newStandIns(t)
	pid, _ := s.under("systemd", "WEB", webUnit, nil)
	for _, test := range []struct {
		properties    string
		spared        bool
		stop, warning string
		killsAfter    time.Duration
		refusal       string
	}{
		{stop: "systemctl stop web.service", killsAfter: 90 * time.Second},
		{properties: "Restart=no"},
		{properties: "Restart=no", spared: true},
		{properties: "Restart=no\nRestartForceExitStatus=143", stop: "stop web.service", killsAfter: 90 * time.Second},
		{properties: "Restart=no\nTriggeredBy=web.timer", warning: "web.timer will start it again"},
		{properties: "Restart=no\nTriggeredBy=web.socket --all.socket", stop: "stop web.socket web.service", killsAfter: 90 * time.Second},
		{properties: "RequiredBy=multi-user.target api.service", stop: "stop web.service", killsAfter: 90 * time.Second, warning: "depends on it: api.service"},
		{properties: "RefuseManualStop=yes", refusal: "refuses a manual stop"},
		{spared: true, refusal: "kills it after 1m30s"},
		{spared: true, properties: "TimeoutStopUSec=infinity", stop: "stop web.service"},
		{spared: true, properties: "Restart=on-abnormal\nSendSIGKILL=no\nTimeoutStopUSec=15min", stop: "stop web.service"},
		{spared: true, properties: "SendSIGKILL=no\nTimeoutStopFailureMode=abort", refusal: "systemctl stop web.service"},
		{spared: true, properties: "TimeoutStopUSec=soon", refusal: "kills it if it takes long"},
		{spared: true, properties: "Restart=on-failure", warning: "may start it again"},
	} {
		t.Run(fmt.Sprint(test.properties, " ", test.spared), func(t *testing.T) {
			s.unit(pid, test.properties)
			if test.refusal != "" {
				refused(t, pid, test.spared, test.refusal)
				return
			}
			c := controlled(t, pid, test.spared)
			holds(t, strings.Join(c.Warnings, "\n"), test.warning)
			holds(t, c.Start.String(), "systemctl start", "web.service")
			if c.Name != "systemd unit web.service" || c.KillsAfter != test.killsAfter || (c.Stop != nil) != (test.stop != "") ||
				c.Stop != nil && !strings.HasSuffix(c.Stop.String(), test.stop) {
				t.Fatalf("%+v", c)
			}
		})
	}
	for properties, want := range map[string]proc.Signal{"KillSignal=2": proc.INT, "KillSignal=15\nExecStop={ path=/bin/web-stop }": 0} {
		s.unit(pid, properties)
		if got := controlled(t, pid, false).Signal; got != want {
			t.Errorf("with %q the stop begins with signal %d, want %d", properties, got, want)
		}
	}
	for call := range strings.Lines(s.calls()) {
		if !strings.HasPrefix(call, "systemctl show web.service ") {
			t.Errorf("planning ran %s", call)
		}
	}

	s.unit(pid, "")
	c := controlled(t, pid, false)
	s.unit(0, "SubState=dead")
	staysDown(t, c)
	s.unit(0, "SubState=auto-restart")
	comesBack(t, c)
	s.unit(pid+1, "")
	comesBack(t, c)
}

func TestSystemdStopsOnlyForItsMainProcess(t *testing.T) {
	s := newStandIns(t)
	for _, parent := range []string{"cron", "runner"} {
		pid, _ := s.under(parent, "WEB", webUnit, nil)
		unsupervised(t, pid)
	}
	session, _ := s.under("systemd", "WEB", "/user.slice/user-0.slice/user@0.service/app.slice/tmux-spawn-1.scope", nil)
	unsupervised(t, session)
	if s.calls() != "" {
		t.Fatalf("an unsupervised process cost %s", s.calls())
	}

	orphan, _ := s.under("systemd", "WEB", webUnit, nil)
	s.unit(orphan+1000, "")
	unsupervised(t, orphan)

	pid, shell := s.under("systemd", "/bin/sh -c 'WEB; true'", webUnit, nil)
	s.unit(shell, "TimeoutStopUSec=infinity")
	if c := controlled(t, pid, false); !c.Wrapped || c.Stop == nil {
		t.Fatalf("%+v", c)
	}
	refused(t, pid, true, "SendSIGKILL=no")

	part, script := s.under("systemd", "/bin/sh -c '/bin/sleep 600 & WEB; true'", webUnit, nil)
	s.unit(script, "")
	signalled(t, controlled(t, part, false), true, "only a part of systemd unit web.service")

	s.unit(orphan, "")
	ownCgroup(t, webUnit+"/.control")
	unsupervised(t, orphan)
}

func TestSystemdIsAskedOnceForAUnit(t *testing.T) {
	s := newStandIns(t)
	pid, _ := s.under("systemd", "WEB", webUnit, nil)
	s.unit(pid, "")
	table := proc.NewTable(proc.Default())
	proc.InParallel(100, func(int) { _, _ = Detect(table, table.Get(pid), false) })
	if n := strings.Count(s.calls(), "\n"); n != 1 {
		t.Fatalf("%d calls", n)
	}
}

func TestSystemdThatCannotBeAsked(t *testing.T) {
	s := newStandIns(t)
	pid, _ := s.under("systemd", "WEB", webUnit, nil)
	signalled(t, controlled(t, pid, false), true, "systemctl failed")
}

func TestRootlessRunsAsItsUser(t *testing.T) {
	nobody := proctest.Nobody(t)
	s := newStandIns(t)
	const slice = "/user.slice/user-65534.slice/user@65534.service/app.slice"
	pid, _ := s.under("systemd", "WEB", slice+"/web.service", nobody)
	s.unit(pid, "")
	unit := controlled(t, pid, false).Stop
	holds(t, unit.String(), "XDG_RUNTIME_DIR=/run/user/65534", "systemctl --user stop web.service")

	pid, _ = s.under("conmon", "WEB", slice+"/libpod-"+containerID+".scope/container", nobody)
	s.container("podman", pid, "always", "", "")
	container := controlled(t, pid, true).Stop
	holds(t, container.String(), "XDG_RUNTIME_DIR=/run/user/65534", "podman stop -t 999999999 "+shortID)
	if unit.User.UID != 65534 || container.User.UID != 65534 {
		t.Fatalf("they run as %+v and %+v", unit.User, container.User)
	}
}

func TestContainers(t *testing.T) {
	const shim = "containerd-shim-runc-v2"
	s := newStandIns(t)
	pid, _ := s.under(shim, "WEB", dockerScope, nil)

	s.container("docker", pid, "no", "", "")
	signalled(t, controlled(t, pid, false), false)
	s.container("docker", pid, "unless-stopped", "", "")
	c := controlled(t, pid, true)
	holds(t, c.Name+" "+c.Stop.String()+" "+c.Start.String(), "docker container web", "docker stop -t -1 "+shortID, "docker start "+shortID)
	s.container("docker", 0, "always", "", "")
	staysDown(t, c)
	s.container("docker", 0, "always", `,"Restarting":true`, "")
	comesBack(t, c)

	s.container("docker", pid, "no", "", `"com.docker.swarm.service.name":"shop_web"`)
	refused(t, pid, false, "docker service scale 'shop_web=0'")

	// What docker exec starts is a child of the shim too.
	s.container("docker", pid+1000, "always", "", "")
	unsupervised(t, pid)

	shimmed, tini := s.under(shim, `/bin/bash -c 'exec -a docker-init /bin/sh -c "WEB; true"'`, dockerScope, nil)
	s.container("docker", tini, "always", "", "")
	if c := controlled(t, shimmed, true); c.Wrapped || c.Stop == nil {
		t.Fatalf("%+v", c)
	}
	inner, shell := s.under(shim, "/bin/sh -c 'WEB; true'", dockerScope, nil)
	s.container("docker", shell, "always", "", "")
	if c := controlled(t, inner, false); !c.Wrapped || c.Stop == nil {
		t.Fatalf("%+v", c)
	}
	refused(t, inner, true, "docker update --restart no "+shortID)

	s.container("docker", pid, "always", "", "")
	ownCgroup(t, dockerScope)
	unsupervised(t, pid)
}

// first starts a script as PID 1 of a namespace, and returns the sleep that it ends in.
func first(t *testing.T, name, script, cgroup string) (pid int) {
	top := named(t, name, script, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID})
	proctest.Eventually(t, "the container runs", func() bool {
		table := proc.NewTable(proc.Default())
		p := append(table.ChildrenOf(table.Get(top.PID)), table.Get(top.PID))[0]
		pid = p.PID
		return p.Name() == "sleep"
	})
	cgroups.Store(pid, "0::"+cgroup+"\n")
	return pid
}

func TestContainerSeenFromOutside(t *testing.T) {
	newStandIns(t)
	refused(t, first(t, "sh", "exec /bin/sleep 600", dockerScope), false, "docker failed", "docker stop "+shortID)
	refused(t, first(t, "supervisord", "/bin/sleep 600; true", dockerScope), false, "inside a container", "docker stop "+shortID)
}

func TestQuadlet(t *testing.T) {
	s := newStandIns(t)
	pid, conmon := s.under("systemd", `/bin/bash -c 'exec -a conmon /bin/sh -c "WEB; true"'`, webUnit+"/libpod-payload-"+containerID, nil)
	s.container("podman", pid, "", fmt.Sprintf(`,"ConmonPid":%d`, conmon), `"PODMAN_SYSTEMD_UNIT":"web.service"`)
	s.unit(conmon, "TimeoutStopUSec=infinity")
	holds(t, controlled(t, pid, false).Stop.String(), "systemctl", "stop web.service")
	refused(t, pid, true, "may not be killed")
	// podman-compose sets the label whether or not the unit runs.
	s.unit(0, "")
	signalled(t, controlled(t, pid, false), false)
}

func TestKubernetes(t *testing.T) {
	s := newStandIns(t)
	const pod = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0b1c2d3e_4f50_6172_8394_a5b6c7d8e9f0.slice/"
	pid, _ := s.under("containerd-shim-runc-v2", "WEB", pod+"cri-containerd-"+containerID+".scope", nil)
	refused(t, pid, false, "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0", "kubectl delete pod POD")
	ownCgroup(t, pod+"cri-containerd-"+containerID+".scope")
	unsupervised(t, pid)
}

func TestPortForwardersAreRefused(t *testing.T) {
	for name, hint := range map[string]string{"/usr/bin/docker-proxy": "docker stop $(docker ps -q --filter publish=8080)", "conmon": "podman stop"} {
		cmd := exec.Command("/bin/sh", "-c", "echo up; /bin/sleep 600; true", "-proto", "tcp", "-host-port", "8080")
		cmd.Args[0] = name
		forwarder := proctest.Start(t, cmd)
		forwarder.Await(t, "up")
		refused(t, forwarder.PID, false, hint)
	}
}
