package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc"
)

// unitKey names a unit of the system's manager, or of a user's.
type unitKey struct {
	name    string
	manager *proc.Process
	user    bool
}

// runtimeDir is where the manager has its sockets.
func (k unitKey) runtimeDir() string {
	if k.user {
		return userRuntimeDir(k.manager.Status().EUID)
	}
	return "/run"
}

func userRuntimeDir(uid int) string { return "/run/user/" + strconv.Itoa(uid) }

func (k unitKey) String() string {
	if k.user {
		return "systemd user unit " + k.name
	}
	return "systemd unit " + k.name
}

// byHand writes a systemctl command for the operator.
func (k unitKey) byHand(args ...string) string {
	if k.user {
		args = append([]string{"--user"}, args...)
	}
	return sudo(k.manager) + "systemctl " + line(args...)
}

func (k unitKey) systemctl() (*tool, error) {
	user := operator(k.manager)
	systemctl, err := findTool("systemctl", user)
	if err != nil || !k.user {
		return systemctl, err
	}
	systemctl.Argv = append(systemctl.Argv, "--user")
	if user.UID != os.Geteuid() || os.Getenv("XDG_RUNTIME_DIR") != k.runtimeDir() {
		systemctl.Env = []string{"XDG_RUNTIME_DIR=" + k.runtimeDir()}
	}
	return systemctl, nil
}

// properties are those of one unit, as systemctl show prints them.
type properties map[string]string

func parseProperties(text string) properties {
	p := properties{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		p[key] = value
	}
	return p
}

func (p properties) mainPID() int {
	pid, _ := strconv.Atoi(p["MainPID"])
	return pid
}

// units lists the units with a suffix that some properties name.
func (p properties) units(suffix string, keys ...string) (names []string) {
	for _, key := range keys {
		for name := range strings.FieldsSeq(p[key]) {
			if strings.HasSuffix(name, suffix) && unitName().MatchString(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// unitAnswer is what the manager says of a unit.
type unitAnswer struct {
	unitKey
	ctl *tool
	is  properties
	err error
}

const plannedProperties = "Id,MainPID,Restart,RestartUSec,RestartForceExitStatus,SuccessExitStatus,ExecStop,KillSignal,KillMode," +
	"TimeoutStopUSec,TimeoutStopFailureMode,SendSIGKILL,NotifyAccess,RefuseManualStop,Transient,RemainAfterExit," +
	"TriggeredBy,UpheldBy,RequiredBy,BoundBy,ConsistsOf"

func (k unitKey) ask() unitAnswer {
	u := unitAnswer{unitKey: k}
	if !unitName().MatchString(k.name) {
		return u
	}
	u.ctl, u.err = k.systemctl()
	if u.err == nil {
		u.is, u.err = u.show(plannedProperties)
	}
	return u
}

// show asks for some properties as they are now.
func (u unitAnswer) show(keys string) (properties, error) {
	out, err := u.ctl.ask("show", u.name, "--property="+keys)
	return parseProperties(out), err
}

// active keeps those of some units that run.
func (u unitAnswer) active(names []string) (running []string) {
	if len(names) == 0 {
		return nil
	}
	out, err := u.ctl.ask(append([]string{"show", "--property=Id,ActiveState"}, names...)...)
	if err != nil {
		return names
	}
	for block := range strings.SplitSeq(out, "\n\n") {
		unit := parseProperties(block)
		runs := unit["ActiveState"] == "active" || unit["ActiveState"] == "reloading"
		if runs && slices.Contains(names, unit["Id"]) {
			running = append(running, unit["Id"])
		}
	}
	return running
}

// parseSpan reads a time as systemctl prints it, such as "1min 30s". It gives 0 for any other text, and Forever for
// that or longer.
func parseSpan(text string) (total time.Duration) {
	for part := range strings.FieldsSeq(text) {
		span, err := time.ParseDuration(strings.Replace(part, "min", "m", 1))
		switch {
		case slices.Contains([]string{"infinity", "d", "w", "month", "y"}, strings.TrimLeft(part, "0123456789")):
			return Forever
		case err != nil || span < 0:
			return 0
		}
		total = min(total+min(span, Forever), Forever)
	}
	return total
}
