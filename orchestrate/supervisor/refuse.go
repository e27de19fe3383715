package supervisor

import (
	"slices"
	"strconv"
	"strings"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// refuseShared refuses a process that holds the ports of other services.
func refuseShared(t *proc.Table, p *proc.Process) error {
	switch name := p.Name(); {
	case name == "docker-proxy":
		return fault.New("%s only forwards a port to a container, which would go on running", p).
			Try("select the server by name, or run: docker stop $(docker ps -q --filter publish=%s)", forwardedPort(p))
	case name == "conmon", name == "rootlessport":
		return fault.New("%s belongs to a Podman container, and is not its server", p).
			Try("select the server by name, or find the container with podman ps and run: podman stop NAME")
	case name == "rootlesskit", strings.HasPrefix(name, "containerd-shim"):
		return fault.New("%s is a part of the container runtime, and is not a container's server", p).
			Try("select the server by name, or find the container with docker ps and run: docker stop NAME")
	case isPM2Daemon(p) && len(t.ChildrenOf(p)) > 0:
		return refusePM2Daemon(p)
	}
	return nil
}

// forwardedPort is fit to go into a hint that the operator pastes.
func forwardedPort(proxy *proc.Process) string {
	args := proxy.Args()
	at := slices.Index(args, "-host-port")
	if at < 0 || at+1 == len(args) {
		return "PORT"
	}
	port, err := proc.ParsePort(args[at+1])
	if err != nil {
		return "PORT"
	}
	return strconv.Itoa(port.Number)
}

func refusePod(main *proc.Process, in place) error {
	// The kubelet sets this to the pod's name, unless the pod shares the node's network or names itself.
	name := main.Getenv("HOSTNAME")
	if name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
		name = "POD"
	}
	return fault.New("%s runs in the Kubernetes pod with UID %s, and the kubelet would start it again", main, in.pod).
		Try("scale its workload down with kubectl scale, or replace the pod with: kubectl delete pod %s", name)
}

// refuseForeign refuses a target whose supervisor has PIDs and sockets of its own.
func refuseForeign(main, supervisor *proc.Process, in place) error {
	err := fault.New("%s is supervised by %s inside a container, which would start it again", main, supervisor)
	if in.container == "" {
		return err.Try("run softstop inside that container")
	}
	return err.Try("run softstop inside it, or stop all of it with: %s stop %s", in.runtime, in.shortID())
}
