package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// inspection is the part of container inspect that Docker and Podman share.
type inspection struct {
	Name  string
	State struct {
		Restarting     bool
		Pid, ConmonPid int
	}
	Config     struct{ Labels map[string]string }
	HostConfig struct {
		AutoRemove    bool
		RestartPolicy struct{ Name string }
	}
}

func inspect(cli *tool, id string) (found inspection, err error) {
	out, err := cli.ask("container", "inspect", "--format", "{{json .}}", id)
	if err != nil {
		return found, err
	}
	// Warnings may come before it.
	for line := range strings.Lines(out) {
		if strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &found) == nil {
			return found, nil
		}
	}
	return found, fmt.Errorf("%s gave no description of the container", cli.Argv[0])
}

func (x *target) container(in place) (*Control, error) {
	top := x.top()
	if top+1 == len(x.line) {
		return nil, nil
	}
	// The main process is the first of its PID namespace, or in a shared one at least a child of the runtime.
	runtime, first := x.line[top+1], x.line[top].Status().InnerPID == 1
	if !first && runtime.Kind() != proc.Supervisor {
		return nil, nil
	}
	id, user := in.shortID(), operator(runtime)
	cli, err := findTool(in.runtime, user)
	var found inspection
	if err == nil {
		if dir := "/run/user/" + strconv.Itoa(user.UID); user.UID != os.Geteuid() {
			cli.Env = []string{"XDG_RUNTIME_DIR=" + dir}
			if in.runtime == "docker" {
				cli.Env = []string{"DOCKER_HOST=unix://" + dir + "/docker.sock"}
			}
		}
		found, err = inspect(cli, id)
	}
	at := x.indexOf(found.State.Pid)
	switch {
	case err != nil && first && x.reachOf(top) != contained:
		return nil, fault.New("%s is the main process of container %s, which may start it again, and %v", x.main, id, err).
			Try("run: %s%s stop %s", sudo(runtime), in.runtime, id)
	case at < 0:
		return nil, nil
	}

	r, labels := x.reachOf(at), found.Config.Labels
	if swarm := labels["com.docker.swarm.service.name"]; swarm != "" && r != contained {
		return nil, fault.New("%s is a task of a swarm service, which would replace it", x.main).
			Try("run: %s", line("docker", "service", "scale", swarm+"=0"))
	}
	if s, ok := x.podmanUnit(found, at, r); ok {
		return s.control(x.main, x.spared)
	}

	s := service{name: in.runtime + " container " + strings.TrimPrefix(found.Name, "/"), reach: r, delay: longestWatch}
	switch found.HostConfig.RestartPolicy.Name {
	case "", "no", "never":
	case "on-failure":
		s.restarts = maybe
	default:
		s.restarts = always
	}
	// softstop keeps the time and does the killing. Podman before 5.0 takes -1 for 0, so it gets thirty years.
	timeout := map[string]string{"docker": "-1", "podman": "999999999"}[in.runtime]
	if r == wrapped {
		// This stop can only meet a fresh copy, whose shell as PID 1 ignores the signal.
		timeout, s.kills = "2", true
		s.remedy = fmt.Sprintf("run %s update --restart no %s first", in.runtime, id)
	}
	s.stop = cli.with("stop", "-t", timeout, id)
	if found.HostConfig.AutoRemove {
		s.warnings = []string{s.name + " is removed when it stops"}
	} else {
		s.start = cli.with("start", id)
	}
	s.comeback = func() string {
		if now, _ := inspect(cli, id); now.State.Restarting || now.State.Pid != 0 && now.State.Pid != found.State.Pid {
			return cameBack(s.name, now.State.Pid)
		}
		return ""
	}
	return s.control(x.main, x.spared)
}

// podmanUnit finds the unit that runs a container, as Quadlet's do. It would undo a podman stop.
func (x *target) podmanUnit(found inspection, at int, r reach) (service, bool) {
	name := found.Config.Labels["PODMAN_SYSTEMD_UNIT"]
	manager := slices.IndexFunc(x.line[at+1:], isSystemd)
	if name == "" || manager < 0 || name == x.own().unit {
		return service{}, false
	}
	key := unitKey{name: name, manager: x.line[at+1+manager]}
	key.user = key.manager.PID != 1
	u := x.units.get(key, key.show)
	if u.mainPID() == 0 || u.mainPID() != found.State.ConmonPid {
		return service{}, false
	}
	s := u.service(key, r)
	// The unit's stop command has a kill timeout of its own, which systemd does not show.
	s.kills, s.killsAfter, s.remedy = true, 0, "set Restart=no in the unit"
	return s, true
}
