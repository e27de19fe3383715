package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/launch"
	"softstop.example/softstop/orchestrate/profile"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/procfs"
)

const configTestPatience = 30 * time.Second

// planChecks tests a server's configuration now. The file's own check may do anything, so it waits until the plan has
// been accepted.
func (p *planner) planChecks(spec *engine.Spec, found find.Found, service launch.Service) error {
	if p.Verb != event.VerbRestart || found.Service != nil && found.Service.Check.None {
		return nil
	}
	if found.Service != nil && len(found.Service.Check.Actions) > 0 {
		p.mu.Lock()
		p.plan.checks = append(p.plan.checks, func() error { return runCheck(service, spec.PID) })
		p.mu.Unlock()
	}
	if found.Main == nil {
		return nil
	}
	known := p.ProfileOf(found.Main, found.Service)
	if known == nil || known.Check == "" || masterOf(p.Finder, found.Main, known) != nil {
		return nil
	}
	warning, err := testConfiguration(known, found.Main, service)
	if warning != "" {
		spec.Warnings = append(spec.Warnings, "its configuration could not be tested: "+warning)
	}
	if err != nil {
		return fault.New("the configuration of %s fails its test, so nothing was stopped: %v", spec.Name, err).
			Try("correct it; check: none for the service in softstop.yaml leaves the test out")
	}
	return nil
}

// Check runs the file's checks, before anything is stopped.
func (p *Plan) Check() error {
	return each(len(p.checks), func(i int) error { return p.checks[i]() })
}

func runCheck(service launch.Service, pid int) error {
	check := service.Service.Check
	ctx, cancel := context.WithTimeout(context.Background(), check.Timeout)
	defer cancel()
	for _, a := range check.Actions {
		var err error
		if a.HTTP != nil {
			err = action.Call(ctx, *a.HTTP, nil)
		} else {
			err = service.Command(a.Exec, pid).Test(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("it has not ended after %s", check.Timeout)
		}
		if err != nil {
			_, label := action.Describe(a)
			return fault.New("the check of %s failed, so nothing was stopped: %s: %v", service.Name, label, err).
				Try("correct what it found, or check: in %s", service.File.Path)
		}
	}
	return nil
}

// testConfiguration runs a profile's check. It returns a warning if that has shown nothing either way.
func testConfiguration(known *config.Profile, main *proc.Process, service launch.Service) (warning string, err error) {
	command, direct := checkOfStart(known, main, service)
	var old *launch.Original
	if !direct {
		old = launch.ReadOriginal(main, nil)
		dir := cmp.Or(old.Dir, main.Cwd())
		if dir == "" || !sharesRoot(main) {
			return "its files cannot be reached from here", nil
		}
		// These are the process's own words, so they run with its rights and no more.
		argv := slices.Concat(action.Shell(known.Check), []string{main.Exe()}, profile.Options(known, main))
		command = action.Command{Argv: argv, Dir: dir, Base: old.Env, User: &old.User}
	}
	ctx, cancel := context.WithTimeout(context.Background(), configTestPatience)
	defer cancel()
	switch err := command.Test(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		return "the test has not ended after " + configTestPatience.String(), nil
	case err != nil && old != nil && old.DroppedRoot && mayLackRights(err):
		return fmt.Sprintf("it has given up root, and as user %s: %v", main.User(), err), nil
	default:
		return "", err
	}
}

// checkOfStart is for a start command that is the server itself, whose options are the ones that will count.
func checkOfStart(known *config.Profile, main *proc.Process, service launch.Service) (command action.Command, direct bool) {
	if service.Service == nil {
		return command, false
	}
	start := service.Service.Start
	script := action.ReadScript(start)
	isServer := script.Name() == main.Program() || script.Name() == path.Base(main.Exe())
	if !script.Alone || !isServer || strings.ContainsAny(start, "<>") {
		return command, false
	}
	shell := action.Command{Argv: action.Shell(known.Check)}
	return service.Command(script.Before+shell.String()+" "+strings.TrimPrefix(start, script.Before), main.PID), true
}

func sharesRoot(p *proc.Process) bool {
	theirs, err := os.Stat(procfs.Path(p.PID, "root"))
	ours, _ := os.Stat("/")
	return err == nil && os.SameFile(theirs, ours)
}

func mayLackRights(failure error) bool {
	text := strings.ToLower(failure.Error())
	signs := []string{"permission denied", "not permitted", "cannot open", "unable to load", "unable to stat"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}
