package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/estimate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui"
	"softstop.example/softstop/ui/text"
)

// outputPatience is how long a finished run waits for a reader that has stopped reading.
const outputPatience = 10 * time.Second

func (c *call) carryOut(verb event.Verb, words []string) error {
	host, err := c.selectingHost(string(verb), words)
	if err != nil {
		return err
	}
	return c.carryOutOn(host, verb)
}

func (c *call) carryOutOn(host orchestrate.Host, verb event.Verb) error {
	asks := isTerminal(os.Stdin) && !c.yes && verb != event.VerbStart && verb != event.VerbWatch
	draws := c.drawsConsole() && verb != event.VerbStart
	c.request.Verb = verb
	c.request.Attended = asks && draws
	// An operator who is shown the plan sees all that a selector has matched.
	c.request.All = c.request.All || asks
	job, err := host.Prepare(context.Background(), c.request)
	if err != nil {
		return err
	}
	plan := job.Plan()
	idle := touchesNothing(plan)
	switch {
	case c.dryRun:
		job.Close()
		return c.printPlan(host, plan)
	case draws && !idle:
		c.exit, err = ui.Run(ui.Options{Host: host, Request: c.request, Job: job, Confirmed: !asks, Record: history.Record})
		return err
	case asks && !idle && !c.confirm(host, plan):
		job.Close()
		return fault.New("not confirmed, and nothing was signalled")
	}
	printer := c.printer()
	printer.planShown, printer.expect = asks && isTerminal(os.Stdout), estimate.Recall
	return c.run(job, printer)
}

// touchesNothing reports whether a plan has no process to stop and none to restart, and so needs no consent.
func touchesNothing(plan event.Plan) bool {
	if plan.Verb == event.VerbRestart {
		return len(plan.Targets) == 0
	}
	return !slices.ContainsFunc(plan.Targets, func(t event.Target) bool { return t.PID != 0 })
}

func (c *call) printPlan(host orchestrate.Host, plan event.Plan) error {
	if len(plan.Targets) == 0 && !c.json {
		_, err := fmt.Println(text.Summary(event.Summary{}))
		return err
	}
	printer := c.printer()
	printer.expect = func(plan event.Plan) estimate.Estimate { return estimate.Ask(context.Background(), host, plan) }
	return printer.print(os.Stdout, []event.Event{{Time: time.Now(), Body: plan}})
}

// confirm asks on the terminal itself, wherever the output goes.
func (c *call) confirm(host orchestrate.Host, plan event.Plan) bool {
	terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		terminal = os.Stdin // a terminal that is not the controlling one
	} else {
		defer terminal.Close()
	}
	expected, answers := estimate.Ask(context.Background(), host, plan), bufio.NewReader(os.Stdin)
	for details := c.details || len(plan.Targets) <= text.FewTargets; ; details = true {
		choices := "y/N, or d for details"
		if details {
			choices = "y/N"
		}
		fmt.Fprintf(terminal, "%s\nGo ahead? [%s] ", strings.Join(text.Plan(plan, expected, details), "\n"), choices)
		answer, _ := answers.ReadString('\n')
		answer = strings.ToLower(strings.TrimSpace(answer))
		if answer != "d" {
			return answer == "y" || answer == "yes"
		}
	}
}

// run carries out a confirmed plan with line or JSON output.
func (c *call) run(job orchestrate.Job, printer *printer) error {
	// A hang-up, a closed pipe or Ctrl-Z must not leave a stop half done. They are caught rather than ignored, since
	// the commands that softstop starts would inherit that.
	aborts, others := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(aborts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	signal.Notify(others, syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGTSTP)
	consumers := []orchestrate.Consumer{printer.consume}
	watching := job.Plan().Verb == event.VerbWatch
	if !watching {
		consumers = append(consumers, history.Record)
	}
	run, err := orchestrate.Begin(job, consumers...)
	if err != nil {
		return err
	}
	for patience := outputPatience; ; {
		select {
		case <-aborts:
			run.Send(event.Command{Op: event.Abort})
			patience = time.Second
		case sig := <-others:
			if watching && sig != syscall.SIGTSTP {
				run.Send(event.Command{Op: event.Abort})
			}
		case <-run.Done():
			c.exit = run.Wait(patience).Exit
			for _, warning := range run.LateWarnings() {
				fmt.Fprintln(os.Stderr, "softstop:", text.Clean(warning))
			}
			return nil
		}
	}
}
