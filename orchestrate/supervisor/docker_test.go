package supervisor

// Neither Docker nor Kubernetes runs in the tests. These give real processes the control groups, parents and answers
// that their documents describe.

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/supervisor/supervisortest"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/proctest"
)

// underShim starts a server below containerd's shim, in a scope.
func underShim(t *testing.T, slice, scope string) int {
	web := server(t, folder(t), "web")
	shim := fmt.Sprintf(`exec -a containerd-shim-runc-v2 sh -c "%s; true"`, web)
	proctest.Start(t, supervisortest.Systemd(t).Command("systemd-run", "--scope", "--slice", slice, "--unit", scope, "bash", "-c", shim))
	return running(t, web)
}

func TestDocker(t *testing.T) {
	id, dir := fmt.Sprintf("%064x", time.Now().UnixNano()), folder(t)
	pid := underShim(t, "system.slice", "docker-"+id)
	write(t, dir+"/docker", "#!/bin/sh\nexec /bin/cat $0.answer\n")
	t.Setenv("PATH", dir)
	answer := func(state, config, policy string) {
		write(t, dir+"/docker.answer", fmt.Sprintf("[warning] a line before\n[\n    {\n"+
			`"Name": "/web", "State": {%s}, "Config": {%s}, "HostConfig": {"RestartPolicy": {"Name": %q}}`+"\n    }\n]\n", state, config, policy))
	}
	runs := fmt.Sprint(`"Status": "running", "Pid": `, pid)

	for config, want := range map[string]Settings{
		`"Labels": null`: {Signal: proc.TERM, SignalIsDefault: true, Timeout: 10 * time.Second},
		`"StopSignal": "SIGQUIT", "StopTimeout": 120`:   {Signal: proc.QUIT, Timeout: 2 * time.Minute},
		`"StopSignal": "SIGRTMIN+3", "StopTimeout": -1`: {Procedure: "stop signal", Timeout: Forever, NeverKills: true},
	} {
		answer(runs, config, "no")
		hasSettings(t, controlled(t, pid, false), want)
	}

	answer(runs, "", "unless-stopped")
	c := controlled(t, pid, true)
	holds(t, fmt.Sprint(c.Name, c.Stop, c.Start), "docker container web", "docker stop -t -1 "+id[:12], "docker start "+id[:12])
	answer(`"Status": "exited", "Pid": 0`, "", "always")
	staysDown(t, c)
	answer(`"Status": "restarting", "Restarting": true, "Pid": 0`, "", "always")
	comesBack(t, c)

	answer(runs, `"Labels": {"com.docker.swarm.service.name": "shop_web"}`, "no")
	refused(t, pid, false, "docker service scale shop_web=0")
}

func TestDockersProxyIsRefused(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", "sleep 600; true", "-proto", "tcp", "-host-port", "8080")
	cmd.Args[0] = "/usr/bin/docker-proxy"
	refused(t, proctest.Start(t, cmd).PID, false, "docker stop $(docker ps -q --filter publish=8080)")
}

func TestKubernetes(t *testing.T) {
	const uid = "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0"
	pid := underShim(t, "kubepods-burstable-pod"+strings.ReplaceAll(uid, "-", "_"), "cri-containerd-"+supervisortest.Name())
	refused(t, pid, false, uid, "kubectl delete pod ")
}
