package local

import (
	"cmp"
	"context"
	"slices"

	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/listing"
	"softstop.example/softstop/proc"
)

// List implements orchestrate.Host.
func (h *Host) List(_ context.Context, selection orchestrate.Selection, since uint64) (orchestrate.Listing, error) {
	rows, glanced := h.list.Glance(selection)
	var err error
	if !glanced {
		rows, err = h.list.Read(selection, since)
	}
	average, averageErr := load.Avg()
	memory, memoryErr := mem.VirtualMemory()
	if averageErr == nil && memoryErr == nil && memory.Total > 0 {
		used := 100 * float64(memory.Total-min(memory.Total, memory.Available)) / float64(memory.Total)
		rows.Loads = []orchestrate.Load{{Average: average.Load1, Memory: used}}
	}
	return rows, err
}

// Find implements orchestrate.Host.
func (h *Host) Find(ctx context.Context, selection orchestrate.Selection, status bool) ([]orchestrate.Row, error) {
	if selection.Empty() {
		return h.services(ctx, selection, status)
	}
	finder := h.finder()
	choose := finder.Choose
	if status {
		choose = finder.Survey
	}
	choices, err := choose(h.withNames(selection))
	if err != nil {
		return nil, err
	}
	targets := finder.Targets(choices)
	rows := make([]orchestrate.Row, len(targets))
	proc.InParallel(len(targets), func(i int) { rows[i] = rowOf(targets[i]) })
	if status {
		h.addStatus(ctx, finder, rows)
	}
	for _, c := range choices {
		switch {
		case c.Matches != nil:
		case !status:
			return nil, c.Missing
		case c.Service == nil:
			rows = append(rows, orchestrate.Row{Name: cmp.Or(c.Selector.Name, c.Label)})
		}
	}
	return rows, nil
}

func rowOf(found find.Found) orchestrate.Row {
	row := orchestrate.Row{Ref: orchestrate.Ref{Service: found.Name()}}
	if found.Main != nil {
		row = listing.RowOf(found.Main)
	}
	row.Name, row.InFile = found.Name(), found.Service != nil
	if found.Unknown != nil {
		row.Unknown = found.Unknown.Error()
	}
	return row
}

// services returns a row for each service of the host that could be stopped from here.
func (h *Host) services(ctx context.Context, selection orchestrate.Selection, status bool) ([]orchestrate.Row, error) {
	all, err := h.list.Read(selection, 0)
	rows := slices.DeleteFunc(all.Rows, func(row orchestrate.Row) bool {
		return !row.IsService() || row.Parent != 0 || row.Protected != ""
	})
	slices.SortStableFunc(rows, func(a, b orchestrate.Row) int { return cmp.Compare(a.Name, b.Name) })
	if status {
		h.addStatus(ctx, h.finder(), rows)
	}
	return rows, err
}

func (h *Host) serviceIn(row orchestrate.Row) *config.Service {
	if !row.InFile {
		return nil
	}
	return h.file.Service(row.Name)
}

// serviceOf takes a process's service from the list where it can, since matching the file again would scan the host.
func (h *Host) serviceOf(finder *find.Finder, ref orchestrate.Ref) *config.Service {
	if row, listed := h.list.Row(ref); listed {
		return h.serviceIn(row)
	}
	return finder.ServiceOf(finder.Get(ref.PID))
}

// withNames keeps the names that the list has shown for the rows of a selection.
func (h *Host) withNames(selection orchestrate.Selection) orchestrate.Selection {
	selection.Names = map[int]string{}
	for _, ref := range selection.Refs {
		if row, listed := h.list.Row(ref); listed && !row.InFile {
			selection.Names[ref.PID] = row.Name
		}
	}
	return selection
}

// running returns the process of a row, or nil if that has exited.
func running(finder *find.Finder, ref orchestrate.Ref) *proc.Process {
	if ref.PID == 0 {
		return nil
	}
	p := finder.Get(ref.PID)
	if !p.Running() || find.Stamp(p) != ref.Stamp {
		return nil
	}
	return p
}
