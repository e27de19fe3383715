package supervisor

import (
	"errors"
	"fmt"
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

// unit is the answer of systemctl show.
type unit struct {
	systemctl *tool
	is        map[string]string
	err       error
}

func (u unit) mainPID() int {
	pid, _ := strconv.Atoi(u.is["MainPID"])
	return pid
}

// list gives the units of one type that some properties name.
func (u unit) list(suffix string, properties ...string) (names []string) {
	for _, property := range properties {
		for name := range strings.FieldsSeq(u.is[property]) {
			if strings.HasSuffix(name, suffix) && unitName().MatchString(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (k unitKey) show() (u unit) {
	if !unitName().MatchString(k.name) {
		return u
	}
	user := operator(k.manager)
	if u.systemctl, u.err = findTool("systemctl", user); u.err != nil {
		return u
	}
	if k.user {
		runtime := "/run/user/" + strconv.Itoa(k.manager.Status().EUID)
		u.systemctl.Argv = append(u.systemctl.Argv, "--user")
		if user.UID != os.Geteuid() || os.Getenv("XDG_RUNTIME_DIR") != runtime {
			u.systemctl.Env = []string{"XDG_RUNTIME_DIR=" + runtime}
		}
	}
	var out string
	out, u.err = u.systemctl.ask("show", k.name, "--property=Id,MainPID,SubState,Restart,RestartForceExitStatus,"+
		"ExecStop,KillSignal,TimeoutStopUSec,TimeoutStopFailureMode,SendSIGKILL,RefuseManualStop,Transient,TriggeredBy,RequiredBy,BoundBy,ConsistsOf")
	u.is = map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		u.is[key] = value
	}
	return u
}

func isSystemd(p *proc.Process) bool { return p.PID == 1 || p.Name() == "systemd" }

func (x *target) systemd(in place) (*Control, error) {
	// A unit's main process is a child of the manager, which spares nearly all other processes the question.
	above := x.top() + 1
	if above == len(x.line) || !isSystemd(x.line[above]) || in == x.own() {
		return nil, nil
	}
	if !isLocal(x.line[above]) {
		return nil, x.refuseForeign(x.line[above], in)
	}
	key := unitKey{in.unit, x.line[above], in.userUnit}
	u := x.units.get(key, key.show)
	if u.err != nil {
		name := "systemd unit " + key.name
		return &Control{Name: name, Respawn: time.Second, comeback: x.successor(above, name),
			Warnings: []string{fmt.Sprintf("%s may start it again: %v", name, u.err)}}, nil
	}
	at := x.indexOf(u.mainPID())
	if at < 0 || u.is["Id"] != key.name {
		return nil, nil
	}
	return u.service(key, x.reachOf(at)).control(x.main, x.spared)
}

// longestWatch bounds the wait for a wrapper or a stop script to end, after which the manager decides on a restart.
const longestWatch = time.Second

func (u unit) service(key unitKey, r reach) service {
	s := service{name: "systemd unit " + key.name, reach: r, delay: longestWatch}
	systemctl := sudo(key.manager) + "systemctl"
	if key.user {
		s.name, systemctl = "systemd user unit "+key.name, systemctl+" --user"
	}
	switch restart := u.is["Restart"]; {
	case restart == "always", restart == "on-success":
		s.restarts = always
	case restart != "no" && restart != "on-watchdog", u.is["RestartForceExitStatus"] != "":
		s.restarts = maybe
	}
	// A socket unit keeps the port open, and starts the service for the next client.
	sockets := u.list(".socket", "TriggeredBy")
	if len(sockets) > 0 {
		s.restarts = always
	}
	for _, trigger := range slices.Concat(u.list(".timer", "TriggeredBy"), u.list(".path", "TriggeredBy")) {
		s.warnings = append(s.warnings, trigger+" will start it again when it is next due")
	}
	if others := u.list(".service", "RequiredBy", "BoundBy", "ConsistsOf"); len(others) > 0 {
		s.stopWarnings = []string{"systemd also stops what depends on it: " + strings.Join(others, ", ")}
	}

	timeout := parseSpan(u.is["TimeoutStopUSec"])
	killsNothing := u.is["SendSIGKILL"] == "no" && slices.Contains([]string{"", "terminate"}, u.is["TimeoutStopFailureMode"])
	// Under KillMode=mixed, what outlives a wrapper is killed at once, whatever the timeout.
	endless := r == direct && (timeout >= forever || u.is["TimeoutStopUSec"] == "0")
	if s.kills = !killsNothing && !endless; s.kills && timeout < forever {
		s.killsAfter = timeout
	}
	if u.is["ExecStop"] == "" {
		s.signal, _ = proc.ParseSignal(u.is["KillSignal"])
	}
	s.remedy = fmt.Sprintf("set SendSIGKILL=no with %s edit %s", systemctl, line(key.name))

	units := append(sockets, key.name)
	s.byHand = systemctl + " stop " + line(units...)
	switch {
	case u.is["RefuseManualStop"] == "yes":
		s.unusable = errors.New("the unit refuses a manual stop")
		s.byHand = systemctl + " list-dependencies --reverse " + line(key.name) + ", and stop the unit that needs it"
	case os.Geteuid() != 0 && os.Geteuid() != key.manager.Status().EUID:
		s.unusable = fmt.Errorf("only %s may stop the unit", key.manager.User())
	default:
		s.stop = u.systemctl.with(append([]string{"stop"}, units...)...)
		// A transient unit is forgotten when it stops.
		if u.is["Transient"] != "yes" {
			s.start = u.systemctl.with(append([]string{"start"}, units...)...)
		}
	}
	s.comeback = func() string {
		if now := key.show(); strings.HasPrefix(now.is["SubState"], "auto-restart") || now.mainPID() != 0 && now.mainPID() != u.mainPID() {
			return cameBack(s.name, now.mainPID())
		}
		return ""
	}
	return s
}

// parseSpan reads a time as systemctl prints it, such as "1min 30s". It gives 0 for any other text, and forever for
// that or longer.
func parseSpan(text string) (total time.Duration) {
	for part := range strings.FieldsSeq(text) {
		span, err := time.ParseDuration(strings.Replace(part, "min", "m", 1))
		switch {
		case slices.Contains([]string{"infinity", "d", "w", "month", "y"}, strings.TrimLeft(part, "0123456789")):
			return forever
		case err != nil || span < 0:
			return 0
		}
		total = min(total+min(span, forever), forever)
	}
	return total
}
