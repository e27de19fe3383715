// Package config reads softstop.yaml, and holds the built-in program profiles in the same schema.
package config

import (
	"regexp"
	"slices"
	"time"

	"softstop.example/softstop/proc"
)

// File is a softstop.yaml. Every path in it has been made absolute.
type File struct {
	// Path is absolute, and Source is the file as it was read. Together they carry it to another host.
	Path   string
	Source []byte
	// Services are in the file's order. Their dependencies exist and have no cycle.
	Services []*Service
	// Profiles are the file's own, which come before the built-in ones. One with a built-in's name is already laid over it.
	Profiles []*Profile
}

// Service returns the service of that name, or nil. f may be nil.
func (f *File) Service(name string) *Service {
	if f != nil {
		for _, s := range f.Services {
			if s.Name == name {
				return s
			}
		}
	}
	return nil
}

// Here lists the services that are on this machine. f may be nil.
func (f *File) Here() []*Service {
	if f == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Services), func(s *Service) bool { return s.Elsewhere })
}

// Suggest returns the name of the service that a mistyped name is nearest to, or "". f may be nil.
func (f *File) Suggest(name string) string {
	if f == nil {
		return ""
	}
	names := make([]string, len(f.Services))
	for i, s := range f.Services {
		names[i] = s.Name
	}
	return Nearest(name, names)
}

// Service is one entry under "services".
type Service struct {
	Name      string
	Selector  proc.Selector
	DependsOn []string
	Hosts     []string
	// Elsewhere means that the service is not on this machine, so its selectors say nothing of a process here.
	Elsewhere bool
	// Profile names the profile to use in place of the detected one, or is NoProfile.
	Profile string
	Rules

	// Start is a shell command, or "" if the service cannot be started.
	Start string
	// StartUser is whom Start runs as, where that is not the selector's user.
	StartUser string
	Dir       string
	Env       map[string]string
	Log       string
	Ready     Ready
	// Check must pass before a restart stops anything. Its None turns off the profile's check too.
	Check Commands
	// AfterStart runs once a start has made the service ready.
	AfterStart Commands
}

// Commands are shell commands and requests, which run one after another within Timeout.
type Commands struct {
	None    bool
	Actions []Action
	Timeout time.Duration
}

// NoProfile turns detection off for a service.
const NoProfile = "none"

// Ready says when a started service is ready. At most one of its checks is set.
type Ready struct {
	Port    proc.Port
	HTTP    *HTTP
	Exec    string
	Timeout time.Duration
}

// Given reports whether the file says how to tell that the service is ready.
func (r Ready) Given() bool { return r.Port.Number != 0 || r.HTTP != nil || r.Exec != "" }

// HasReadyCheck reports whether anything but its running shows the service to be ready. The port that selects it does.
func (s *Service) HasReadyCheck() bool { return s.Ready.Given() || s.Selector.Port.Number != 0 }

// Profile says how to recognise a program and how to stop it.
type Profile struct {
	Name string
	// A process is the program if it has one of the names, where any are given, and matches, where that is given.
	Process []string
	Match   *regexp.Regexp
	// Except rules out a command line, such as that of a tool which shares the server's executable.
	Except *regexp.Regexp
	// Check is a script that tests the program's configuration. It gets the program as $0, and its options.
	Check string
	Rules
	// Own is the part of Rules that the file gave. It beats what is read from the program's own configuration.
	Own Rules
	// InheritsProcess is set on a file's profile whose Process is that of the built-in one.
	InheritsProcess bool
}

// Rules say how to stop something. What is left zero is decided by the next level: flag, service, profile, default.
type Rules struct {
	Role             Role
	Drain, Terminate StageRules
	Kill             Kill
	// OKExit lists the exit codes that are clean, besides 0 and 128 plus a signal that was sent.
	OKExit []int
	// Hold is how long new clients wait for the new process in a restart.
	Hold *time.Duration
	// Harmful signals refuse the plan. The value says what the signal does to the program.
	Harmful map[proc.Signal]string
	// Idle matches the title of a process that has no work in hand. Its client connections do not count.
	Idle *regexp.Regexp
	// Jobs is set for a worker, whose jobs in hand are counted.
	Jobs *Jobs
	// Rest is how long it must stay down in a restart. No file gives it.
	Rest time.Duration
	// StrandsKeepAlive means that its own drain leaves idle connections open and unread. No file gives it.
	StrandsKeepAlive bool
}

// Jobs says how to count a worker's jobs in hand.
type Jobs struct {
	// Title matches the title of a process that has one job, or as many as the first group says. Without it, each busy
	// child of the main process has one.
	Title *regexp.Regexp
}

// Role orders targets that have no declared order.
type Role string

// The roles, in the order in which they stop.
const (
	Proxy Role = "proxy"
	App   Role = "app"
	Store Role = "store"
)

// Kill says who may be killed.
type Kill string

// The kill policies. KillAuto spares data stores.
const (
	KillAuto   Kill = "auto"
	KillAlways Kill = "always"
	KillNever  Kill = "never"
)

// StageRules are what one level says of the drain or the terminate stage.
type StageRules struct {
	// None skips the drain, or makes the terminate stage send nothing.
	None bool
	// Actions run one after another.
	Actions []Action
	Until   Condition
	Timeout *time.Duration
	// Limit is how long the program itself waits before it cuts its requests.
	Limit *time.Duration
}

// Condition ends a drain.
type Condition string

// The conditions.
const (
	// Answered holds when no request is in flight.
	Answered Condition = "answered"
	// Accepted holds when no client waits in the accept queue. No file gives it.
	Accepted Condition = "accepted"
	// NoConnections holds when no client is connected, idle ones aside.
	NoConnections Condition = "no-connections"
	// Idle holds when the title of the main process matches Rules.Idle.
	Idle Condition = "idle"
	// Exit holds when the main process has ended.
	Exit Condition = "exit"
	// Drained holds when the app says so. No file gives it.
	Drained Condition = "drained"
)

// Action is one step of a stage. Exactly one of its fields is set.
type Action struct {
	Signal proc.Signal
	// Exec is a shell command.
	Exec string
	HTTP *HTTP
	FIFO *FIFO
	// PowerButton presses that of a virtual machine.
	PowerButton *Monitor
}

// HTTP is a request, which succeeds with a status of 2xx.
type HTTP struct {
	Method, URL, Body string
	Headers           map[string]string
}

// FIFO is a text to write to a named pipe of the target.
type FIFO struct{ Path, Text string }

// Monitor is a unix socket on which qemu takes commands, in QMP or else as lines.
type Monitor struct {
	Path string
	QMP  bool
}
