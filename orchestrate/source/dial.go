package source

import (
	"cmp"
	"context"
	"time"

	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/proc"
)

// GreetingPatience is how long to wait for the hello of an app that has been dialled.
const GreetingPatience = 250 * time.Millisecond

// SocketOf returns the path of a process's report socket as the process sees it, or "" if there is no such file.
func SocketOf(p *proc.Process) string {
	view := p.View()
	path := cmp.Or(p.Getenv(report.SocketVariable), report.SocketPath(view.InnerUID, view.InnerPID))
	path = p.FromCwd(path)
	if view.UID < 0 || !view.Exists(path) {
		return ""
	}
	return path
}

// Dial connects to a process's report socket. It returns nil if there is none, or if trusted refuses its peer.
func Dial(p *proc.Process, trusted func(peer int) bool) *report.Client {
	path := SocketOf(p)
	if path == "" {
		return nil
	}
	conn, peer, err := p.View().Dial(path)
	if err != nil {
		return nil
	}
	if peer == 0 || !trusted(peer) {
		conn.Close()
		return nil
	}
	return report.NewClient(conn)
}

// Await waits for one of a client's channels, or for the end of ctx.
func Await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}
