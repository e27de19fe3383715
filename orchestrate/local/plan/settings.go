package plan

import (
	"strings"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc/fault"
)

// The defaults, which a profile, the file and the flags override in that order.
const (
	defaultTimeout   = 10 * time.Second
	defaultMaxExtend = 5 * time.Minute
)

func defaults() config.Rules {
	return config.Rules{
		Role: config.App, Kill: config.KillAuto,
		Drain: config.StageRules{Timeout: new(defaultTimeout)}, Terminate: config.StageRules{Timeout: new(defaultTimeout)},
	}
}

// FlagRules reads the settings into the rules that beat all others.
func FlagRules(s orchestrate.Settings) (rules config.Rules, err error) {
	rules.Drain.Timeout, rules.Terminate.Timeout = s.DrainTimeout, s.TermTimeout
	rules.Drain.None = strings.EqualFold(strings.TrimSpace(s.Drain), "none")
	for _, flag := range []struct {
		name, text string
		stage      *config.StageRules
	}{{"--drain", s.Drain, &rules.Drain}, {"--term", s.Term, &rules.Terminate}} {
		if flag.text == "" || flag.stage.None {
			continue
		}
		sig, err := config.ParseStageSignal(flag.text)
		if err != nil {
			return rules, fault.In(flag.name, err)
		}
		flag.stage.Actions = []config.Action{{Signal: sig}}
	}
	if s.Kill != "" {
		if rules.Kill, err = config.ParseKill(s.Kill); err != nil {
			return rules, fault.In("--kill", err)
		}
	}
	switch {
	case s.Parallel < 0:
		err = fault.New("--parallel: %d is negative", s.Parallel).Try("give the most targets to stop at a time")
	case s.DrainOnly && rules.Drain.None:
		err = fault.New("--drain-only with --drain none leaves nothing to do").Try("drop one of them")
	}
	return rules, err
}
