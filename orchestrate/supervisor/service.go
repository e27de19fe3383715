package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// restarts says after which exits a supervisor starts a service again.
type restarts int

const (
	never restarts = iota
	// maybe is after some exits only, or not known.
	maybe
	always
)

// How long to watch for a respawn.
const (
	// shortWatch is for a supervisor that has been told not to respawn.
	shortWatch = 50 * time.Millisecond
	// longWatch leaves time for a wrapper or a stop script to end, after which the supervisor decides.
	longWatch = time.Second
	// slowestRespawn covers a supervisor that looks once a second, first to reap and then to start.
	slowestRespawn = 2200 * time.Millisecond
)

// service is what a supervisor says of the thing that it runs.
type service struct {
	name string
	Settings
	restarts restarts
	// pauses means that it waits before a restart for longer than its stop takes to arrive.
	pauses bool
	// at is the place in the lineage of the process that the supervisor follows, and reach how that relates to the target.
	at    int
	reach reach

	// stop and start are nil if unusable says why they cannot be run. byHand is then the operator's command.
	stop, start   *action.Command
	unusable      error
	byHand        string
	stopAfterExit func(context.Context) error
	// signalsNothing means that stop would leave a running target as it is.
	signalsNothing bool
	// sweeps means that it signals all that is left once the process that it follows has gone.
	sweeps bool
	// kills is false only if stop is known not to kill, and killsAfter is 0 if its time is unknown. remedy says how to
	// make the service fit to stop without a kill.
	kills      bool
	killsAfter time.Duration
	remedy     string
	// timesItself means that the kill comes even after a signal from elsewhere.
	timesItself bool
	unit        *Unit

	// watch is how long after an exit a respawn can be seen, and watchAfterStop the same once stop has succeeded.
	watch, watchAfterStop time.Duration
	comeback              func() string
	warnings              []string
	// stopWarnings hold only if stop is used.
	stopWarnings []string
}

// setSignal records the stop signal, given by name or number, beside the one that the supervisor uses by default.
func (s *Settings) setSignal(text string, standard proc.Signal) {
	s.Signal = standard
	if text != "" {
		s.Signal, _ = proc.ParseSignal(text)
	}
	s.SignalIsDefault = s.Signal == standard
}

// setTimeout records the time after which the supervisor kills.
func (s *Settings) setTimeout(timeout time.Duration) {
	s.Timeout = min(timeout, Forever)
	s.NeverKills = timeout >= Forever
}

// parseExitCodes reads a list of exit codes and signal names, whatever stands between them. A signal counts as a
// shell would give it.
func parseExitCodes(text string) (codes []int) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(` ,"[]`, r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if code, err := strconv.Atoi(word); err == nil {
			codes = append(codes, code)
		} else if sig, err := proc.ParseSignal(word); err == nil {
			codes = append(codes, 128+int(sig))
		}
	}
	return codes
}

// wantsStop reports whether a plain signal would fall short of what the supervisor's stop does.
func (s service) wantsStop() bool { return s.restarts != never || s.Procedure != "" || s.unit != nil }

// stopIsSafe reports whether stop can be used without risking the kill of a target that may not be killed.
// Under a launcher it runs only once the target has gone.
func (s service) stopIsSafe(spared bool) bool { return !spared || !s.kills || s.reach == launched }

func (s service) describeKill() string {
	if s.killsAfter == 0 {
		return "kills it if it takes long"
	}
	return "kills it after " + s.killsAfter.String()
}

// control chooses between a plain signal, the supervisor's stop and a refusal.
func (l *lineage) control(s service) (*Control, error) {
	c := l.newControl(s)
	if s.reach == contained {
		if s.restarts != never {
			c.Respawn = s.watch
			c.warn("it is only a part of %s, which is left running and may start it again", s.name)
		}
		return c, nil
	}
	c.adopt(s)
	if s.stop != nil {
		s.byHand = s.stop.String()
	}
	switch {
	case l.spared && c.CutsAfter > 0:
		return nil, fault.New("%s may not be killed, but once it says that it is stopping, %s %s", l.main, s.name, s.describeKill()).
			Try("run softstop as root, which can hold that off; or %s; or accept that risk with --kill always", s.remedy)
	case !s.wantsStop():
	case s.stop != nil && s.stopIsSafe(l.spared):
		c.useStop(s)
	case s.stop != nil && s.pauses && s.Procedure == "":
		c.useStop(s)
		c.StopsAfterExit = true
	case s.restarts != always, s.reach == launched:
		c.bypassStop(s)
	case s.stop == nil:
		return nil, fault.New("%s would be started again as %s, and %v", l.main, s.name, s.unusable).Try("run: %s", s.byHand)
	default:
		return nil, fault.New("%s may not be killed, but as %s it comes back after a signal, and the supervisor's stop %s", l.main, s.name, s.describeKill()).
			Try("%s; or accept that risk with --kill always, or run: %s", s.remedy, s.byHand)
	}
	return c, nil
}

// newControl returns a control that only signals, and can tell of a respawn.
func (l *lineage) newControl(s service) *Control {
	c := &Control{Name: s.name, Warnings: s.warnings, main: l.main, followed: l.line[s.at], comeback: s.comeback}
	c.relaunched = func() string { return "" }
	if s.reach == launched {
		c.Launcher, c.relaunched = c.followed, l.successor(1, l.line[1].String())
	}
	return c
}

// adopt takes over what holds for a target that is the whole service.
func (c *Control) adopt(s service) {
	c.Settings, c.Start, c.Unit = s.Settings, s.start, s.unit
	c.Sweeps = s.sweeps && s.reach == direct
	uncatchable := slices.Contains([]proc.Signal{proc.KILL, proc.STOP, proc.CONT}, s.Signal)
	meantForWrapper := s.reach != direct && !c.main.Handles(s.Signal)
	if uncatchable || meantForWrapper {
		c.Signal = 0
	}
	if s.timesItself && s.kills {
		c.CutsAfter = s.killsAfter
	}
}

func (c *Control) useStop(s service) {
	c.Stop, c.stopAfterExit, c.Respawn = s.stop, s.stopAfterExit, s.watchAfterStop
	c.Sweeps = s.sweeps && s.reach != launched
	c.Warnings = append(c.Warnings, s.stopWarnings...)
	// After a procedure, a broadcast reaches the server under a wrapper as well as any signal of softstop's would.
	throughWrapper := s.reach == wrapped && s.Procedure != "" && s.Broadcasts
	reaches := s.reach == direct || throughWrapper
	onlyKills := s.Signal == proc.KILL && s.Procedure == ""
	c.StopsAfterExit = !reaches || onlyKills || s.signalsNothing
	if s.kills {
		c.KillsAfter = s.killsAfter
	}
}

// bypassStop leaves a target to a plain signal, though the supervisor's stop would have done more.
func (c *Control) bypassStop(s service) {
	why := "its stop " + s.describeKill()
	if s.stop == nil {
		why = s.unusable.Error()
	}
	if s.Procedure != "" {
		c.warn("it is signalled directly and not by its %s, because %s", s.Procedure, why)
	}
	if s.restarts != never {
		c.Respawn = s.watch
		c.warn("%s may start it again: it is signalled directly, because %s", s.name, why)
	}
}

func (c *Control) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
