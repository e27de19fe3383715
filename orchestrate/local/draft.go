package local

import (
	"context"
	"fmt"
	"os"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/draft"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/supervisor"
	"softstop.example/softstop/proc"
)

// Draft describes the services of a selection for a new file, or with no selector those of the whole host. leftOut
// names those that a stack must not hold, each with the reason.
func (h *Host) Draft(ctx context.Context, selection orchestrate.Selection) (services []*draft.Service, leftOut []string, err error) {
	// The connections are between the rows of the last listing.
	rows, err := h.Find(ctx, orchestrate.Selection{User: selection.User}, true)
	connections := h.list.Connections()
	if err == nil && !selection.Empty() {
		rows, err = h.Find(ctx, selection, false)
	}
	if err != nil {
		return nil, nil, err
	}
	finder := h.finder()
	var found []draft.Running
	for _, row := range rows {
		main := running(finder, row.Ref)
		if main == nil {
			continue
		}
		if why := unfitForStack(finder, main, !selection.Empty()); why != "" {
			leftOut = append(leftOut, fmt.Sprintf("%s (%d): %s", row.Name, row.PID, why))
			continue
		}
		r := draft.Running{Name: row.Name, Tree: finder.TreeOf(main)}
		if listed, ok := h.list.Row(row.Ref); ok {
			r.Ports = listed.Ports
		}
		for _, connection := range connections {
			if connection.Client.PID == row.PID {
				r.Calls = append(r.Calls, connection.Server.PID)
			}
		}
		found = append(found, r)
	}
	return draft.Make(finder, found), leftOut, nil
}

// unfitForStack says why "stop --stack" must not or could not stop a process, or returns "".
func unfitForStack(finder *find.Finder, main *proc.Process, named bool) string {
	unit, _ := supervisor.UnitOf(main.PID)
	switch {
	case finder.Protected(main) != "":
		return "it is " + finder.Protected(main)
	case os.Geteuid() != 0 && main.UID() != os.Geteuid():
		return "it is user " + main.User() + "'s; run init with sudo to include it"
	case !named && (main.Kind().Hosts() || supervisor.IsSystem(unit)):
		return "it keeps the machine or its logins going; name it to include it"
	}
	return ""
}
