package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/ui/text"
)

func (c *call) historyCommand() *cobra.Command {
	limit := 50
	cmd := &cobra.Command{
		Use: "history [ID|last]", Short: "List past stops, or show one as a timeline", Args: arguments(0, 1),
		Example: "  softstop history\n  softstop history last",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				return c.printTimeline(args[0])
			}
			return c.printHistory(limit)
		},
	}
	cmd.Flags().VarP(number{&limit}, "limit", "n", "list the newest `N`, or all for 0")
	return cmd
}

func (c *call) printHistory(limit int) error {
	entries, err := history.List(history.Query{Limit: limit})
	if err != nil {
		return err
	}
	if c.json {
		return printJSON(entries...)
	}
	if len(entries) == 0 {
		_, err := fmt.Println("no stops have been recorded")
		return err
	}
	table := [][]string{{"ID", "WHEN", "WHO", "WHAT", "RESULT"}}
	for _, e := range entries {
		table = append(table, []string{e.ID, e.Time.Local().Format(time.DateTime), e.Who(), text.RunSubject(e), text.RunResult(e)})
	}
	return printTable(table)
}

func (c *call) printTimeline(id string) error {
	entry, events, err := history.Read(id)
	if err != nil {
		return err
	}
	if c.json {
		return c.printer().print(os.Stdout, events)
	}
	fmt.Println(text.Clean(fmt.Sprintf("%s by %s, at %s", entry.ID, entry.Who(), entry.Time.Local().Format(time.DateTime))))
	if err := c.printer().print(os.Stdout, events); err != nil {
		return err
	}
	if entry.Summary == nil {
		fmt.Println(entry.Unfinished)
	}
	if len(entry.Slowest) == 0 {
		return nil
	}
	table := [][]string{{"Slowest:"}}
	for _, span := range entry.Slowest {
		table = append(table, []string{"  " + text.MS(span.MS), text.Name(span.Host, span.Target), span.Kind + " " + span.Name, string(span.State)})
	}
	return printTable(table)
}
