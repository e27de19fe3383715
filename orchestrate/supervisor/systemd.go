package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/proc"
)

func isSystemd(p *proc.Process) bool { return p.PID == 1 || p.Name() == "systemd" }

func (l *lineage) systemd(in place) (*Control, error) {
	// A unit's main process is a child of the manager, which spares nearly all other processes the question.
	above := l.top() + 1
	if above == len(l.line) || !isSystemd(l.line[above]) || in == l.ownPlace() {
		return nil, nil
	}
	if !isLocal(l.line[above]) {
		return nil, refuseForeign(l.main, l.line[above], in)
	}
	key := unitKey{in.unit, l.line[above], in.userUnit}
	u := l.units.get(key, key.ask)
	if u.err != nil {
		name := key.String()
		return l.control(service{name: name, restarts: maybe, unusable: u.err, watch: longWatch, comeback: l.successor(above, name)})
	}
	at := l.indexOf(u.is.mainPID())
	if at < 0 || u.is["Id"] != key.name {
		return nil, nil
	}
	s := l.serviceAt(at, key.String())
	u.readSettings(&s)
	u.readNotify(&s)
	u.readRestarts(&s)
	return l.control(s)
}

// readSettings fills in how the unit stops its processes.
func (u unitAnswer) readSettings(s *service) {
	s.setSignal(u.is["KillSignal"], proc.TERM)
	s.setTimeout(parseSpan(u.is["TimeoutStopUSec"]))
	s.OKExit = parseExitCodes(u.is["SuccessExitStatus"])
	if u.is["ExecStop"] != "" {
		s.Procedure = "ExecStop"
	}
	mode := u.is["KillMode"]
	s.Broadcasts = mode == "control-group"
	s.sweeps = s.Broadcasts && u.is["RemainAfterExit"] != "yes"
	s.signalsNothing = mode == "none" && s.Procedure == ""

	// Older versions do not have this setting. Its other values kill whatever SendSIGKILL says.
	failureMode := u.is["TimeoutStopFailureMode"]
	givesUp := u.is["SendSIGKILL"] == "no" && (failureMode == "" || failureMode == "terminate")
	sendsNoKill := givesUp || mode == "none"
	// Under KillMode=mixed, what outlives a wrapper is killed at once, whatever the timeout.
	killsOrphans := s.reach != direct && mode == "mixed" && !sendsNoKill
	s.NeverKills = s.NeverKills || sendsNoKill
	s.kills = !s.NeverKills || killsOrphans
	if !s.NeverKills {
		s.killsAfter = s.Timeout
	}
	s.remedy = "set SendSIGKILL=no with " + u.byHand("edit", u.name)
}

// readNotify is for a service that talks to systemd, and for one whose ExecStop gets a timeout of its own.
func (u unitAnswer) readNotify(s *service) {
	notifies := u.is["NotifyAccess"] != "none" && u.is["NotifyAccess"] != ""
	if !notifies && s.Procedure == "" {
		return
	}
	s.unit = &Unit{answer: u, Timeout: s.Timeout, Notified: notifies, Extendable: notifies && !s.NeverKills && maySpeakForOthers()}
	// Once it has sent STOPPING=1, its timeout runs as if systemctl stop had been called.
	s.timesItself = notifies && !s.unit.Extendable
	if s.unit.Extendable && s.reach == direct {
		s.kills = false
	}
}

// readRestarts fills in what would start the unit again, and the commands that stop and start it.
func (u unitAnswer) readRestarts(s *service) {
	// A socket unit keeps the port open, and starts the service for the next client.
	sockets := u.is.units(".socket", "TriggeredBy")
	upholders := u.active(u.is.units("", "UpheldBy"))
	switch restart := u.is["Restart"]; {
	case restart == "always", restart == "on-success", len(sockets) > 0, len(upholders) > 0:
		s.restarts = always
	case restart != "no" && restart != "on-watchdog", u.is["RestartForceExitStatus"] != "":
		s.restarts = maybe
	}
	for _, trigger := range slices.Concat(u.is.units(".timer", "TriggeredBy"), u.is.units(".path", "TriggeredBy")) {
		s.warnings = append(s.warnings, trigger+" will start it again when it is next due")
	}
	s.pauses = len(sockets) == 0 && parseSpan(u.is["RestartUSec"]) >= time.Second
	s.comeback = u.comeback

	units := append(sockets, u.name)
	s.byHand = u.byHand(append([]string{"stop"}, units...)...)
	switch {
	case len(upholders) > 0:
		s.unusable = fmt.Errorf("%s upholds it even against systemctl stop", strings.Join(upholders, ", "))
		s.byHand = u.byHand(append([]string{"stop"}, upholders...)...) + ", and then softstop again"
	case u.is["RefuseManualStop"] == "yes":
		s.unusable = errors.New("the unit refuses a manual stop")
		s.byHand = u.byHand("list-dependencies", "--reverse", u.name) + ", and stop the unit that needs it"
	case os.Geteuid() != 0 && os.Geteuid() != u.manager.Status().EUID:
		s.unusable = fmt.Errorf("only %s may stop the unit", u.manager.User())
	default:
		u.addCommands(s, units)
	}
}

func (u unitAnswer) addCommands(s *service, units []string) {
	stop, dependants := []string{"stop"}, u.is.units(".service", "RequiredBy", "BoundBy", "ConsistsOf")
	if s.restarts == never && len(dependants) > 0 {
		// Nothing calls for more than a plain signal would do, and only units that are bound to it stop with that.
		stop, dependants = append(stop, "--job-mode=ignore-requirements"), u.is.units(".service", "BoundBy")
	}
	dependants = u.active(dependants)
	if len(dependants) > 0 {
		s.stopWarnings = []string{"systemd also stops what depends on it: " + strings.Join(dependants, ", ")}
	}
	s.stop = u.ctl.with(slices.Concat(stop, units)...)
	// A transient unit is forgotten when it stops.
	if u.is["Transient"] != "yes" {
		s.start = u.ctl.with(slices.Concat([]string{"start"}, units, dependants)...)
	}
}

func (u unitAnswer) comeback() string {
	now, _ := u.show("MainPID,SubState")
	replaced := now.mainPID() != 0 && now.mainPID() != u.is.mainPID()
	if replaced || strings.HasPrefix(now["SubState"], "auto-restart") {
		return cameBack(u.String(), now.mainPID())
	}
	return ""
}
