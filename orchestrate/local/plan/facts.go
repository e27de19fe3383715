package plan

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
)

// gather reads the facts that need no pin and no supervisor. master is set for a worker of a server that has a profile.
func gather(f *find.Finder, found find.Found, verb event.Verb, flags policy.Flags) (facts policy.Facts, master *proc.Process) {
	facts = policy.Facts{Verb: verb, Flags: flags, Process: pinned.Describe(found.Name(), found.Main)}
	if found.Service != nil {
		facts.Service = policy.Level{Name: filepath.Base(f.File.Path), Rules: found.Service.Rules}
	}
	known := f.ProfileOf(found.Main, found.Service)
	if known == nil {
		return facts, nil
	}
	facts.Profile.Name = known.Name
	master = masterOf(f, found.Main, known)
	if master == nil {
		facts.Profile.Rules, facts.Profile.Warnings = profile.Adapt(known, found.Main)
	} else { // a worker means other things by its master's signals
		facts.Profile.Rules = config.Rules{Role: known.Role, Kill: known.Kill, Harmful: known.Harmful}
	}
	return facts, master
}

// masterOf returns the master of a worker, or nil. A parent that only has the server's command among its arguments is
// none, and nor is the old master over the new one that an upgrade has started, which has workers of its own.
func masterOf(f *find.Finder, p *proc.Process, known *config.Profile) *proc.Process {
	parent := f.Get(p.Stat().PPID)
	sameServer := func(other *proc.Process) bool {
		sameExe := other.Exe() == p.Exe() || other.Exe() == "" || p.Exe() == ""
		return other.Kind() == proc.Ordinary && f.Profiles.Recognise(other) == known && sameExe
	}
	if !sameServer(parent) || slices.ContainsFunc(f.ChildrenOf(p), sameServer) {
		return nil
	}
	return parent
}

func supervisorFacts(c *supervisor.Control, hasChildren bool) *policy.Supervisor {
	words := func(command *action.Command, verb string) policy.Words {
		return policy.Words{Text: command.String(), Label: path.Base(command.Argv[0]) + " " + verb}
	}
	facts := &policy.Supervisor{
		Name: c.Name, Settings: c.Settings, StopsAfterExit: c.StopsAfterExit, KillsAfter: c.KillsAfter, CutsAfter: c.CutsAfter,
		Notified: c.Unit != nil && c.Unit.Notified, Launched: c.Launcher != nil, HasChildren: hasChildren, Warnings: c.Warnings,
	}
	if c.Once != nil {
		facts.Once = &policy.Take{Words: words(c.Once, "once"), Guard: policy.Once, Required: true}
	}
	if c.Stop != nil {
		facts.Stop = &policy.SupervisorStop{Words: words(c.Stop, "stop")}
	}
	return facts
}

// StopsBy says in a few words how a process would be stopped. ports are those that it listens on.
func StopsBy(f *find.Finder, found find.Found, ports []string, flags policy.Flags) string {
	facts, _ := gather(f, found, event.VerbStop, flags)
	facts.Listens.Ports = slices.DeleteFunc(slices.Clone(ports), func(port string) bool { return strings.HasSuffix(port, "/udp") })
	return policy.Decide(facts).Brief()
}
