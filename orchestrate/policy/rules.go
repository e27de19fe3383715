package policy

import (
	"strings"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc/fault"
)

// rules are the levels laid over one another, with every timeout set.
type rules struct {
	config.Rules
	drainFrom, terminateFrom origin
	// sparedBy is the supervisor, if it is the level that has turned the kill off.
	sparedBy string
}

// origin is the level that has given a stage its actions.
type origin struct {
	// operator means a flag or a service of the file.
	operator bool
	// text is "" for the default.
	text string
}

// merge lays each of these over the one before: the defaults, the profile, the supervisor, the file and the flags.
func merge(f Facts) rules {
	r := rules{Rules: config.Rules{Role: config.App, Kill: config.KillAuto}}
	r.Drain.Timeout, r.Terminate.Timeout = new(defaultTimeout), new(defaultTimeout)
	r.lay(f.Profile.Rules, origin{text: "by the " + f.Profile.Name + " profile"})
	r.laySupervisor(f)
	r.lay(f.Service.Rules, origin{operator: true, text: "by " + f.Service.Name})
	r.lay(f.Flags.Rules, origin{operator: true, text: "by flag"})
	return r
}

func (r *rules) lay(level config.Rules, from origin) {
	r.Rules = level.Over(r.Rules)
	onlyWaits := level.Drain.Until != "" && !r.Drain.Decided()
	if level.Drain.Decided() || onlyWaits {
		r.drainFrom = from
	}
	if level.Terminate.Decided() {
		r.terminateFrom = from
	}
	if level.Kill != "" {
		r.sparedBy = ""
	}
}

func (r rules) spared() string {
	switch {
	case r.sparedBy != "":
		return r.sparedBy + " never kills it"
	case r.Kill == config.KillNever:
		return "it is never killed, as asked"
	case r.Kill == config.KillAuto && r.Role == config.Store:
		return "a data store is never killed without --kill always"
	}
	return ""
}

// ReadFlags checks the command line's settings.
func ReadFlags(s orchestrate.Settings) (flags Flags, err error) {
	flags = Flags{MaxExtend: s.MaxExtend, DrainOnly: s.DrainOnly, NoAttach: s.NoAttach}
	flags.Drain.Timeout, flags.Terminate.Timeout, flags.OKExit = s.DrainTimeout, s.TermTimeout, s.OKExit
	flags.Hold = s.Hold
	if strings.EqualFold(strings.TrimSpace(s.Drain), "none") {
		flags.Drain.None = true
	} else if flags.Drain.Actions, err = readSignal("--drain", s.Drain); err != nil {
		return flags, err
	}
	if flags.Terminate.Actions, err = readSignal("--term", s.Term); err != nil {
		return flags, err
	}
	if s.Until != "" {
		if flags.Drain.Until, err = config.ParseCondition(s.Until); err != nil {
			return flags, fault.In("--until", err)
		}
	}
	if s.Kill != "" {
		if flags.Kill, err = config.ParseKill(s.Kill); err != nil {
			return flags, fault.In("--kill", err)
		}
	}
	switch {
	case s.Parallel < 0:
		return flags, fault.New("--parallel: %d is negative", s.Parallel).Try("give the most targets to stop at a time")
	case s.Delay != nil && s.Parallel == 0:
		return flags, fault.New("--delay is a pause between targets, and all would go at once").Try("add --parallel 1")
	case s.Until != "" && flags.Drain.None:
		return flags, fault.New("--until ends a drain, and --drain none leaves none").Try("drop one of them")
	case s.DrainOnly && flags.Drain.None:
		return flags, fault.New("--drain-only with --drain none leaves nothing to do").Try("drop one of them")
	}
	return flags, nil
}

func readSignal(flag, text string) ([]config.Action, error) {
	if text == "" {
		return nil, nil
	}
	sig, err := config.ParseStageSignal(text)
	if err != nil {
		return nil, fault.In(flag, err)
	}
	return []config.Action{{Signal: sig}}, nil
}
