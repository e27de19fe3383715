package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/orchestrate/words"
)

// complete offers the services of the file and, except to start, the names of running processes.
func (c *call) complete(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	_ = c.loadFile()
	host, listing := local.New(c.file), orchestrate.Listing{Partial: true}
	for listing.Partial {
		listing, _ = host.List(context.Background(), orchestrate.Selection{}, 0)
	}
	starting := cmd.Name() == string(event.VerbStart)
	for _, row := range listing.Rows {
		fits := row.InFile || !starting && row.Protected == ""
		if fits && strings.HasPrefix(row.Name, typed) && !strings.ContainsFunc(row.Name, isUnusual) {
			names = append(names, row.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// isUnusual keeps a name from being offered, since some shells evaluate what a completion offers.
func isUnusual(r rune) bool {
	return words.Unsafe(r) || strings.ContainsRune(" !\"#$&'()*;<>?[\\]^`{|}~", r)
}
