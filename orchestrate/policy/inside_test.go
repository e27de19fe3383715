package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
)

func TestDrainFromInside(t *testing.T) {
	const inside, gate = "drain from inside", "hold new clients of :80"
	agent := attach(policy.Attach{Quiesces: true})
	handler := attach(policy.Attach{Quiesces: true, HandlesUSR2: true})
	port := func(f *policy.Facts) { f.Listens.Ports = []string{":80"} }
	drain := func(rules config.StageRules) given { return file(config.Rules{Drain: rules}) }
	for _, c := range []struct {
		name        string
		facts       []given
		drain, says string
	}{
		{"before attach", nil, inside + " 30s", "only if attach shows that the app handles it; that cannot be undone"},
		{"with the agent", []given{agent}, inside + " 30s", ""},
		{"with no agent", []given{attach(policy.Attach{})}, "-", ""},
		{"after the app's handler", []given{handler, port}, "USR2, " + inside + " 30s", ""},
		{"a server", []given{port, agent}, gate + ", " + inside + " 30s", ""},
		{"after a command", []given{agent, drain(config.StageRules{Actions: []config.Action{{Exec: "leave"}}})}, "leave, " + inside + " 30s", ""},
		{"a signal that would crash it", []given{agent, drain(by(proc.USR2))}, inside + " 30s", "which can crash a JVM"},
		{"another signal", []given{agent, catches(proc.HUP), drain(by(proc.HUP))}, "HUP 10s", ""},
		{"a wait of its own", []given{agent, drain(config.StageRules{Until: config.Exit})}, "until exit 15m0s", ""},
		{"a timeout", []given{agent, drain(config.StageRules{Timeout: new(time.Second)})}, inside + " 1s", ""},
		{"none", []given{agent, drain(config.StageRules{None: true})}, "-", ""},
		{"the library", []given{reports}, "socket request 10s", ""},
		{"a store", []given{agent, profile("kafka")}, "-", ""},
		{"drain only", []given{agent, drainOnly}, "-", ""},
		{"drain only, with a handler", []given{handler, drainOnly}, "USR2, " + inside + " 30s", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			stages, words := describe(decide(append([]given{jvm}, c.facts...)))
			got, _, _ := strings.Cut(stages, " | ")
			if !strings.HasSuffix(got, c.drain) || !strings.Contains(words, c.says) {
				t.Errorf("got %q, want %q with %q in:\n%s", got, c.drain, c.says, words)
			}
		})
	}
}

func TestOnlyAServerThatTheAgentKnowsIsDrainedFromInsideFirst(t *testing.T) {
	for _, known := range []bool{true, false} {
		port := func(f *policy.Facts) { f.Listens.Ports = []string{":80"} }
		actions := decide([]given{jvm, port, attach(policy.Attach{Quiesces: true, Serves: known})}).Drain.Actions
		quiet := slices.Index(actions, policy.Action(policy.Await{Until: policy.Quiet}))
		answered := slices.Index(actions, policy.Action(policy.Await{Until: config.Answered}))
		if quiet < 0 || answered < 0 || (quiet < answered) != known {
			t.Errorf("known is %v, and the actions are %v", known, actions)
		}
	}
}
