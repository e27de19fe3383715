package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
)

// A setting changes a supervisor whose defaults are TERM and a minute, and which has no need of its own stop.
type setting func(*policy.Supervisor)

func supervised(settings ...setting) given {
	return func(f *policy.Facts) {
		f.Supervisor = &policy.Supervisor{Name: "unit"}
		f.Supervisor.Settings = supervisor.Settings{Signal: proc.TERM, SignalIsDefault: true, Timeout: time.Minute}
		for _, set := range settings {
			set(f.Supervisor)
		}
	}
}

func stops(s *policy.Supervisor) {
	s.Stop, s.KillsAfter = &policy.SupervisorStop{Words: policy.Say("stop")}, s.Timeout
}
func hasty(s *policy.Supervisor)      { s.Timeout = time.Second }
func cuts(s *policy.Supervisor)       { s.CutsAfter = s.Timeout }
func neverKills(s *policy.Supervisor) { s.NeverKills = true }
func execStop(s *policy.Supervisor)   { s.Procedure = "ExecStop" }
func broadcasts(s *policy.Supervisor) { s.Broadcasts, s.HasChildren = true, true }
func notified(s *policy.Supervisor)   { s.Notified = true }
func afterExit(s *policy.Supervisor)  { s.StopsAfterExit = true }
func likePM2(s *policy.Supervisor)    { s.Signal = proc.INT }

func chooses(sig proc.Signal) setting {
	return func(s *policy.Supervisor) { s.Signal, s.SignalIsDefault = sig, false }
}

func TestASupervisorRanksBetweenTheProfileAndTheFile(t *testing.T) {
	all := catches(proc.TERM, proc.INT, proc.HUP)
	byHUP := config.Rules{Terminate: by(proc.HUP), Harmful: map[proc.Signal]string{proc.QUIT: "loses data"}}
	profileHUP := func(f *policy.Facts) { f.Profile = policy.Level{Name: "shop", Rules: byHUP} }
	script := config.Rules{Terminate: config.StageRules{Actions: []config.Action{{Exec: "./leave"}}}}
	brief := config.Rules{Terminate: config.StageRules{Timeout: new(2 * time.Second)}}
	for _, c := range []struct {
		name         string
		facts        []given
		stages, says string
	}{
		{"its time", []given{supervised()}, "TERM 1m0s | KILL 5s", ""},
		{"a short time", []given{supervised(hasty)}, "TERM 10s | KILL 5s", ""},
		{"the file's time", []given{supervised(), file(brief)}, "TERM 2s | KILL 5s", ""},
		{"its signal", []given{supervised(chooses(proc.INT)), profileHUP}, "INT 1m0s | KILL 5s", "by unit"},
		{"a harmful signal", []given{supervised(chooses(proc.QUIT)), profileHUP}, "HUP 1m0s | KILL 5s", "by the shop profile"},
		{"the file's signal", []given{supervised(chooses(proc.INT)), file(byHUP)}, "HUP 1m0s | KILL 5s", "by softstop.yaml"},
		{"a default that is caught", []given{supervised(likePM2), all}, "INT 1m0s | KILL 5s", ""},
		{"a default that is not", []given{supervised(likePM2)}, "TERM 1m0s | KILL 5s", ""},
		{"no kill", []given{supervised(neverKills)}, "TERM 1m0s | -", "unit never kills it"},
		{"a kill by flag", []given{supervised(neverKills), flags(config.Rules{Kill: config.KillAlways})}, "TERM 1m0s | KILL 5s", ""},
		{"the kill command", []given{supervised(neverKills), verb(event.VerbKill)}, "KILL 5s", ""},
		{"a kill that cannot be held off", []given{supervised(hasty, cuts)}, "TERM 10s | KILL 5s", "kills it after 1s"},

		{"its stop", []given{supervised(stops)}, "stop 1m0s | KILL 5s", "unit"},
		{"a stop with its signal", []given{supervised(stops, chooses(proc.INT)), all, profileHUP}, "stop 1m0s | KILL 5s", "unit"},
		{"a hasty stop", []given{supervised(hasty, stops)}, "TERM, until exit, stop 10s | KILL 5s", "would kill it after 1s"},
		{"a stop and the profile", []given{supervised(stops), all, profileHUP}, "HUP, until exit, stop 1m0s | KILL 5s", "shop profile"},
		{"a stop and the file", []given{supervised(stops, execStop), file(script)}, "exec ./leave, until exit, stop 1m0s | KILL 5s", ""},
		{"a stop that is not caught", []given{supervised(stops, likePM2)}, "TERM, until exit, stop 1m0s | KILL 5s", "does not handle"},
		{"ExecStop and the profile", []given{supervised(stops, execStop), all, profileHUP}, "stop 1m0s | KILL 5s", ""},
		{"a hasty ExecStop", []given{supervised(hasty, stops, execStop)}, "stop 10s | KILL 5s", "belongs in a drain"},
		{"a stop for all", []given{supervised(stops, broadcasts)}, "TERM, until exit, stop 1m0s | KILL 5s", "children too"},
		{"a stop for all, and no handler", []given{catches(), supervised(stops, broadcasts)}, "TERM, until exit, stop 1m0s | KILL 5s", "children too"},
		{"a stop that can be extended", []given{supervised(stops, broadcasts, notified)}, "stop 1m0s | KILL 5s", ""},
		{"a stop for a wrapper", []given{supervised(stops, afterExit)}, "TERM 1m0s | KILL 5s", "stop follows once it has gone"},
	} {
		t.Run(c.name, func(t *testing.T) {
			stages, words := describe(decide(c.facts))
			if strings.TrimPrefix(stages, "- | ") != c.stages || !strings.Contains(words, c.says) {
				t.Errorf("got %q, want %q with %q in:\n%s", stages, c.stages, c.says, words)
			}
		})
	}
}

func TestAnEndByTheSupervisorsSignalIsClean(t *testing.T) {
	got := decide([]given{supervised(chooses(proc.QUIT), func(s *policy.Supervisor) { s.OKExit = []int{3} })}).OKExit
	if !slices.Equal(got, []int{3, 131}) {
		t.Errorf("got %v", got)
	}
}
