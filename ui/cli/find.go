package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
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

// statusJSON is a line of status --json.
type statusJSON struct {
	foundJSON
	Running  bool     `json:"running"`
	UptimeMS int64    `json:"uptime_ms"`
	Ports    []string `json:"ports"`
	*orchestrate.App
}

func (c *call) findCommand() *cobra.Command {
	return &cobra.Command{
		Use: "find SELECTOR...", Short: "Print one line per target, PID first", ValidArgsFunction: c.complete,
		Example: "  softstop find :8080\n  softstop find --match 'java.*orders' --user app",
		RunE: func(_ *cobra.Command, args []string) error {
			host, err := c.selectingHost("find", args)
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
		},
	}
}

func (c *call) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status [SELECTOR...]", Short: "Show whether services run; exit 3 if one does not", ValidArgsFunction: c.complete,
		Example: "  softstop status              every service of softstop.yaml\n  softstop status :8080 --json",
		RunE: func(_ *cobra.Command, args []string) error {
			if c.request.Selection.Words = args; c.request.Selection.Empty() {
				if err := c.loadFile(); err != nil {
					return err
				}
				c.request.Selection.Stack = c.file != nil
			}
			host, err := c.selectingHost("status", args)
			if err != nil {
				return err
			}
			rows, err := host.Find(context.Background(), c.request.Selection, true)
			if err != nil {
				return err
			}
			return c.printStatus(rows)
		},
	}
}

func (c *call) printStatus(rows []orchestrate.Row) error {
	var objects []statusJSON
	table := [][]string{{"NAME", "STATE", "PID", "USER", "UP", "PORTS", "POOLS"}}
	for _, row := range rows {
		object := statusJSON{foundJSON: found(row), Running: row.PID != 0, Ports: append([]string{}, row.Ports...), App: row.App}
		cells := []string{text.Name(row.Host, row.Name), "not running", ""}
		if object.Running {
			up := time.Since(row.Started)
			object.UptimeMS = up.Milliseconds()
			phase, pools := report.PhaseRunning, []string{}
			if row.App != nil {
				phase = row.App.Phase
				for _, pool := range row.App.Pools {
					pools = append(pools, fmt.Sprintf("%s (%d active, %d queued)", pool.Name, pool.Active, pool.Queued))
				}
			}
			cells = []string{cells[0], string(phase), strconv.Itoa(row.PID), row.User, text.Age(up), cmp.Or(strings.Join(row.Ports, " "), "-"), text.Few(pools)}
		} else {
			c.exit = event.ExitNotRunning
		}
		objects, table = append(objects, object), append(table, cells)
	}
	if c.json {
		return printJSON(objects...)
	}
	return printTable(table)
}
