package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/ui/text"
)

// statusJSON is a line of status --json.
type statusJSON struct {
	foundJSON
	Running      bool                    `json:"running"`
	Unknown      string                  `json:"unknown,omitempty"`
	UptimeMS     int64                   `json:"uptime_ms"`
	Ports        []string                `json:"ports"`
	Busy         *int                    `json:"busy,omitempty"`
	Health       orchestrate.HealthState `json:"health,omitempty"`
	HealthReason string                  `json:"health_reason,omitempty"`
	*orchestrate.App
}

func (c *call) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [SELECTOR...]",
		Short: "Show whether services run and are healthy; exit 3 if one is not",
		Example: `  softstop status              every service of softstop.yaml, or else of the host
  softstop status :8080 --json`,
		ValidArgsFunction: c.complete,
		RunE:              func(_ *cobra.Command, args []string) error { return c.status(args) },
	}
}

func (c *call) status(words []string) error {
	selection := &c.request.Selection
	selection.Words = words
	if selection.Empty() {
		if err := c.loadFile(); err != nil {
			return err
		}
		selection.Stack = c.file != nil
	}
	host, err := c.host(words)
	if err != nil {
		return err
	}
	rows, err := host.Find(context.Background(), *selection, true)
	if err != nil {
		return err
	}
	var objects []statusJSON
	table := [][]string{{"NAME", "STATE", "PID", "USER", "UP", "PORTS", "BUSY", "HEALTH", "POOLS"}}
	for _, row := range rows {
		if row.PID == 0 || !row.Health.OK() {
			c.exit = event.ExitNotRunning
		}
		objects, table = append(objects, statusOf(row)), append(table, statusCells(row))
	}
	switch {
	case c.json:
		return printJSON(objects...)
	case len(rows) == 0:
		_, err := fmt.Println("no services are running")
		return err
	}
	return printTable(table)
}

func statusOf(row orchestrate.Row) statusJSON {
	object := statusJSON{
		foundJSON:    found(row),
		Running:      row.PID != 0,
		Unknown:      row.Unknown,
		Ports:        append([]string{}, row.Ports...),
		Busy:         row.Busy,
		Health:       row.Health.State,
		HealthReason: row.Health.Reason,
		App:          row.App,
	}
	if object.Running {
		object.UptimeMS = time.Since(row.Started).Milliseconds()
	}
	return object
}

func statusCells(row orchestrate.Row) []string {
	name := text.Name(row.Host, row.Name)
	if row.Unknown != "" {
		return []string{name, "unknown", "", "", "", "", "", row.Unknown}
	}
	if row.PID == 0 {
		return []string{name, "not running", ""}
	}
	busy := "?"
	if row.Busy != nil {
		busy = strconv.Itoa(*row.Busy)
	}
	var pools []string
	if row.App != nil {
		for _, pool := range row.App.Pools {
			pools = append(pools, fmt.Sprintf("%s (%d active, %d queued)", pool.Name, pool.Active, pool.Queued))
		}
	}
	return []string{
		name, stateOf(row), strconv.Itoa(row.PID), row.User, text.Age(time.Since(row.Started)),
		cmp.Or(strings.Join(row.Ports, " "), "-"), busy, cmp.Or(row.Health.Reason, string(row.Health.State), "-"), text.Few(pools),
	}
}

func stateOf(row orchestrate.Row) string {
	switch {
	case row.App != nil && row.App.Phase != report.PhaseRunning:
		return string(row.App.Phase)
	case row.Health.State == "", row.Health.State == orchestrate.Ready:
		return string(report.PhaseRunning)
	}
	return string(row.Health.State)
}
