// Package launch starts a service of softstop.yaml, once, and waits until it is ready.
package launch

import (
	"context"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
)

// Service is a service to start.
type Service struct {
	*config.Service
	File *config.File
	// User is whom the old process ran as, in a restart.
	User *inside.User
	// Replaces is the old process, in a restart, unless something is expected to bring that back.
	Replaces *proc.Process
	// Find returns the main process that a selector matches, or 0 if there is none.
	Find func(*proc.Table, proc.Selector) (pid int, err error)
}

// Describe words the start for the plan. The label has no arguments.
func (s Service) Describe() (text, label string, timeout time.Duration) {
	return s.Service.Start, action.ReadScript(s.Service.Start).Name(), s.Ready.Timeout
}

// Check finds what would make a start fail, as far as that can be known while the old copy runs. It changes nothing.
func (s Service) Check() error {
	_, err := s.prepare().check()
	return err
}

// prepared is a service with its user.
type prepared struct {
	Service
	as inside.View
	// cannotBecome matters only to a launch. A copy that runs can be found and checked by anyone.
	cannotBecome error
}

func (s Service) prepare() prepared {
	as, err := s.user()
	return prepared{s, inside.View{User: as}, err}
}

// check returns the script to launch.
func (p prepared) check() (script string, err error) {
	if p.Service.Service.Start == "" {
		return "", fault.New("service %s has no start command", p.Name).Try("add start: to it in %s", p.File.Path)
	}
	if p.cannotBecome != nil {
		return "", p.refuse(p.cannotBecome)
	}
	if err := p.as.Do(func(string) error { return access(p.Dir+"/", unix.X_OK) }); err != nil {
		return "", p.refuse(fault.New("%s cannot enter %s: %v", p.userName(), p.Dir, err).Try("create the folder, or correct dir:"))
	}
	if err := p.checkLog(); err != nil {
		return "", p.refuse(err)
	}
	if script, err = p.checkScript(); err != nil {
		return "", p.refuse(err)
	}
	return script, nil
}

func (s Service) refuse(err error) error {
	return fault.New("cannot start %s: %v", s.Name, err).Try("%s", fault.Of(err).Hint)
}

func (p prepared) userName() string { return "user " + proc.UserName(p.as.UID) }

// user is the file's, or else the old process's, or else softstop's own.
func (s Service) user() (inside.User, error) {
	as := inside.User{UID: os.Geteuid(), GID: os.Getegid()}
	if s.User != nil && !s.becomes(s.User.UID) {
		as = *s.User
	}
	if s.Selector.User != "" {
		uid, err := proc.LookupUID(s.Selector.User)
		if err != nil {
			return as, err
		}
		if uid != as.UID {
			as = inside.User{UID: uid, GID: uid}
			if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
				as.GID, _ = strconv.Atoi(found.Gid)
			}
		}
	}
	if as.UID == os.Geteuid() {
		return as, nil
	}
	if os.Geteuid() != 0 {
		return as, fault.New("it runs as user %s", proc.UserName(as.UID)).Try("run softstop as that user, or with sudo")
	}
	as.Groups = action.Groups(as)
	return as, nil
}

// RunsAs reports whether a start gives a process of the user with that name or number.
func (s Service) RunsAs(name string) bool {
	uid, _ := proc.LookupUID(name)
	return s.prepare().as.UID == uid || s.becomes(uid)
}

// becomes reports whether the start command changes to a user by itself, which takes the rights that it gives up.
func (s Service) becomes(uid int) bool {
	script := action.ReadScript(s.Service.Start)
	words := strings.Fields(strings.TrimPrefix(s.Service.Start, script.Before))
	name := proc.UserName(uid)
	switch script.Name() {
	case "su":
		return script.Alone && slices.Contains(words, name)
	case "sudo", "runuser":
		return script.Alone && len(words) > 2 && words[1] == "-u" && words[2] == name
	}
	return false
}

// command runs argv where and as whom the service runs, with its environment.
func (p prepared) command(argv []string, env ...string) action.Command {
	// A JVM uses USR2 itself unless it is given another signal, and then USR2 cannot safely mean "drain".
	env = append(env, "_JAVA_SR_SIGNUM="+spareSignal, "SOFTSTOP_NAME="+p.Name)
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		env = append(env, name+"="+p.Env[name])
	}
	return action.Command{Argv: argv, Dir: p.Dir, Env: env, User: &p.as.User}
}

// checkScript has the shell read the script and look for its first program, and runs neither. It returns the script
// to run, in which a lone program takes the shell's place.
func (p prepared) checkScript() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	script, said := p.Service.Service.Start, ""
	ask := func(argv ...string) error { return p.command(argv).Run(ctx, func(line string) { said = line }) }
	if err := ask("/bin/sh", "-n", "-c", script); err != nil && said == "" {
		return "", err
	} else if err != nil {
		return "", fault.New("sh cannot read its start command").Try("%s", said)
	}
	first := action.ReadScript(script)
	if first.Program == "" {
		return script, nil
	}
	// ReadScript admits nothing that would run a command as it is expanded.
	lookUp := first.Before + "\nset -- " + first.Program + `
		test $# != 0 || exit 0
		found=$(command -v -- "$1") || exit
		case $found in */*) test -f "$found" && test -x "$found" && echo program/;; esac`
	if err := ask(action.Shell(lookUp)...); err != nil {
		return "", fault.New("%s is not a program that %s can run", first.Name(), p.userName()).
			Try("check its path and its mode; the command runs in %s", p.Dir)
	}
	if first.Alone && said == "program/" {
		return first.Before + "exec " + strings.TrimPrefix(script, first.Before), nil
	}
	return script, nil
}
