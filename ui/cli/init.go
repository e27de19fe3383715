package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/draft"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/ui/text"
)

func (c *call) initCommand(selecting *pflag.FlagSet) *cobra.Command {
	cmd := &cobra.Command{
		Use: "init [SELECTOR...]", Short: "Write softstop.yaml from what runs", ValidArgsFunction: c.complete,
		Example: "  softstop init                 every service of this machine\n  softstop init nginx :8080 --dry-run",
		RunE: func(_ *cobra.Command, args []string) error {
			c.request.Selection.Words = args
			return c.init(cmp.Or(c.config, "softstop.yaml"))
		},
	}
	flags := taking(cmd).Flags()
	for _, name := range []string{"match", "pidfile", "user", "all", "config"} {
		flags.AddFlag(selecting.Lookup(name))
	}
	flags.BoolVar(&c.dryRun, "dry-run", false, "print the file and write nothing")
	return cmd
}

func (c *call) init(path string) error {
	if _, err := os.Lstat(path); err == nil && !c.dryRun {
		return existsAlready(path)
	}
	services, leftOut, err := local.New(nil).Draft(context.Background(), c.request.Selection)
	if err != nil {
		return err
	}
	for _, line := range leftOut {
		fmt.Fprintln(os.Stderr, "left out", text.Clean(line))
	}
	if len(services) == 0 {
		return fault.NoMatch("there is no service to write down").Try("start them first, or name them by name, PID or :port")
	}
	source, err := draft.Render(services)
	if err != nil {
		return err
	}
	file, err := config.Parse(path, source)
	if err != nil {
		return fault.New("what runs makes no file that softstop could read: %v", err).Try("name fewer services")
	}
	if c.dryRun {
		_, err = os.Stdout.Write(source)
		return err
	}
	if err := createPrivate(path, source); err != nil {
		return err
	}
	if err := draft.Remember(file, services); err != nil {
		fmt.Fprintln(os.Stderr, "warning: identical copies of a service will not be told apart:", text.Clean(err.Error()))
	}
	return printDraft(path, services)
}

func existsAlready(path string) error {
	return fault.New("%s exists already", path).Try("name a new file with --config, or print one with --dry-run")
}

// createPrivate never follows a link or replaces a file. Arguments and variables may hold secrets.
func createPrivate(path string, source []byte) error {
	file, err := inside.Create(path, os.O_EXCL, 0)
	if errors.Is(err, fs.ErrExist) {
		return existsAlready(path)
	}
	if err == nil {
		_, err = file.Write(source)
		if err = cmp.Or(err, file.Close()); err != nil {
			os.Remove(path)
		}
	}
	if err != nil {
		return fault.New("cannot write %s: %v", path, cmp.Or(errors.Unwrap(err), err)).Try("run it in a folder that you may write to, or name a file with --config")
	}
	return nil
}

func printDraft(path string, services []*draft.Service) error {
	table := [][]string{{"SERVICE", "USER", "PORT", "DEPENDS ON"}}
	var todo []string
	for _, s := range services {
		port := "-"
		if s.Ready.Port.Number != 0 {
			port = s.Ready.Port.String()
		}
		table = append(table, []string{s.Name, s.Selector.User, port, cmp.Or(strings.Join(s.DependsOn, ", "), "-")})
		for _, line := range s.Todo {
			todo = append(todo, "TODO "+s.Name+": "+text.Clean(line)+"\n")
		}
	}
	if err := printTable(table); err != nil {
		return err
	}
	_, err := fmt.Printf("%swrote %s to %s, with their arguments and variables; read it before you use or share it\n",
		strings.Join(todo, ""), words.Count(len(services), "service"), text.Clean(path))
	return err
}
