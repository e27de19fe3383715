package policy_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
)

func TestARestartHoldsClients(t *testing.T) {
	const ten = 10 * time.Second
	on := func(l policy.Listens) given { return func(f *policy.Facts) { f.Listens = l } }
	leave := config.StageRules{Actions: []config.Action{{Exec: "leave"}, {Signal: proc.Signal(syscall.SIGUSR1)}}}
	for _, c := range []struct {
		name    string
		facts   []given
		actions string
		hold    time.Duration
		refused string
	}{
		{"a plain server", nil, "hold new clients, finish requests / TERM", ten, ""},
		{"one with no handler", []given{catches()}, "hold new clients, end keep-alive, finish requests / TERM", ten, ""},
		{"a JVM whose server the agent knows", []given{jvm, attach(policy.Attach{Quiesces: true, Serves: true})},
			"hold new clients, drain from inside / TERM", ten, ""},
		{"a JVM with another server", []given{jvm, attach(policy.Attach{Quiesces: true})},
			"hold new clients, end keep-alive, drain from inside / TERM", ten, ""},
		{"a proxy", []given{profile("nginx"), catches(proc.QUIT, proc.TERM)}, "hold new clients, empty the queue, QUIT / TERM", ten, ""},
		{"an app that reports", []given{reports}, "hold new clients, empty the queue, socket request / TERM", ten, ""},
		{"one that pauses", []given{reports, func(f *policy.Facts) { f.Pause = new(time.Second) }},
			"socket request, until its pause ends, hold new clients / TERM", ten, ""},
		{"one that may pause, in a roll", []given{reports, func(f *policy.Facts) { f.Rolling = true }}, "socket request / hold new clients, TERM", ten, ""},
		{"a store", []given{profile("redis")}, "wait / hold new clients, TERM", ten, ""},
		{"after leaving a balancer", []given{file(config.Rules{Drain: leave}), catches(proc.Signal(syscall.SIGUSR1))},
			"exec leave, hold new clients, empty the queue, USR1 / TERM", ten, ""},
		{"the flag beats the file", []given{file(config.Rules{Hold: new(time.Hour)}), flags(config.Rules{Hold: new(time.Minute)})},
			"hold new clients, finish requests / TERM", time.Minute, ""},
		{"no hold", []given{reports, flags(config.Rules{Hold: new(time.Duration(0))})}, "socket request / TERM", 0, "hold is 0"},
		{"no drain", []given{flags(config.Rules{Drain: config.StageRules{None: true}})}, "wait / TERM", 0, "the drain is none"},
		{"no root", []given{reports, on(policy.Listens{Ports: []string{":80"}, NoHold: "that takes root"})}, "socket request / TERM", 0, "takes root"},
		{"a unix socket", []given{reports, on(policy.Listens{Unix: true})}, "socket request / TERM", 0, "unix socket"},
		{"a worker", []given{on(policy.Listens{})}, "wait / TERM", 0, ""},
		{"a stop", []given{reports, verb(event.VerbStop)}, "socket request / TERM", 0, ""},
	} {
		p := decide(append([]given{verb(event.VerbRestart), on(policy.Listens{Ports: []string{":80"}})}, c.facts...))
		actions := p.Drain.Words().Label + " / " + p.Terminate.Words().Label
		warnings := strings.Join(p.Warnings, "; ")
		warns := strings.Contains(warnings, "will be refused") == (c.refused != "") && strings.Contains(warnings, c.refused)
		if actions != c.actions || p.Hold != c.hold || !warns {
			t.Errorf("%s: %s, a hold of %s, and the warnings %q", c.name, actions, p.Hold, warnings)
		}
	}
}
