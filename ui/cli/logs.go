package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/logs"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

// followInterval is how often logs -f asks for new lines.
const followInterval = 100 * time.Millisecond

// logLineJSON is a line of logs --json.
type logLineJSON struct {
	Host   string `json:"host,omitempty"`
	Target string `json:"target"`
	PID    int    `json:"pid"`
	Source string `json:"source"`
	Line   string `json:"line"`
}

// followed is a log that has been opened. Its lines begin with prefix.
type followed struct {
	row    orchestrate.Row
	prefix string
	last   orchestrate.Log
}

func (c *call) logsCommand() *cobra.Command {
	lines, follow := 20, false
	cmd := &cobra.Command{
		Use:               "logs SELECTOR...",
		Short:             "Print the end of each target's log",
		Example:           "  softstop logs orders\n  softstop logs -f -n 100 nginx :8080",
		ValidArgsFunction: c.complete,
		RunE:              func(_ *cobra.Command, args []string) error { return c.logs(args, lines, follow) },
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new lines, across rotation and restart")
	cmd.Flags().VarP(number{&lines}, "lines", "n", "begin with the last `N` lines")
	return cmd
}

func (c *call) logs(selectors []string, lines int, follow bool) error {
	if lines > logs.MaxLines {
		return fault.New("--lines is over the limit of %d", logs.MaxLines).Try("softstop logs -n 0 names the file, which can be read whole")
	}
	host, err := c.selectingHost("logs", selectors)
	if err != nil {
		return err
	}
	rows, err := c.logged(host)
	if err != nil {
		return err
	}
	open, err := c.openLogs(host, rows, lines)
	for more := false; follow && err == nil && len(open) > 0; more, err = c.printNewLines(host, open) {
		if !more {
			time.Sleep(followInterval)
		}
	}
	return err
}

// logged returns the targets that run, and the services of the file that do not, whose logs say why.
func (c *call) logged(host orchestrate.Host) (rows []orchestrate.Row, err error) {
	rows, missing := host.Find(context.Background(), c.request.Selection, false)
	if !fault.IsNoMatch(missing) {
		return rows, missing
	}
	all, err := host.Find(context.Background(), c.request.Selection, true)
	for _, row := range all {
		switch {
		case row.PID != 0 || row.InFile:
			rows = append(rows, row)
		case !c.request.IfRunning:
			return nil, missing
		}
	}
	return rows, err
}

// openLogs prints the end of each log. It fails only if it can read none, and otherwise names those that it cannot.
func (c *call) openLogs(host orchestrate.Host, rows []orchestrate.Row, lines int) (open []*followed, err error) {
	var failures []error
	for _, row := range rows {
		log, err := host.Log(context.Background(), row.Ref, orchestrate.LogQuery{Lines: lines})
		if err != nil {
			failures = append(failures, err)
			continue
		}
		f := &followed{row: row, last: log}
		if len(rows) > 1 {
			f.prefix = text.Name(row.Host, row.Name) + " | "
		}
		open = append(open, f)
		if !c.json {
			fmt.Fprintln(os.Stderr, text.Clean("==> "+f.prefix+log.Source+words.Aside(alsoIn(log.Others))))
		}
		if err := c.printLines(f); err != nil {
			return nil, err
		}
	}
	if len(open) == 0 && len(failures) > 0 {
		return nil, failures[0]
	}
	for _, failure := range failures {
		fmt.Fprintln(os.Stderr, "softstop:", text.Clean(failure.Error()))
	}
	return open, nil
}

func alsoIn(others []string) string {
	if len(others) == 0 {
		return ""
	}
	return "it also writes " + words.Few(others, ", ")
}

func (c *call) printNewLines(host orchestrate.Host, open []*followed) (more bool, err error) {
	for _, f := range open {
		f.last, err = host.Log(context.Background(), f.row.Ref, orchestrate.LogQuery{After: f.last.Next})
		if err := cmp.Or(err, c.printLines(f)); err != nil {
			return false, err
		}
		more = more || f.last.More
	}
	return more, nil
}

func (c *call) printLines(f *followed) error {
	if c.json {
		objects := make([]logLineJSON, len(f.last.Lines))
		for i, line := range f.last.Lines {
			objects[i] = logLineJSON{f.row.Host, f.row.Name, f.row.PID, f.last.Source, line}
		}
		return printJSON(objects...)
	}
	var out strings.Builder
	for _, line := range f.last.Lines {
		out.WriteString(f.prefix + text.LogLine(line) + "\n")
	}
	_, err := os.Stdout.WriteString(out.String())
	return err
}
