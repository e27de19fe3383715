package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc/fault"
	"softstop.example/softstop/ui/text"
)

func (c *call) historyCommand() *cobra.Command {
	query := history.Query{Limit: 50}
	cmd := &cobra.Command{
		Use:     "history [SERVICE|ID|last]",
		Short:   "List past stops, or show one as a timeline",
		Example: "  softstop history\n  softstop history orders --failed --since 7d\n  softstop history last",
		Args:    arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return c.printHistory(query)
			}
			return c.historyOf(strings.TrimSpace(args[0]), query)
		},
	}
	cmd.Flags().VarP(number{&query.Limit}, "limit", "n", "list the newest `N`, or all for 0")
	cmd.Flags().Var(moment{&query.Since}, "since", "only runs since `WHEN`: 2h, 3d, yesterday, 14:30 or 2027-01-02")
	cmd.Flags().BoolVar(&query.Failed, "failed", false, "only runs that lost work, failed or were cut short")
	return cmd
}

// historyOf tells a service from a run by the digits of an ID.
func (c *call) historyOf(word string, query history.Query) error {
	narrowed := query.Failed || !query.Since.IsZero()
	isLast := strings.EqualFold(word, "last")
	switch {
	case isLast && narrowed:
		query.Limit = 1
		entries, err := history.List(query)
		if err != nil || len(entries) == 0 {
			return cmp.Or[error](err, fault.NoMatch("no recorded run matches").Try("softstop history lists them all"))
		}
		return c.printTimeline(entries[0].ID)
	case isLast, strings.Trim(word, "0123456789-") == "":
		return c.printTimeline(word)
	}
	query.Service = word
	return c.printHistory(query)
}

func (c *call) printHistory(query history.Query) error {
	entries, err := history.List(query)
	narrowed := query.Failed || !query.Since.IsZero()
	switch {
	case err != nil:
		return err
	case len(entries) == 0 && query.Service != "" && !narrowed:
		return fault.NoMatch("the history has no run of %q", query.Service).Try("softstop history lists the names")
	case c.json:
		return printJSON(entries...)
	case len(entries) == 0 && narrowed:
		_, err := fmt.Println("no recorded run matches")
		return err
	case len(entries) == 0:
		_, err := fmt.Println("no stops have been recorded")
		return err
	}
	table := [][]string{{"ID", "WHEN", "WHO", "WHAT", "RESULT"}}
	for _, e := range entries {
		table = append(table, []string{e.ID, e.Time.Local().Format(time.DateTime), e.Who(), text.RunSubject(e), resultOf(e)})
	}
	return printTable(table)
}

// resultOf is the service's own if the query was for one, and otherwise the run's.
func resultOf(e history.Entry) string {
	if len(e.Results) == 0 {
		return text.RunResult(e)
	}
	var results []string
	for _, r := range e.Results {
		results = append(results, r.Target+" "+text.Outcome(r.Result))
		if r.Outcome.Exit(e.Verb) != event.ExitDone {
			results[len(results)-1] += words.Aside(r.Reason)
		}
	}
	return words.Few(results, ", ")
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
