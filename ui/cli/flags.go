package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc/fault"
)

// flags returns those that say what to act on, how to stop it, and what to print.
func (c *call) flags() (selecting, stopping, output *pflag.FlagSet) {
	selection, settings := &c.request.Selection, &c.request.Settings
	selecting, stopping, output = newFlags(), newFlags(), newFlags()
	flags := selecting
	flags.StringArrayVar(&selection.Patterns, "match", nil, "select by a `REGEX` over the whole command line")
	flags.StringArrayVar(&selection.Pidfiles, "pidfile", nil, "select the PID on the first line of `PATH`")
	flags.Var(word{&selection.User}, "user", "narrow the selectors to the user `NAME`")
	flags.BoolVar(&selection.Stack, "stack", false, "select every service in the file")
	flags.BoolVar(&c.request.All, "all", false, "accept a selector that matches several targets")
	flags.BoolVar(&c.request.IfRunning, "if-running", false, "no match is success")
	flags.VarP(word{&c.config}, "config", "c", "the service `FILE` (default ./softstop.yaml)")
	flags.StringArrayVar(&c.remote.Hosts, "host", nil, "act on `HOST` through ssh; repeatable, or a comma list")
	flags.Var(word{&c.remote.SSH}, "ssh", "the ssh `COMMAND` line (default ssh -T)")
	flags.Var(word{&c.remote.Remote}, "remote", "the `COMMAND` on other hosts (default softstop)")
	flags = stopping
	flags.Var(word{&settings.Drain}, "drain", "the drain stage's `SIGNAL`, or none")
	flags.Var(word{&settings.Until}, "until", "the `CONDITION` that ends the drain: answered, no-connections, idle or exit")
	flags.Var(duration{&settings.DrainTimeout}, "drain-timeout", "the drain stage's `TIME` (default 10s; 30s from outside)")
	flags.Var(word{&settings.Term}, "term", "the terminate stage's `SIGNAL` (default TERM)")
	flags.Var(duration{&settings.TermTimeout}, "term-timeout", "the terminate stage's `TIME` (default 10s)")
	flags.Var(word{&settings.Kill}, "kill", "`WHEN` to kill: auto (all but data stores), always or never")
	flags.Var(exitCodes{&settings.OKExit}, "ok-exit", "an exit `CODE` that is clean, besides 0; repeatable, or a comma list")
	flags.BoolVar(&settings.DrainOnly, "drain-only", false, "end after the drain and leave the target running")
	flags.Var(duration{&settings.MaxExtend}, "max-extend", "the most `TIME` that a target can add to its deadlines (default 5m)")
	flags.Var(number{&settings.Parallel}, "parallel", "at most `N` targets at a time; a restart then rolls")
	flags.Var(duration{&settings.Hold}, "hold", "the most `TIME` that new clients wait for the new process in a restart (default 10s)")
	flags.Var(duration{&settings.Delay}, "delay", "with --parallel, pause for `TIME` before each next target")
	flags.BoolVar(&settings.KeepGoing, "keep-going", false, "go on with a roll after a stop that lost work")
	flags.BoolVar(&settings.UpdateEnv, "update-env", false, "restart with this environment, umask, limits and nice, not the service's own")
	flags.BoolVar(&settings.NoAttach, "no-attach", false, "never attach to a JVM, and take --drain USR2 on trust")
	flags.BoolVar(&c.dryRun, "dry-run", false, "print the plan and touch nothing")
	flags.BoolVar(&c.details, "details", false, "print the stages of each target in a long plan")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags = output
	flags.BoolVar(&c.json, "json", false, "write JSON, one object per line")
	flags.BoolVar(&c.plain, "plain", false, "write lines even on a terminal")
	return selecting, stopping, output
}

func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

// taking gives a command some groups of flags, which its help lists in that order.
func taking(cmd *cobra.Command, groups ...*pflag.FlagSet) *cobra.Command {
	cmd.Flags().SortFlags = false
	for _, group := range groups {
		cmd.Flags().AddFlagSet(group)
	}
	return cmd
}

// number is a flag that counts something.
type number struct{ value *int }

func (n number) String() string { return strconv.Itoa(*n.value) }
func (number) Type() string     { return "int" }

func (n number) Set(text string) (err error) {
	if *n.value, err = strconv.Atoi(text); err != nil || *n.value < 0 {
		return fault.New("%q is negative or not a whole number", text).Try("give a number, or 0 for no limit")
	}
	return nil
}

// exitCodes is a flag that collects exit codes.
type exitCodes struct{ codes *[]int }

func (exitCodes) String() string { return "" }
func (exitCodes) Type() string   { return "ints" }

func (e exitCodes) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		code, err := config.ParseExitCode(item)
		if err != nil {
			return err
		}
		*e.codes = append(*e.codes, code)
	}
	return nil
}

// word is a flag that may not be empty. An unset shell variable must not widen a selection or change a stage.
type word struct{ value *string }

func (w word) String() string { return *w.value }
func (word) Type() string     { return "string" }

func (w word) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return fault.New("it is empty").Try("give a value; is a shell variable unset?")
	}
	*w.value = text
	return nil
}

// duration is a flag that stays nil unless it is given.
type duration struct{ value **time.Duration }

func (duration) String() string { return "" }
func (duration) Type() string   { return "duration" }

func (d duration) Set(text string) error {
	value, err := config.ParseDuration(text)
	*d.value = &value
	return err
}
