// Package action runs the commands and calls of a stage or a readiness check.
package action

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

// Command is a program to run.
type Command struct {
	Argv []string
	Dir  string
	// Env is added to Base. If that is nil, it is softstop's own environment, or for another user a bare one.
	Base []string
	Env  []string
	// User is nil for softstop's own. Only root can apply it.
	User *inside.User
}

// Shell is the Argv for a script of the file. Values reach a script only through its environment.
func Shell(script string) []string { return []string{"/bin/sh", "-c", script} }

// ForTarget is a script of the file that acts on a target, with the operator's rights.
func ForTarget(script, dir, name string, pid int) Command {
	return Command{Argv: Shell(script), Dir: dir, Env: []string{"SOFTSTOP_PID=" + strconv.Itoa(pid), "SOFTSTOP_NAME=" + name}}
}

// markVariable tells a command's descendants apart once they have left its tree and its session.
const markVariable = "SOFTSTOP_ACTION"

// Run runs the command and waits for it. detail, which may be nil, gets the latest line of its output and is not
// called after Run returns. If ctx ends first, the command is killed with all that it started, and the error is ctx's.
func (c Command) Run(ctx context.Context, detail func(line string)) error {
	return c.run(ctx, &lastLine{}, detail)
}

// Test is Run for a command whose output matters only if it fails. The error then ends with its last few lines.
func (c Command) Test(ctx context.Context) error {
	var output lastLine
	err := c.run(ctx, &output, nil)
	if said := output.few(); err != nil && said != "" {
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}

func (c Command) run(ctx context.Context, output *lastLine, detail func(line string)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	mark := rand.Text()
	c.Env = append(slices.Clip(c.Env), markVariable+"="+mark)
	cmd, err := c.Start(to)
	to.Close()
	defer follow(from, output, detail)()
	if err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		return Exit(err)
	case <-ctx.Done():
		killSession(cmd.Process.Pid, mark)
		return ctx.Err()
	}
}

// Exit words the error of a command's Wait.
func Exit(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, _ := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return fmt.Errorf("ended by %s", proc.Signal(status.Signal()))
	}
	return fmt.Errorf("exit status %d", exit.ExitCode())
}

// killSession kills the trees of a command, and of the orphans that are in its session or carry its mark.
func killSession(leader int, mark string) {
	proc.KillAll(proc.Default(), func(p *proc.Process) bool {
		return p.Session() == leader || p.Getenv(markVariable) == mark
	})
}
