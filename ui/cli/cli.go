// Package cli is softstop's commands and flags, and its line and JSON output.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

// version is set by the release build.
var version string

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	c := &call{}
	root := c.root()
	root.SetArgs(args)
	err := root.Execute()
	if c.fleet != nil {
		c.fleet.Close()
	}
	if err == nil {
		return c.exit
	}
	f := fault.Of(err)
	fmt.Fprintln(os.Stderr, "softstop:", text.Clean(f.Text))
	if f.Hint != "" {
		fmt.Fprintln(os.Stderr, "hint:", text.Clean(f.Hint))
	}
	if f.NoMatch {
		return event.ExitNoMatch
	}
	return event.ExitRefused
}

func (c *call) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "softstop [SELECTOR...]",
		Short: "Stop running services in stages, and see what each one is waiting for",
		Long: `softstop stops running services in stages (drain, terminate, kill), and shows what each one is waiting for.
With no command it opens the console, which sends nothing until you confirm.

A selector is a PID (4388), a port (:8080, :53/udp), a service of softstop.yaml, or a program's exact name.`,
		Example: `  softstop                          open the console
  softstop demo                     try it on sample services
  softstop stop nginx orders.jar    stop both, the proxy first
  softstop stop :8080 --dry-run     show the plan for what listens on 8080`,
		Version:           buildVersion(),
		Args:              cobra.ArbitraryArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		ValidArgsFunction: c.complete,
		RunE:              c.console,
	}
	root.SetVersionTemplate("softstop {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	verb := func(v event.Verb, short, example string) *cobra.Command {
		return &cobra.Command{
			Use: string(v) + " SELECTOR...", Short: short, Example: example, ValidArgsFunction: c.complete,
			RunE: func(_ *cobra.Command, args []string) error { return c.carryOut(v, args) },
		}
	}
	root.AddCommand(
		verb(event.VerbStop, "Stop targets in stages: drain, terminate, kill", `  softstop stop orders.jar
  softstop stop --drain USR2 --drain-timeout 30s :8080
  softstop stop --stack --yes --json`),
		verb(event.VerbKill, "Kill targets, and wait until they are gone", "  softstop kill 4388\n  softstop kill --kill always redis-server"),
		verb(event.VerbStart, "Start services of softstop.yaml, and wait until they are ready", "  softstop start orders\n  softstop start --stack"),
		verb(event.VerbRestart, "Stop processes or services and start them again, while their clients wait", "  softstop restart orders-1 orders-2 orders-3 --parallel 1"),
		verb(event.VerbWatch, "Show a shutdown that something else triggers; sends nothing", "  softstop watch orders.jar"),
		c.findCommand(), c.statusCommand(), c.logsCommand(),
	)
	// Each command that selects takes every flag, so that a script can pass the same ones to stop and to status.
	selecting, stopping, output := c.flags()
	for _, cmd := range append(root.Commands(), root) {
		taking(cmd, selecting, stopping, output)
	}
	root.AddCommand(taking(c.historyCommand(), output), taking(c.demoCommand(), stopping, output))
	root.AddCommand(c.initCommand(selecting))
	root.AddCommand(jarCommand(), demoServiceCommand(), serveCommand())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// For a shell that it does not know, cobra would print help into the shell's "source".
		completion.Args = nil
		completion.RunE = func(*cobra.Command, []string) error {
			return fault.New("completion needs the name of a shell").Try("give bash, zsh or fish")
		}
	}
	return root
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "devel"
}

func flagError(cmd *cobra.Command, err error) error {
	f := fault.Of(err)
	// "softstop stop -1" reads as a flag, but was meant as kill(1) means it.
	if _, word, ok := strings.Cut(f.Text, "' in -"); ok && strings.Trim(word, "0123456789") == "" {
		return fault.New("-%s is not the PID of one process", word).Try("give a PID above 1; signals are set with --drain and --term")
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && f.Hint != "" {
		f.Text = fmt.Sprintf("--%s: %v", invalid.GetFlag().Name, invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		name := unknown.GetSpecifiedName()
		if cmd.Root().Flags().Lookup(name) != nil {
			f.Text = fmt.Sprintf("--%s does not go with %s", name, cmd.Name())
		} else if near := config.Nearest(name, names); near != "" {
			f.Hint = "did you mean --" + near + "?"
		}
	}
	if f.Hint == "" {
		f.Hint = "see " + cmd.CommandPath() + " --help"
	}
	return f
}

// arguments checks how many a command is given.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fault.New("%s needs an argument", cmd.Name()).Try("usage: %s", cmd.UseLine())
		case len(args) > most:
			return fault.New("%s has no use for %q", cmd.Name(), args[most]).Try("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
