package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// inspection is the part of container inspect that Docker and Podman share.
type inspection struct {
	Name  string
	State struct {
		Status         string
		Restarting     bool
		Pid, ConmonPid int
	}
	Config struct {
		Labels map[string]string
		// StopSignal is a name, but a number under Podman 4. Docker leaves out both of these unless they are set.
		StopSignal  loose
		StopTimeout *int
	}
	HostConfig struct {
		AutoRemove    bool
		RestartPolicy struct{ Name string }
	}
}

// parseInspection reads the array that container inspect prints. Warnings may come before and after it.
func parseInspection(out string) (inspection, bool) {
	for rest := out; rest != ""; _, rest, _ = strings.Cut(rest, "\n") {
		var all []inspection
		if rest[0] == '[' && json.NewDecoder(strings.NewReader(rest)).Decode(&all) == nil && len(all) == 1 {
			return all[0], true
		}
	}
	return inspection{}, false
}

// stopTimeout is how long the engine's stop waits before it kills.
func (i inspection) stopTimeout() time.Duration {
	switch seconds := i.Config.StopTimeout; {
	case seconds == nil:
		return 10 * time.Second
	case *seconds < 0, *seconds > int(Forever.Seconds()):
		return Forever
	default:
		return time.Duration(*seconds) * time.Second
	}
}

func (i inspection) settings() (s Settings) {
	s.setSignal(string(i.Config.StopSignal), proc.TERM)
	s.setTimeout(i.stopTimeout())
	if s.Signal == 0 {
		// Images that run systemd stop at a real-time signal, which only the engine can name.
		s.Procedure = "stop signal"
	}
	return s
}

func (i inspection) restarts() restarts {
	switch i.HostConfig.RestartPolicy.Name {
	case "", "no", "never":
		return never
	case "on-failure":
		return maybe
	}
	return always
}

// container is one of Docker's or Podman's.
type container struct {
	runtime, id string
	cli         *tool
	// planned is the container as the plan has found it.
	planned inspection
}

func askContainer(in place, monitor *proc.Process) (c container, err error) {
	c = container{runtime: in.runtime, id: in.shortID()}
	user := operator(monitor)
	c.cli, err = findTool(c.runtime, user)
	if err != nil {
		return c, err
	}
	switch {
	case user.UID == os.Geteuid():
	case c.runtime == "docker":
		c.cli.Env = []string{"DOCKER_HOST=unix://" + userRuntimeDir(user.UID) + "/docker.sock"}
	default:
		c.cli.Env = []string{"XDG_RUNTIME_DIR=" + userRuntimeDir(user.UID)}
	}
	c.planned, err = c.inspect()
	return c, err
}

func (c container) name() string {
	return c.runtime + " container " + strings.TrimPrefix(c.planned.Name, "/")
}

func (c container) inspect() (inspection, error) {
	out, err := c.cli.ask("container", "inspect", c.id)
	if err != nil {
		return inspection{}, err
	}
	found, ok := parseInspection(out)
	if !ok {
		return found, fmt.Errorf("%s gave no description of the container", c.cli.Argv[0])
	}
	return found, nil
}

// noTimeout leaves the time and the killing to softstop. Podman before 5.0 takes -1 for 0, so it gets thirty years.
func (c container) noTimeout() string {
	if c.runtime == "podman" {
		return "999999999"
	}
	return "-1"
}

func (c container) comeback() string {
	now, _ := c.inspect()
	replaced := now.State.Pid != 0 && now.State.Pid != c.planned.State.Pid
	if replaced || now.State.Restarting {
		return cameBack(c.name(), now.State.Pid)
	}
	return ""
}

func (l *lineage) container(in place) (*Control, error) {
	top := l.top()
	if top+1 == len(l.line) {
		return nil, nil
	}
	// The main process is the first of its PID namespace, or in a shared one at least a child of the runtime.
	monitor, isFirst := l.line[top+1], l.line[top].Status().InnerPID == 1
	if !isFirst && monitor.Kind() != proc.Supervisor {
		return nil, nil
	}
	c, err := askContainer(in, monitor)
	if err != nil && isFirst && l.reachOf(top) != contained {
		return nil, fault.New("%s is the main process of container %s, which may start it again, and %v", l.main, c.id, err).
			Try("run: %s%s stop %s", sudo(monitor), c.runtime, c.id)
	}
	at := l.indexOf(c.planned.State.Pid)
	if at < 0 {
		return nil, nil
	}
	s := l.serviceAt(at, c.name())
	if swarm := c.planned.Config.Labels["com.docker.swarm.service.name"]; swarm != "" && s.reach != contained {
		return nil, fault.New("%s is a task of a swarm service, which would replace it", l.main).
			Try("run: %s", line("docker", "service", "scale", swarm+"=0"))
	}
	s.Settings = c.planned.settings()
	if u, ok := l.unitOver(c, at); ok {
		u.describeContainer(&s)
	} else {
		c.describe(&s, l.Backend)
	}
	return l.control(s)
}

func (c container) describe(s *service, sys proc.Backend) {
	s.restarts, s.comeback = c.planned.restarts(), c.comeback
	timeout := c.noTimeout()
	if s.reach != direct {
		// This stop can only meet a fresh copy, whose shell as PID 1 ignores the signal.
		timeout, s.kills = "2", true
		s.remedy = fmt.Sprintf("run %s update --restart no %s first", c.runtime, c.id)
	}
	stop, signal := c.cli.with("stop", "-t", timeout, c.id), s.Signal
	s.stop = stop
	s.stopAfterExit = func(ctx context.Context) error { return c.stopAfterExit(ctx, sys, stop, signal) }
	if c.planned.HostConfig.AutoRemove {
		s.warnings = []string{s.name + " is removed when it stops"}
	} else {
		s.start = c.cli.with("start", c.id)
	}
}

// unitOver finds the unit that runs a container, as Quadlet's do. It would undo a podman stop.
func (l *lineage) unitOver(c container, at int) (unitAnswer, bool) {
	name, above := c.planned.Config.Labels["PODMAN_SYSTEMD_UNIT"], l.line[at+1:]
	manager := slices.IndexFunc(above, isSystemd)
	if name == "" || manager < 0 || name == l.ownPlace().unit {
		return unitAnswer{}, false
	}
	key := unitKey{name: name, manager: above[manager], user: above[manager].PID != 1}
	u := l.units.get(key, key.ask)
	// podman-compose sets the label whether or not the unit runs.
	return u, u.is.mainPID() != 0 && u.is.mainPID() == c.planned.State.ConmonPid
}

// describeContainer is for a unit whose ExecStop stops a container, and kills it at the shorter of their two timeouts.
func (u unitAnswer) describeContainer(s *service) {
	s.name, s.remedy = u.String(), "set Restart=no in the unit"
	s.kills, s.killsAfter = true, min(s.Timeout, parseSpan(u.is["TimeoutStopUSec"]))
	s.OKExit = parseExitCodes(u.is["SuccessExitStatus"])
	u.readRestarts(s)
}
