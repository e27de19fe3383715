package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui"
)

func (c *call) console(root *cobra.Command, words []string) error {
	host, err := c.host(words)
	if err != nil {
		return err
	}
	if len(words) > 0 {
		if err := c.refuseUnknownCommand(root, host, words[0]); err != nil {
			return err
		}
	}
	if c.dryRun && !c.request.Selection.Empty() {
		return c.carryOutOn(host, event.VerbStop)
	}
	if !c.drawsConsole() {
		return fault.New("the console needs a terminal").Try("use softstop stop, find or status; see softstop --help")
	}
	if !c.request.Selection.Empty() {
		if _, err := host.Find(context.Background(), c.request.Selection, false); err != nil && !fault.IsNoMatch(err) {
			return err
		}
	}
	c.exit, err = ui.Run(ui.Options{Host: host, Request: c.request, DryRun: c.dryRun, Record: history.Record})
	return err
}

// refuseUnknownCommand refuses a first word that was meant as a command, and would be taken for a selector. A console
// may be opened on a name that has yet to run, as long as it is like no command.
func (c *call) refuseUnknownCommand(root *cobra.Command, host orchestrate.Host, word string) error {
	var commands []string
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			commands = append(commands, cmd.Name())
		}
	}
	near := nearestCommand(word, commands)
	mayBeSelector := c.drawsConsole() || c.dryRun || strings.ContainsAny(word, ":./0123456789")
	if near == "" && mayBeSelector {
		return nil
	}
	// A service of the file has a row of its own even when it is not running.
	rows, err := host.Find(context.Background(), orchestrate.Selection{Words: []string{word}}, true)
	if err != nil || slices.ContainsFunc(rows, func(row orchestrate.Row) bool { return row.PID != 0 || row.InFile }) {
		return err
	}
	unknown := fault.New("%q is not a command, and no process has that name", word)
	if near == "" {
		return unknown.Try("the commands are %s", strings.Join(commands, ", "))
	}
	return unknown.Try("did you mean softstop %s?", near)
}

// nearestCommand knows slips, beginnings, and what other tools call their commands.
func nearestCommand(word string, commands []string) string {
	word = strings.ToLower(word)
	switch word {
	case "ls", "list", "ps", "show", "info", "health", "services":
		return "status"
	case "tail", "journal":
		return "logs"
	case "reload", "bounce", "roll", "deploy":
		return "restart"
	case "down", "drain", "halt", "shutdown", "terminate", "term", "quit":
		return "stop"
	case "up", "run", "launch":
		return "start"
	}
	begun := slices.DeleteFunc(slices.Clone(commands), func(name string) bool { return !strings.HasPrefix(name, word) })
	if len(begun) == 1 && len(word) >= 3 {
		return begun[0]
	}
	return config.Nearest(word, append([]string{"--version", "--help"}, commands...))
}
