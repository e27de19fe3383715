package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/local"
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

// printTable aligns cells by their width on a terminal, which text/tabwriter does not know.
func printTable(rows [][]string) error {
	widths := map[int]int{}
	for _, cells := range rows {
		for i := range cells {
			if cells[i] = text.Clean(cells[i]); i < len(cells)-1 {
				widths[i] = max(widths[i], ansi.StringWidth(cells[i]))
			}
		}
	}
	var out strings.Builder
	for _, cells := range rows {
		line := ""
		for i, cell := range cells[:len(cells)-1] {
			line += cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2)
		}
		out.WriteString(strings.TrimRight(line+cells[len(cells)-1], " ") + "\n")
	}
	_, err := os.Stdout.WriteString(out.String())
	return err
}

// complete offers the services of the file and, except to start, the names of running processes.
func (c *call) complete(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	_ = c.loadFile()
	host, listing := local.New(c.file), orchestrate.Listing{Partial: true}
	for listing.Partial {
		listing, _ = host.List(context.Background(), orchestrate.Selection{}, 0)
	}
	for _, row := range listing.Rows {
		// Some shells evaluate what a completion offers, so a name with anything unusual in it is left out.
		plain := !strings.ContainsFunc(row.Name, func(r rune) bool { return text.Unsafe(r) || strings.ContainsRune(" !\"#$&'()*;<>?[\\]^`{|}~", r) })
		fits := row.InFile || cmd.Name() != string(event.VerbStart) && row.Protected == ""
		if plain && fits && strings.HasPrefix(row.Name, typed) {
			names = append(names, row.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
