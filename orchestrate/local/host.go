// Package local is this machine as an orchestrate.Host.
package local

import (
	"context"
	"sync"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/local/listing"
	"softstop.example/softstop/orchestrate/local/plan"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
)

// Host is this machine.
type Host struct {
	sys      proc.Backend
	file     *config.File
	profiles *profile.Set

	list   *listing.List
	logs   openLogs
	checks checks

	usageMu sync.Mutex
	usage   map[orchestrate.Ref]usage
}

// New returns this machine with the services of a file, which may be nil.
func New(file *config.File) *Host {
	h := &Host{sys: proc.Default(), file: file, profiles: profile.NewSet(file), usage: map[orchestrate.Ref]usage{}}
	h.list = listing.New(h.sys, file, h.profiles)
	return h
}

func (h *Host) finder() *find.Finder { return find.New(h.sys, h.file, h.profiles) }

// Evidence implements orchestrate.Host.
func (h *Host) Evidence(_ context.Context, _, path string) (string, error) {
	return history.ReadEvidence(path)
}

// Prepare implements orchestrate.Host.
func (h *Host) Prepare(_ context.Context, request orchestrate.Request) (orchestrate.Job, error) {
	request.Selection = h.withNames(request.Selection)
	made, err := plan.Make(h.sys, h.file, h.profiles, request)
	if err != nil {
		return nil, err
	}
	j := &job{plan: made, attended: request.Attended}
	if err := busy(proc.Claimed(j.mains())); err != nil {
		j.Close()
		return nil, err
	}
	if request.Attended {
		go h.rememberLogs(made.Targets)
	}
	return j, nil
}

type job struct {
	plan     *plan.Plan
	attended bool
	engine   *engine.Engine
}

// mains lists the processes that the job will signal.
func (j *job) mains() (mains []*proc.Process) {
	for _, t := range j.plan.Pinned {
		if t != nil && j.plan.Verb != event.VerbWatch {
			mains = append(mains, t.Main)
		}
	}
	return mains
}

func busy(taken, by *proc.Process) error {
	if taken == nil {
		return nil
	}
	return fault.New("%s is already being stopped by another softstop, PID %d of %s", taken, by.PID, by.User()).
		Try("follow that stop with softstop watch %d", taken.PID)
}

func (j *job) Plan() event.Plan { return j.plan.Plan }

func (j *job) Start(emit func(event.Event)) error {
	if err := j.plan.Check(); err != nil {
		return err
	}
	if err := busy(proc.Claim(j.mains())); err != nil {
		return err
	}
	j.plan.Begin()
	j.engine = engine.Start(j.plan.Verb, j.plan.Specs, j.attended, emit)
	return nil
}

func (j *job) Send(command event.Command) {
	if j.engine != nil {
		j.engine.Send(command)
	}
}

func (j *job) Close() { j.plan.Close() }
