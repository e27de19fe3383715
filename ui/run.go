// Package ui is the console: it draws what the hosts and the engine say, and sends the operator's commands.
package ui

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/ui/terminal"
)

// patience is how long a stuck terminal or disk may delay the exit.
const patience = time.Second

// Options say what the console opens on.
type Options struct {
	Host orchestrate.Host
	// Request's Selection narrows the list, and its Settings apply to every plan made in the console.
	Request orchestrate.Request
	// Job opens the console on a plan, with no list behind it. The console closes by itself at the plan's end.
	Job orchestrate.Job
	// Confirmed begins the Job without asking.
	Confirmed bool
	// DryRun shows plans and accepts none.
	DryRun bool
	// Record consumes every run but a watch. It may be nil.
	Record orchestrate.Consumer
}

// Run shows the console on standard output, and returns once it is closed and every run has ended. exit is the highest
// exit code of the runs. An error means that nothing was signalled.
func Run(options Options) (exit int, err error) {
	// PIPE and TSTP are caught only so that they neither end nor freeze a stop. To ignore them instead would be
	// inherited by the services that a restart starts.
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGWINCH,
		syscall.SIGCONT, syscall.SIGPIPE, syscall.SIGTSTP)
	defer signal.Stop(signals)
	tty, err := terminal.Open(os.Stdin, os.Stdout)
	if err != nil {
		if options.Job != nil {
			options.Job.Close()
		}
		return event.ExitRefused, fmt.Errorf("cannot use the terminal: %w", err)
	}
	defer tty.Close(patience)
	if options.Job != nil {
		// It was meant for the shell, and any "y" or "a" in it would accept or abort the plan.
		tty.DropTypedAhead()
	}
	c := newConsole(options, tty.Draw)
	c.width, c.height = tty.Size()
	c.guard = tty.GuardPID()
	program := c.program(tea.WithInput(tty.Keys()))
	closed := make(chan struct{})
	var crash error
	go func() {
		defer close(closed)
		crash = survive(func() { _, _ = program.Run() })
	}()

	gone := tty.Gone
	await := func(done <-chan struct{}) {
		for {
			select {
			case <-done:
				return
			case <-tty.Stalled:
				c.session.detach()
			case <-gone:
				gone = nil
				program.Kill()
			case sig := <-signals:
				switch sig {
				case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT:
					c.session.abort()
					program.Kill()
				case syscall.SIGHUP:
					program.Kill()
				case syscall.SIGWINCH, syscall.SIGCONT:
					c.post(func() {
						tty.Forget()
						c.width, c.height = tty.Size()
					})
				}
			}
		}
	}
	await(closed)
	tty.Leave()
	if c.crash != nil {
		crash = c.crash
	}
	if crash != nil {
		tty.Print("softstop: " + crash.Error())
	}
	if c.stopping() && !c.session.isAborted() {
		tty.Print("The plan goes on to its end. Ctrl-C aborts it.")
	}
	await(c.session.close())
	lines, exit, err := c.farewell()
	tty.Print(lines...)
	if crash != nil && len(c.session.launches) == 0 {
		exit = event.ExitRefused
	}
	return exit, err
}

// survive turns a panic into an error, so that a fault in the console ends neither a stop nor the terminal's modes.
func survive(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the console crashed: %v\n%s", cause, debug.Stack())
		}
	}()
	work()
	return nil
}
