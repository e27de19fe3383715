// Package launch starts a service, once, and waits until it is ready: by the start command of softstop.yaml, or as
// its old process was launched.
package launch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/identity"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
)

// Service is a service to start.
type Service struct {
	*config.Service
	// File is nil for a process that is not in the file.
	File *config.File
	// Old is the process that a restart stops. Respawns says that something else is expected to bring it back.
	Old      *Original
	Respawns bool
	// UpdateEnv gives the new process softstop's environment and surroundings in place of Old's.
	UpdateEnv bool
	// Find returns the main process that a selector matches, or 0 if there is none.
	Find func(*proc.Table, proc.Selector) (pid int, err error)
	// Identify, if set, is Find for the whole host, where the selector may match namesakes too.
	Identify func(*proc.Table) (pid int, err error)
	// Say, if set, tells the operator why a start waits.
	Say func(text string)

	// repeat is set by Again and AsLaunched.
	repeat *repeat
}

// Description is a start as the plan gives it.
type Description struct {
	// Label is Text without its arguments.
	Text, Label string
	// User is whom it runs as, which Reason says too.
	User, Reason string
	Timeout      time.Duration
	Warnings     []string
}

// Describe words the start for the plan.
func (s Service) Describe() Description {
	p := s.prepare()
	d := Description{
		Text: s.Service.Start, Label: action.ReadScript(s.Service.Start).Name(),
		User: proc.UserName(p.as.UID), Reason: "as " + p.userName(), Timeout: s.Ready.Timeout,
	}
	warn := func(text string) { d.Warnings = append(d.Warnings, text) }
	if s.repeat != nil {
		d.Text, d.Label = action.Command{Argv: action.HideSecrets(s.Old.Args)}.String(), s.Old.Process.Name()
		d.Reason += " in " + s.Dir + ", as it was launched"
		if s.repeat.stdin.spent {
			warn("its input was a pipe; if it read anything there, such as a password, the new process does not get that")
		}
		if s.repeat.stdout.terminal || s.repeat.stderr.terminal {
			warn("it writes to a terminal; the new process has none, and writes to " + s.Log)
		}
	}
	if warning := ownScoping().warning; warning != "" {
		warn(warning)
	}
	if _, whyNot := p.inheritedEnv(); whyNot != "" {
		warn("its environment " + whyNot + ", so the new process gets softstop's and the file's env")
	}
	if lost := p.inheritedSurroundings().beyondReach(); lost != nil {
		warn("softstop lacks the right to keep its " + strings.Join(lost, " and "))
	}
	return d
}

// Check finds what would make a start fail, as far as that can be known while the old copy runs. It changes nothing.
func (s Service) Check() error {
	p := s.prepare()
	if err := p.checkNotStarting(); err != nil {
		return err
	}
	_, err := p.check()
	return err
}

// prepared is a service with its user.
type prepared struct {
	Service
	note identity.Note
	as   inside.View
	// cannotBecome matters only to a launch. A copy that runs can be found and checked by anyone.
	cannotBecome error
}

func (s Service) prepare() prepared {
	p := prepared{Service: s}
	if s.File != nil {
		p.note = identity.Recall(s.File, s.Service)
	}
	p.as.User, p.cannotBecome = p.user()
	return p
}

func (s Service) owner() identity.Owner { return identity.OwnerOf(s.File, s.Service) }

func (p prepared) userName() string { return "user " + proc.UserName(p.as.UID) }

// check returns the program to launch, and then its arguments.
func (p prepared) check() (command []string, err error) {
	if p.repeat == nil && p.Service.Service.Start == "" {
		return nil, fault.New("service %s has no start command", p.Name).Try("add start: to it in %s", p.File.Path)
	}
	if command, err = p.checkLaunch(); err != nil {
		return nil, fault.New("cannot start %s: %v", p.Name, err).Try("%s", fault.Of(err).Hint)
	}
	return command, nil
}

func (p prepared) checkLaunch() ([]string, error) {
	if err := cmp.Or(p.checkContainer(), p.checkLinks()); err != nil {
		return nil, err
	}
	if p.cannotBecome != nil {
		return nil, p.cannotBecome
	}
	if err := p.as.Do(func(string) error { return access(p.Dir+"/", unix.X_OK) }); err != nil {
		return nil, fault.New("%s cannot enter %s: %v", p.userName(), p.Dir, err).Try("create the folder, or correct dir: in softstop.yaml")
	}
	for _, log := range p.logs() {
		if err := p.checkLog(log); err != nil {
			return nil, err
		}
	}
	if p.repeat != nil {
		return p.checkRepeat()
	}
	script, err := p.checkScript()
	return append([]string{"/bin/sh"}, action.Shell(script)...), err
}

// checkContainer keeps a process in a container that has the service's port from being replaced by one on the host.
func (p prepared) checkContainer() error {
	if p.Old == nil || !p.Old.contained || p.lastStart() != nil {
		return nil
	}
	return fault.New("%s runs in a container, and its start command would run on the host", p.Old.Process).
		Try("if that is meant, use stop and then start")
}

func (p prepared) checkRepeat() ([]string, error) {
	if lost := p.inheritedSurroundings().beyondReach(); lost != nil {
		return nil, fault.New("softstop lacks the right to keep its %s", strings.Join(lost, " and ")).
			Try("run softstop with sudo, or pass --update-env to give it softstop's own")
	}
	return append([]string{p.Old.program}, p.Old.Args...), p.checkCode(p.Dir, p.Old.Args)
}

// command runs argv where and as whom the service runs, with its environment.
func (p prepared) command(argv []string, env ...string) action.Command {
	// A JVM uses USR2 itself unless it is given another signal, and then USR2 cannot safely mean "drain".
	env = append(env, "_JAVA_SR_SIGNUM="+spareSignal, "SOFTSTOP_NAME="+p.Name)
	base, _ := p.inheritedEnv()
	return action.Command{Argv: argv, Dir: p.Dir, Base: base, Env: p.withFilesEnv(env), User: &p.as.User}
}

// withFilesEnv puts the file's env on top.
func (s Service) withFilesEnv(env []string) []string {
	names := slices.Sorted(maps.Keys(s.Env))
	env = without(env, names...)
	for _, name := range names {
		env = append(env, name+"="+s.Env[name])
	}
	return env
}

// Command is a script of the file, to be run as the start command is. pid, unless 0, is its SOFTSTOP_PID.
func (s Service) Command(script string, pid int) action.Command {
	return s.prepare().script(script, pid)
}

func (p prepared) run(ctx context.Context, script string, pid int, detail func(line string)) error {
	return p.script(script, pid).Run(ctx, detail)
}

func (p prepared) script(script string, pid int) action.Command {
	var env []string
	if pid != 0 {
		env = append(env, "SOFTSTOP_PID="+strconv.Itoa(pid))
	}
	return p.command(action.Shell(script), env...)
}
