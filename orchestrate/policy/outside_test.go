package policy_test

import (
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
)

func onPort(f *policy.Facts)    { f.Listens.Ports = []string{":80"} }
func onUnix(f *policy.Facts)    { f.Listens.Unix = true }
func onUDP(f *policy.Facts)     { f.Listens.UDP = true }
func ungated(f *policy.Facts)   { f.Listens.NoGate = "that takes root" }
func cutBefore(f *policy.Facts) { f.Process.CutBefore = true }

func until(condition config.Condition) given {
	return flags(config.Rules{Drain: config.StageRules{Until: condition}})
}

func TestTheDrainFromOutside(t *testing.T) {
	const outside = "hold new clients of :80, finish requests 30s"
	leave := file(config.Rules{Drain: config.StageRules{Actions: []config.Action{{Exec: "./leave"}}}})
	for _, c := range []struct {
		name        string
		facts       []given
		drain, says string
	}{
		{"a server", []given{onPort}, outside, "nothing shows that it has a drain"},
		{"after a command", []given{onPort, leave}, "exec ./leave, " + outside, "by softstop.yaml"},
		{"in place of a signal that it does not catch", []given{onPort, flags(config.Rules{Drain: by(proc.USR2)})}, outside, "does not handle USR2"},
		{"with a timeout", []given{onPort, flags(config.Rules{Drain: config.StageRules{Timeout: new(time.Second)}})}, "hold new clients of :80, finish requests 1s", ""},
		{"turned off", []given{onPort, flags(config.Rules{Drain: config.StageRules{None: true}})}, "-", "none, by flag"},
		{"no rights", []given{onPort, ungated}, "finish requests 30s", "cannot be held (that takes root), so the drain waits for a quiet moment"},
		{"a unix socket", []given{onUnix}, "finish requests 30s", "clients of a unix socket cannot be held"},
		{"UDP too", []given{onPort, onUDP}, outside, "UDP traffic cannot be seen"},
		{"UDP alone", []given{onUDP}, "-", ""},
		{"an app that reports", []given{onPort, reports}, "socket request 10s", ""},
		{"a proxy", []given{onPort, profile("nginx"), catches(proc.QUIT)}, "QUIT 30s", ""},
		{"gunicorn", []given{onPort, profile("gunicorn")}, "hold new clients of :80, empty the queue, TERM 35s", "by the gunicorn profile"},
		{"uwsgi", []given{onPort, profile("uwsgi")}, outside, "by the uwsgi profile"},
		{"a store", []given{onPort, profile("redis")}, "-", ""},
		{"a store of the file", []given{onPort, file(config.Rules{Role: config.Store})}, "-", ""},
		{"a store, as asked", []given{onPort, profile("redis"), until(config.Answered)}, outside, ""},
		{"until exit", []given{onPort, until(config.Exit)}, "until exit 15m0s", "by flag"},
		{"drain only", []given{onPort, drainOnly}, "-", "would end with softstop"},
		{"drain only, after a command", []given{onPort, drainOnly, leave}, "exec ./leave, finish requests 30s", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			stages, words := describe(decide(c.facts))
			if drain, _, _ := strings.Cut(stages, " | "); drain != c.drain || !strings.Contains(words, c.says) {
				t.Errorf("got %q, want %q with %q in:\n%s", drain, c.drain, c.says, words)
			}
		})
	}
}

func TestOnlyAServerThatWouldCutItsRequestsHasItsKeptConnectionsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		facts []given
		want  bool
	}{
		"a handler":                 {nil, false},
		"no handler":                {[]given{catches()}, true},
		"a handler that cut before": {[]given{cutBefore}, true},
		"an uncaught signal":        {[]given{flags(config.Rules{Terminate: by(proc.INT)})}, true},
		"a caught signal":           {[]given{catches(proc.INT), flags(config.Rules{Terminate: by(proc.INT)})}, false},
		"a profile that only waits": {[]given{profile("uwsgi"), catches(proc.INT)}, true},
	} {
		if got := decide(append(c.facts, onPort)).Clients.Cut; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
