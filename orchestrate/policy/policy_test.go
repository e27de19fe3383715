package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/procfs"
)

func mask(signals ...proc.Signal) (bits procfs.Signals) {
	for _, sig := range signals {
		bits |= 1 << (sig - 1)
	}
	return bits
}

func by(sig proc.Signal) config.StageRules {
	return config.StageRules{Actions: []config.Action{{Signal: sig}}}
}

// A given adds one fact to those of a plain program that catches TERM.
type given func(*policy.Facts)

func catches(signals ...proc.Signal) given {
	return func(f *policy.Facts) { f.Process.Caught, f.Process.DiesOfTerm = mask(signals...), len(signals) == 0 }
}

func ignores(signals ...proc.Signal) given {
	return func(f *policy.Facts) { f.Process.Ignored = mask(signals...) }
}

func profile(name string) given {
	return func(f *policy.Facts) { f.Profile = policy.Level{Name: name, Rules: config.BuiltinNamed(name).Rules} }
}

func file(rules config.Rules) given {
	return func(f *policy.Facts) { f.Service = policy.Level{Name: "softstop.yaml", Rules: rules} }
}

func flags(rules config.Rules) given { return func(f *policy.Facts) { f.Flags.Rules = rules } }
func attach(a policy.Attach) given   { return func(f *policy.Facts) { f.Attach = &a } }
func verb(v event.Verb) given        { return func(f *policy.Facts) { f.Verb = v } }

func jvm(f *policy.Facts)       { f.Process.JVM, f.Process.Caught = true, mask(proc.TERM, proc.USR2) }
func reports(f *policy.Facts)   { f.Reports, f.TakesRequest = true, true }
func noAttach(f *policy.Facts)  { f.Flags.NoAttach = true }
func drainOnly(f *policy.Facts) { f.Flags.DrainOnly = true }
func pid1(f *policy.Facts)      { f.Process.Init = true }

func runit(f *policy.Facts) {
	f.Supervisor = &policy.Supervisor{Name: "runit", Once: &policy.Take{Words: policy.Say("sv once"), Guard: policy.Once}}
}

func decide(facts []given) policy.Policy {
	f := policy.Facts{Verb: event.VerbStop, Process: policy.Process{Name: "app", Caught: mask(proc.TERM), Settled: true}}
	for _, add := range facts {
		add(&f)
	}
	return policy.Decide(f)
}

// describe writes each stage as "action timeout", or as "-" if it is skipped, and then every reason, warning and refusal.
func describe(p policy.Policy) (stages, words string) {
	var parts []string
	for _, stage := range p.Planned() {
		words += stage.Reason + "\n"
		if stage.Skipped {
			parts = append(parts, "-")
		} else {
			parts = append(parts, fmt.Sprint(stage.Action, " ", time.Duration(stage.TimeoutMS)*time.Millisecond))
		}
	}
	return strings.Join(parts, " | "), fmt.Sprint(words, p.Warnings, p.Refusal)
}

func TestDecide(t *testing.T) {
	const plain = "- | TERM 10s | KILL 5s"
	usr2 := config.Rules{Drain: by(proc.USR2)}
	script := config.StageRules{Actions: []config.Action{{Exec: "./leave"}}}
	for _, c := range []struct {
		name         string
		facts        []given
		stages, says string
	}{
		{"a plain program", nil, plain, "nothing shows that it has a drain"},
		{"a runtime's handler alone", []given{catches(proc.TERM), func(f *policy.Facts) { f.Process.DiesOfTerm = true }}, plain, "will end it at once"},
		{"no handler", []given{catches()}, plain, "TERM, which will end it at once"},
		{"TERM ignored", []given{catches(), ignores(proc.TERM)}, plain, "it ignores TERM"},
		{"an app that reports", []given{reports}, "socket request 10s | TERM 10s | KILL 5s", "the app reports"},
		{"a flag beats the socket", []given{reports, catches(proc.USR2), flags(usr2)}, "USR2 10s | TERM 10s | KILL 5s", "by flag"},
		{"no drain", []given{reports, flags(config.Rules{Drain: config.StageRules{None: true}})}, plain, "none, by flag"},
		{"an uncaught drain signal", []given{flags(usr2)}, plain, "it does not handle USR2"},
		{"an ignored terminate signal", []given{ignores(proc.HUP), file(config.Rules{Terminate: by(proc.HUP)})}, plain, "it ignores HUP"},
		{"a command", []given{file(config.Rules{Drain: script})}, "exec ./leave 10s | TERM 10s | KILL 5s", "by softstop.yaml"},
		{"a profile", []given{profile("nginx"), catches(proc.QUIT, proc.TERM)}, "QUIT 30s | TERM 10s | KILL 5s", "by the nginx profile"},
		{"a harmful signal", []given{profile("nginx"), flags(usr2)}, plain, "USR2 would harm app"},
		{"a store", []given{profile("redis")}, "- | TERM 15m0s | -", "never killed without --kill always"},
		{"a store that may be killed", []given{profile("redis"), flags(config.Rules{Kill: config.KillAlways})}, "- | TERM 15m0s | KILL 5s", ""},
		{"a JVM before attach", []given{jvm, drainOnly}, "USR2, drain from inside 30s", "only if attach shows"},
		{"a JVM with a handler", []given{jvm, attach(policy.Attach{HandlesUSR2: true})}, "USR2 10s | TERM 10s | KILL 5s", ""},
		{"a JVM with none", []given{jvm, flags(usr2), attach(policy.Attach{})}, plain, "which can crash a JVM"},
		{"a JVM that refuses attach", []given{jvm, attach(policy.Attach{Failure: errors.New("refused")})}, plain, "(refused)"},
		{"a JVM without attach", []given{jvm, noAttach}, plain, "without attach"},
		{"USR2 on trust", []given{jvm, noAttach, flags(usr2)}, "USR2 10s | TERM 10s | KILL 5s", "by flag"},
		{"runit", []given{runit}, "- | sv once, TERM 10s | sv once, KILL 5s", ""},
		{"drain only", []given{reports, drainOnly}, "socket request 10s", ""},
		{"PID 1", []given{pid1, drainOnly}, "-", "[] PID 1 is never signalled"},
		{"kill", []given{reports, verb(event.VerbKill)}, "KILL 5s", ""},
		{"watch", []given{reports, verb(event.VerbWatch)}, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			stages, words := describe(decide(c.facts))
			if stages != c.stages || !strings.Contains(words, c.says) {
				t.Errorf("got %q, want %q with %q in:\n%s", stages, c.stages, c.says, words)
			}
		})
	}
}

func TestBrief(t *testing.T) {
	for want, facts := range map[string][]given{
		"TERM, KILL":                    {profile("redis"), flags(config.Rules{Kill: config.KillAlways})},
		"TERM, never killed":            {profile("redis")},
		"QUIT, TERM, KILL":              {profile("nginx"), catches(proc.QUIT)},
		"USR2 if handled, TERM, KILL":   {jvm, flags(config.Rules{Drain: by(proc.USR2)})},
		"drain from inside, TERM, KILL": {jvm},
	} {
		if got := decide(facts).Brief(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
