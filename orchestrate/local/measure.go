package local

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/plan"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
)

// usage is a process's CPU time at some moment, and the percentage that it gave.
type usage struct {
	at               time.Time
	seconds, percent float64
}

// Measure implements orchestrate.Host.
func (h *Host) Measure(ctx context.Context, refs []orchestrate.Ref, settings *orchestrate.Settings) ([]orchestrate.Figures, error) {
	figures := make([]orchestrate.Figures, len(refs))
	apps := make([]*report.Client, len(refs))
	finder := h.finder()
	for i, ref := range refs {
		if ref.PID == 0 {
			continue
		}
		p := finder.Get(ref.PID)
		if !p.Running() || find.Stamp(p) != ref.Stamp {
			h.forget(ref.PID)
			continue
		}
		seconds, memory := p.Usage()
		figures[i] = orchestrate.Figures{Ref: ref, CPU: h.percent(ref, p, seconds), Memory: memory}
		if settings != nil {
			figures[i].StopsBy, apps[i] = h.describe(finder, p, *settings), dial([]*proc.Process{p})
		}
	}
	for i, app := range states(ctx, apps) {
		if app != nil {
			figures[i].StopsBy = fmt.Sprintf("reports: %s, %s", words.Count(len(app.Pools), "pool"), words.Count(len(app.Hooks), "hook"))
		}
	}
	return slices.DeleteFunc(figures, func(f orchestrate.Figures) bool { return f.PID == 0 }), nil
}

// describe takes the service from the listing, since matching the file's selectors again would scan the host.
func (h *Host) describe(finder *find.Finder, p *proc.Process, settings orchestrate.Settings) string {
	if finder.Protected(p) != "" {
		return "never signalled"
	}
	h.listMu.Lock()
	defer h.listMu.Unlock()
	found := find.Found{Main: p}
	if at := slices.IndexFunc(h.list.rows, func(r orchestrate.Row) bool { return r.PID == p.PID }); at >= 0 {
		row := h.list.rows[at]
		if row.InFile {
			found.Service = h.file.Service(row.Name)
		}
		if row.Command != rowOf(p).Command {
			h.list.unsettled = append(h.list.unsettled, p.PID)
		}
	}
	flags, _ := policy.ReadFlags(settings)
	return plan.StopsBy(finder, found, flags)
}

func (h *Host) percent(ref orchestrate.Ref, p *proc.Process, seconds float64) float64 {
	h.usageMu.Lock()
	defer h.usageMu.Unlock()
	now := time.Now()
	last, known := h.usage[ref]
	if !known {
		if len(h.usage)%1024 == 1023 {
			maps.DeleteFunc(h.usage, func(_ orchestrate.Ref, u usage) bool { return now.Sub(u.at) > time.Minute })
		}
		last.at = p.Stat().Started
	}
	// CPU time comes in ticks of 10 ms, which say little of a short span.
	if span := now.Sub(last.at); span >= 500*time.Millisecond {
		last = usage{now, seconds, 100 * (seconds - last.seconds) / span.Seconds()}
		h.usage[ref] = last
	}
	return last.percent
}
