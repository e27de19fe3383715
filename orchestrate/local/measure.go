package local

import (
	"context"
	"fmt"
	"maps"
	"time"

	"softstop.example/softstop/orchestrate"
	"softstop.example/softstop/orchestrate/find"
	"softstop.example/softstop/orchestrate/local/listing"
	"softstop.example/softstop/orchestrate/local/plan"
	"softstop.example/softstop/orchestrate/policy"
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
	var (
		figures []orchestrate.Figures
		rows    []orchestrate.Row
	)
	finder := h.finder()
	for _, ref := range refs {
		p := running(finder, ref)
		if p == nil {
			h.list.Forget(ref.PID)
			continue
		}
		seconds, memory := p.Usage()
		figures = append(figures, orchestrate.Figures{Ref: ref, CPU: h.percent(ref, p, seconds), Memory: memory})
		row, _ := h.list.Row(ref)
		row.Ref = ref
		rows = append(rows, row)
	}
	if settings == nil {
		return figures, nil
	}
	ctx, cancel := context.WithTimeout(ctx, screenPatience)
	defer cancel()
	h.addStatus(ctx, finder, rows)
	flags, _ := policy.ReadFlags(*settings)
	for i, row := range rows {
		p := finder.Get(row.PID)
		if row.Command != listing.RowOf(p).Command {
			h.list.Forget(row.PID)
		}
		figures[i].Busy, figures[i].Health = row.Busy, row.Health
		switch {
		case finder.Protected(p) != "":
			figures[i].StopsBy = "never signalled"
		case row.App != nil:
			figures[i].StopsBy = fmt.Sprintf("reports: %s, %s", words.Count(len(row.App.Pools), "pool"), words.Count(len(row.App.Hooks), "hook"))
		default:
			figures[i].StopsBy = plan.StopsBy(finder, find.Found{Main: p, Service: h.serviceIn(row)}, row.Ports, flags)
		}
	}
	return figures, nil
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
