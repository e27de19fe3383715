package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/local"
	"softstop.example/softstop/ui/text"
)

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
