package plan

import (
	"fmt"
	"path/filepath"
	"slices"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/pinned"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// ruling is the rules for one target, and where they come from.
type ruling struct {
	config.Rules
	DrainFrom, TerminateFrom pinned.Source
	// Master is set for a worker of a server that has a profile.
	Master   *proc.Process
	Warnings []string
}

// Spared reports whether the target is not to be killed.
func (r ruling) Spared() bool {
	return r.Kill == config.KillNever || r.Kill == config.KillAuto && r.Role == config.Store
}

// rule merges the flags, the service, the profile and the defaults.
func rule(f *find.Finder, found find.Found, flags config.Rules) (r ruling) {
	r.Rules = defaults()
	apply := func(rules config.Rules, source pinned.Source) {
		r.Rules = rules.Over(r.Rules)
		if rules.Drain.Decided() || rules.Drain.Until != "" && !r.Drain.Decided() {
			r.DrainFrom = source
		}
		if rules.Terminate.Decided() {
			r.TerminateFrom = source
		}
	}
	if known := f.ProfileOf(found.Main, found.Service); known != nil {
		rules := config.Rules{Role: known.Role, Kill: known.Kill, Harmful: known.Harmful}
		// A worker means other things by its master's signals.
		if r.Master = masterOf(f, found.Main, known); r.Master == nil {
			rules, r.Warnings = profile.Adapt(known, found.Main)
		}
		apply(rules, pinned.Source{Text: "by the " + known.Name + " profile"})
	}
	if found.Service != nil {
		apply(found.Service.Rules, pinned.Source{Explicit: true, Text: "by " + filepath.Base(f.File.Path)})
	}
	apply(flags, pinned.Source{Explicit: true, Text: "by flag"})
	if r.DrainFrom.Explicit {
		r.Warnings = nil // they are about the profile's drain
	}
	return r
}

// masterOf returns the master of a worker, or nil. A parent that only has the server's command among its arguments is
// none, and nor is the old master over the new one that an upgrade has started, which has workers of its own.
func masterOf(f *find.Finder, p *proc.Process, profile *config.Profile) *proc.Process {
	parent := f.Get(p.Stat().PPID)
	sameServer := func(other *proc.Process) bool {
		return other.Kind() == proc.Ordinary && f.Profiles.Recognise(other) == profile &&
			(other.Exe() == p.Exe() || other.Exe() == "" || p.Exe() == "")
	}
	if !sameServer(parent) || slices.ContainsFunc(f.ChildrenOf(p), sameServer) {
		return nil
	}
	return parent
}

func refuseHarm(name string, r ruling) error {
	for _, a := range slices.Concat(r.Drain.Actions, r.Terminate.Actions) {
		if harm, ok := r.Harmful[a.Signal]; ok {
			return fault.New("%s would harm %s: %s", a.Signal, name, harm).Try("leave the signal out, and its profile picks the right one")
		}
	}
	return nil
}

// StopsBy says in a few words how a process would be stopped.
func StopsBy(f *find.Finder, found find.Found, flags config.Rules) string {
	r := rule(f, found, flags)
	t := &pinned.Target{Main: found.Main, Rules: r.Rules, DrainFrom: r.DrainFrom, TerminateFrom: r.TerminateFrom}
	text := ""
	if drain, _ := t.PlanDrain(); drain.Skipped == "" && len(drain.Actions) > 0 {
		if text = drain.Actions[0].Label; !r.Drain.Decided() {
			text += "?"
		}
		text += ", "
	}
	terminate, _ := t.PlanTerminate()
	_, label := terminate.Describe()
	if r.Spared() {
		return fmt.Sprintf("%s%s, never killed", text, label)
	}
	return fmt.Sprintf("%s%s, KILL", text, label)
}
