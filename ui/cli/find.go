package cli

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

// foundJSON is a line of find --json.
type foundJSON struct {
	PID     int       `json:"pid"`
	Host    string    `json:"host,omitempty"`
	Name    string    `json:"name"`
	User    string    `json:"user,omitempty"`
	Command string    `json:"command,omitempty"`
	Started time.Time `json:"started,omitzero"`
}

func found(row orchestrate.Row) foundJSON {
	return foundJSON{row.PID, row.Host, row.Name, row.User, row.Command, row.Started}
}

func (c *call) findCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "find SELECTOR...",
		Short:             "Print one line per target, PID first",
		Example:           "  softstop find :8080\n  softstop find --match 'java.*orders' --user app",
		ValidArgsFunction: c.complete,
		RunE:              func(_ *cobra.Command, args []string) error { return c.find(args) },
	}
}

func (c *call) find(words []string) error {
	host, err := c.selectingHost("find", words)
	if err != nil {
		return err
	}
	rows, err := host.Find(context.Background(), c.request.Selection, false)
	besides := c.request.Selection
	besides.Stack = false
	// --stack is one selector, which matches as long as any service runs.
	if fault.IsNoMatch(err) && (c.request.IfRunning || besides.Empty()) {
		rows, err = host.Find(context.Background(), c.request.Selection, true)
	}
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(row orchestrate.Row) bool { return row.PID == 0 })
	if len(rows) == 0 && !c.request.IfRunning {
		return fault.NoMatch("no service of the file is running").Try("softstop start --stack starts them")
	}
	var objects []foundJSON
	var table [][]string
	for _, row := range rows {
		objects = append(objects, found(row))
		table = append(table, []string{strconv.Itoa(row.PID), text.Name(row.Host, row.Name), row.User, row.Command})
	}
	if c.json {
		return printJSON(objects...)
	}
	return printTable(table)
}
