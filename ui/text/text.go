// Package text turns values into the words that every output uses, and untrusted text into harmless text.
package text

import (
	"fmt"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/words"
)

// Clean makes one harmless line of any text.
func Clean(s string) string { return words.Clean(s) }

// Duration writes a span to a tenth of a second, with no needless digits: "40ms", "1.4s", "10s", "2m30s".
func Duration(d time.Duration) string {
	switch {
	case d < 100*time.Millisecond && d > 0:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d.Round(100*time.Millisecond) < time.Minute:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + "s"
	}
	whole := d.Round(time.Second).String()
	if strings.HasSuffix(whole, "m0s") {
		return strings.TrimSuffix(whole, "0s")
	}
	return whole
}

// MS is Duration for the milliseconds of an event.
func MS(ms int64) string { return Duration(time.Duration(ms) * time.Millisecond) }

// Age writes an uptime in its largest unit: "45s", "12m", "3h", "40d".
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Bytes writes a size: "512B", "48M", "1.2G".
func Bytes(n uint64) string {
	size, unit := float64(n), 0
	for ; size >= 1000 && unit < 6; unit++ {
		size /= 1024
	}
	if size < 9.95 && unit > 0 {
		return fmt.Sprintf("%.1f%c", size, "BKMGTPE"[unit])
	}
	return fmt.Sprintf("%.0f%c", size, "BKMGTPE"[unit])
}

// Progress writes what can be seen of a target from outside, or "" if there is nothing to see.
func Progress(p event.Progress) string {
	var parts []string
	if p.Listener != event.ListenerNone && p.Listener != "" {
		parts = append(parts, "listener "+string(p.Listener))
		switch {
		case p.Connections == nil:
			parts = append(parts, "connections unknown")
		case len(p.Clients) > 0:
			parts = append(parts, words.Count(*p.Connections, "connection")+" from "+strings.Join(p.Clients, ", "))
		default:
			parts = append(parts, words.Count(*p.Connections, "connection"))
		}
	}
	if p.Queue != nil && *p.Queue > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting to be accepted", *p.Queue))
	}
	if p.Workers > 0 {
		parts = append(parts, words.Count(p.Workers, "worker"))
	}
	// Less is a log.
	if p.WriteRate != nil && *p.WriteRate >= 100<<10 {
		parts = append(parts, "writing "+Bytes(uint64(*p.WriteRate))+"/s")
	}
	return Clean(strings.Join(parts, ", "))
}
