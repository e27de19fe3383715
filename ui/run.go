// Package ui is the console: it draws what the hosts and the engine say, and sends the operator's commands.
package ui

import (
	"fmt"
	"os"
	"os/signal"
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
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGCONT,
		syscall.SIGPIPE, syscall.SIGTSTP)
	defer signal.Stop(signals)
	tty, err := terminal.Open(os.Stdin, os.Stdout)
	if err != nil {
		if options.Job != nil {
			options.Job.Close()
		}
		return event.ExitRefused, fmt.Errorf("cannot use the terminal: %w", err)
	}
	defer tty.Finish(patience)
	if options.Job != nil {
		// It was meant for the shell, and any "y" or "a" in it would accept or abort the plan.
		tty.DropTypedAhead()
	}
	width, height := tty.Size()
	c := newConsole(options, width, height)
	c.guardPID, c.behind = tty.GuardPID(), tty.Behind
	program := c.program(tea.WithInput(tty.Keys()), tea.WithOutput(tty.Screen()))
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		c.run(program)
	}()
	c.attend(program, tty, signals, closed)

	tty.Leave()
	if c.crash != nil {
		tty.Print("softstop: " + c.crash.Error())
	}
	if c.stopping() && !c.session.isAborted() {
		tty.Print("The plan goes on to its end. Ctrl-C aborts it.")
	}
	c.attend(program, tty, signals, c.session.close())
	lines, exit, err := c.closingSummary()
	tty.Print(lines...)
	if c.crash != nil && len(c.session.launches) == 0 {
		exit = event.ExitRefused
	}
	return exit, err
}

// program leaves signals and panics to Run. Bubble Tea would end a stop for either, and print to a terminal that may
// be blocked.
func (c *console) program(options ...tea.ProgramOption) *tea.Program {
	// Each tick of the renderer costs, even with nothing to draw, and a list may stay open all day.
	fps := 120
	if c.list != nil {
		fps = 30
	}
	return tea.NewProgram(c, append(options, tea.WithFPS(fps), tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics())...)
}

// run returns when the console has closed.
func (c *console) run(program *tea.Program) {
	defer c.end()
	if crash := survive(func() { _, _ = program.Run() }); crash != nil {
		c.crash = crash
		_ = program.ReleaseTerminal()
	}
}

// attend answers signals and the terminal until done is closed. It waits for neither the screen nor Update.
func (c *console) attend(program *tea.Program, tty *terminal.Terminal, signals <-chan os.Signal, done <-chan struct{}) {
	gone := tty.Gone
	for {
		select {
		case <-done:
			return
		case <-tty.Stalled:
			c.session.detach()
		case <-tty.CaughtUp:
			go program.Send(redrawMsg{})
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
			case syscall.SIGCONT:
				// A shell may have written over the screen. A new size has all of it drawn again.
				go program.Send(tea.WindowSize()())
			}
		}
	}
}
