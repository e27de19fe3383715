package config

import (
	"cmp"
	"maps"
	"slices"

	"softstop.example/softstop/proc"
)

// Over returns base with every field that r sets replaced. Clean exit codes and harmful signals add up.
func (r Rules) Over(base Rules) Rules {
	out := Rules{
		Role:             cmp.Or(r.Role, base.Role),
		Drain:            r.Drain.over(base.Drain),
		Terminate:        r.Terminate.over(base.Terminate),
		Kill:             cmp.Or(r.Kill, base.Kill),
		OKExit:           slices.Concat(r.OKExit, base.OKExit),
		Hold:             cmp.Or(r.Hold, base.Hold),
		StrandsKeepAlive: r.StrandsKeepAlive || base.StrandsKeepAlive,
		Idle:             cmp.Or(r.Idle, base.Idle),
		Jobs:             cmp.Or(r.Jobs, base.Jobs),
		Rest:             max(r.Rest, base.Rest),
	}
	if len(r.Harmful)+len(base.Harmful) > 0 {
		out.Harmful = map[proc.Signal]string{}
		maps.Copy(out.Harmful, base.Harmful)
		maps.Copy(out.Harmful, r.Harmful)
	}
	return out
}

// Decided reports whether the stage says what to do, and not only for how long.
func (s StageRules) Decided() bool { return s.None || len(s.Actions) > 0 }

func (s StageRules) over(base StageRules) StageRules {
	s.Timeout = cmp.Or(s.Timeout, base.Timeout)
	// A condition and a limit describe one action, and say nothing true of another.
	if !s.Decided() {
		s.None, s.Actions = base.None && s.Until == "", base.Actions
		s.Until, s.Limit = cmp.Or(s.Until, base.Until), cmp.Or(s.Limit, base.Limit)
	}
	return s
}
