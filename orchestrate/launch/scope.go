package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
)

// systemd ends all that is in a unit or a login session with it, and a new process is born into softstop's. So a
// service is started in a scope of its own.

// scoping is how a service gets out of softstop's unit. The zero scoping is for a host without systemd.
type scoping struct {
	// unit is the one that softstop runs in.
	unit string
	// run makes a scope, and has no Argv if none can be made.
	run action.Command
	// warning says what the service will not outlive.
	warning string
}

var ownScoping = sync.OnceValue(func() scoping {
	// From another PID namespace, the PID that systemd is told would be some other process's.
	if proc.Read(proc.Default(), 1).Stat().Comm != "systemd" {
		return scoping{}
	}
	unit, underUser := ownUnit()
	if unit == "" {
		return scoping{}
	}
	s := scoping{unit: unit}
	tool, err := exec.LookPath("systemd-run")
	uid, runtime := os.Geteuid(), fmt.Sprint("/run/user/", os.Geteuid())
	lingers := exists("/var/lib/systemd/linger/" + proc.UserName(uid))
	const remedy = "; start it as root, or after loginctl enable-linger"
	switch {
	case holdsWhatItStarts(unit, underUser):
		s.warning = "it will run in " + unit + ", and stop with that unit"
	case err != nil:
		s.warning = s.staysIn() + "; systemd-run would get it out, and is not on the PATH"
	case uid == 0:
		s.run.Argv = []string{tool}
	case (lingers || underUser) && exists(runtime+"/systemd/private"):
		s.run = action.Command{Argv: []string{tool, "--user"}, Env: []string{"XDG_RUNTIME_DIR=" + runtime}}
		if !lingers {
			s.warning = "it will end when this user's last session does" + remedy
		}
	default:
		s.warning = s.staysIn() + remedy
	}
	return s
})

func (s scoping) staysIn() string {
	if strings.HasPrefix(s.unit, "session-") {
		return "it will run in this login session, and end with it if that is terminated or logind has KillUserProcesses"
	}
	return "it will run in " + s.unit + ", and not outlive that unit"
}

// ownUnit returns the innermost unit of softstop's control group, and whether that is a user manager's.
func ownUnit() (unit string, underUser bool) {
	found := regexp.MustCompile(`(?m)^\d+:(?:name=systemd)?:(.*/[^/]+\.(?:service|scope))(?:/.*)?$`).FindStringSubmatch(readText(os.Getpid(), "cgroup"))
	if found == nil || path.Base(found[1]) == "init.scope" {
		return "", false
	}
	return path.Base(found[1]), strings.Contains(found[1], "/user@")
}

// holdsWhatItStarts reports whether softstop is starting a unit that is meant to stand for these services, and whose
// ExecStop is to stop them in their order.
func holdsWhatItStarts(unit string, underUser bool) bool {
	if !strings.HasSuffix(unit, ".service") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	args := []string{"show", "--property=Type,RemainAfterExit,ActiveState", "--", unit}
	if underUser {
		args = append([]string{"--user"}, args...)
	}
	out, _ := exec.CommandContext(ctx, "systemctl", args...).Output()
	has := func(line string) bool { return strings.Contains(string(out), line+"\n") }
	outlastsCommand := has("Type=forking") || has("RemainAfterExit=yes")
	starting := has("ActiveState=activating") || has("ActiveState=reloading")
	return outlastsCommand && starting
}

// command returns what runs a service in a new scope, or no command.
func (s scoping) command(name string) action.Command {
	if s.run.Argv == nil {
		return action.Command{}
	}
	plain := regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(name, "_")
	unit := fmt.Sprintf("--unit=softstop-%.64s-%.8s", plain, strings.ToLower(rand.Text()))
	// A scope's default limit on threads is lower than a session's.
	argv := slices.Concat(s.run.Argv, []string{"--scope", "--quiet", "--no-ask-password", unit, "--description=" + plain, "--property=TasksMax=infinity", "--"})
	return action.Command{Argv: argv, Env: s.run.Env}
}
