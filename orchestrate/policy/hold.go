package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
)

// Retire ends a server's keep-alive connections between two requests.
const Retire Guard = "retire"

// PauseEnds holds once all but PauseMargin of an app's pause has passed.
const PauseEnds config.Condition = "its-pause-ends"

const (
	defaultHold = 10 * time.Second
	// PauseMargin is how long before an app may close its listeners the gate closes.
	PauseMargin = 250 * time.Millisecond
)

// holdForRestart has a server's new clients wait for its new process. Whatever its drain, the gate closes before the
// program can close its listeners.
func holdForRestart(f Facts, r rules, p *Policy) {
	if f.Verb != event.VerbRestart || !f.Listens.takesClients() {
		return
	}
	if f.Listens.Unix && len(f.Listens.Ports) == 0 {
		p.Warnings = append(p.Warnings, "clients of its unix socket will be refused until the new process listens")
		return
	}
	hold := *cmp.Or(r.Hold, new(defaultHold))
	if why := whyNoHold(f, r, hold); why != "" {
		ports := strings.Join(f.Listens.Ports, " ")
		p.Warnings = append(p.Warnings, "clients of "+ports+" will be refused until the new process listens ("+why+")")
		return
	}
	p.Hold = hold
	// The gate would hold a balancer's health checks too, which are to see the app turn unready.
	requested := Has[Request](p.Drain)
	pauses := requested && f.Pause != nil && *f.Pause > PauseMargin
	mayPause := requested && f.Pause == nil && f.Rolling
	switch at := slices.IndexFunc(p.Drain.Actions, asks); {
	case slices.ContainsFunc(p.Drain.Actions, takesGate):
	case at < 0, mayPause:
		p.Terminate.Actions = slices.Concat(holdClients(f), p.Terminate.Actions)
	case pauses:
		p.Drain.Actions = slices.Insert(slices.Clone(p.Drain.Actions), at+1, append([]Action{Await{PauseEnds}}, holdClients(f)...)...)
	default:
		p.Drain.Actions = slices.Insert(slices.Clone(p.Drain.Actions), at, append(holdClients(f), Await{config.Accepted})...)
	}
	if at := slices.IndexFunc(p.Drain.Actions, takesGate); at >= 0 && strandsKeepAlive(f, r, p.Clients) {
		retire := Take{Words: Words{Text: "end keep-alive connections", Label: "end keep-alive"}, Guard: Retire}
		p.Drain.Actions = slices.Insert(slices.Clone(p.Drain.Actions), at+1, Action(retire))
	}
}

// strandsKeepAlive reports whether a server would exit on a request that comes over a connection which it has kept
// open.
func strandsKeepAlive(f Facts, r rules, c Clients) bool {
	return r.StrandsKeepAlive || c.Cut && !c.Busy && !c.Uncounted && !agentEndsConnections(f)
}

func whyNoHold(f Facts, r rules, hold time.Duration) string {
	switch {
	case hold == 0:
		return "hold is 0"
	case r.Drain.None && r.drainFrom.operator:
		return "the drain is none"
	}
	return f.Listens.NoHold
}

// asks reports whether an action sets the app's own drain going.
func asks(a Action) bool { return asksApp(Stage{Actions: []Action{a}}) }

func takesGate(a Action) bool {
	take, ok := a.(Take)
	return ok && take.Guard == Gate
}
