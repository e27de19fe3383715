// Package cli is softstop's commands and flags, and its line and JSON output.
package cli

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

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
		Version:       buildVersion(),
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true, SilenceUsage: true,
		ValidArgsFunction: c.complete,
		RunE:              func(_ *cobra.Command, args []string) error { return c.console(args) },
	}
	root.SetVersionTemplate("softstop {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	c.declareFlags(root)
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
		verb(event.VerbRestart, "Stop services of softstop.yaml and start them again", "  softstop restart orders-1 orders-2 orders-3 --parallel 1"),
		verb(event.VerbWatch, "Show a shutdown that something else triggers; sends nothing", "  softstop watch orders.jar"),
		c.findCommand(), c.statusCommand(), c.historyCommand(), c.demoCommand(), jarCommand(), demoServiceCommand(), serveCommand(),
	)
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
	if f.Hint == "" {
		f.Hint = "see " + cmd.CommandPath() + " --help"
	}
	return f
}

// usage turns cobra's complaint about arguments into one with a hint.
func usage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fault.New("%s: %v", cmd.Name(), err).Try("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
