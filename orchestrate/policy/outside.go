package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc"
)

const (
	outsideTimeout = 30 * time.Second
	// LongPoll is the silence after which a request is left to a server that may know how to end it.
	LongPoll = 10 * time.Second
	// A server that still listens this long after its signal means to go on serving, unless it is known not to.
	servesOnAfter, dyingTime = 250 * time.Millisecond, 3 * time.Second
)

// Gate holds a server's new clients back.
const Gate Guard = "gate"

// Listens is where a target takes clients.
type Listens struct {
	// Ports names its TCP ports. Unix and UDP say whether it has listeners of those kinds.
	Ports     []string
	Unix, UDP bool
	// NoGate is why the clients of its ports cannot be held, or "".
	NoGate string
	// NoHold is why they cannot be held once it has gone, or "".
	NoHold string
}

func (l Listens) takesClients() bool { return len(l.Ports) > 0 || l.Unix }

// Clients says how a target's connections are judged.
type Clients struct {
	// Uncounted marks a store, whose clients block and replicate on connections that look like requests.
	Uncounted bool
	// Cut means that the terminate stage ends whatever is in flight, so a connection's next request is held back.
	Cut bool
	// Busy means that each open connection is work, where the kernel cannot tell.
	Busy bool
	// Patience is the silence after which a request is left to the app. 0 means for as long as the drain lasts.
	Patience time.Duration
	// Linger is how long the gate stays after the signal while the target still listens.
	Linger time.Duration
}

func clients(f Facts, r rules) Clients {
	c := Clients{Uncounted: r.Role == config.Store}
	// A profile that only waits says that the program has no way to finish its requests.
	c.Busy = r.Drain.Until == config.NoConnections || f.Profile.Drain.Until == config.Answered
	c.Cut = c.Busy || f.Process.JVM || f.Process.CutBefore || diesOfTerminate(f, r)
	switch {
	case f.Process.JVM && !mayQuiesce(f): // Tomcat wakes its acceptor by connecting to itself, unless the agent sees to that
	case f.Supervisor != nil && f.Supervisor.Procedure != "": // which may call on the target
	case c.Cut:
		c.Linger = dyingTime
	default:
		c.Linger = servesOnAfter
	}
	if !c.Cut && givenTimeout(f) == nil && r.Drain.Until == "" {
		c.Patience = LongPoll
	}
	return c
}

func diesOfTerminate(f Facts, r rules) bool {
	sig := proc.TERM
	if r.Terminate.Decided() {
		if len(r.Terminate.Actions) == 0 || r.Terminate.Actions[0].Signal == 0 {
			return false
		}
		sig = r.Terminate.Actions[0].Signal
	}
	if sig == proc.TERM || f.Process.ignores(sig) {
		return f.Process.DiesOfTerm
	}
	return !f.Process.catches(sig)
}

func givenTimeout(f Facts) *time.Duration {
	return cmp.Or(f.Flags.Drain.Timeout, f.Service.Drain.Timeout, f.Profile.Drain.Timeout)
}

// fromOutside drains a server that has no drain of its own, after whatever the stage already does. It returns the stage
// as it was if there is no call for that.
func fromOutside(f Facts, r rules, stage Stage) Stage {
	asked := r.Drain.Until == config.Answered
	switch {
	case !f.Listens.takesClients(), f.Process.Suspended:
		return stage
	case !asked && (r.Role == config.Store || r.Drain.Until != ""):
		return stage
	case f.Flags.DrainOnly && len(stage.Actions) == 0:
		return skip(stage, "it has no drain of its own, and a hold on its clients would end with softstop")
	}
	if len(stage.Actions) == 0 && !asked {
		stage.Reason = stage.Skipped
	}
	stage.Skipped, stage.Timeout = "", *cmp.Or(givenTimeout(f), new(outsideTimeout))
	stage.Actions = append(slices.Concat(stage.Actions, holdClients(f)), Await{config.Answered})
	return stage
}

// afterQueue empties an app server's accept queue before its own drain, which would reset the clients in it.
func afterQueue(f Facts, r rules, stage Stage) Stage {
	byProfile := !r.drainFrom.operator && f.Profile.Drain.Decided()
	if byProfile && r.Role == config.App && f.Listens.takesClients() && !f.Process.Suspended {
		stage.Actions = slices.Concat(holdClients(f), []Action{Await{config.Accepted}}, stage.Actions)
	}
	return stage
}

// holdClients takes the gate, if there is one to take and the target is to be stopped behind it.
func holdClients(f Facts) []Action {
	if len(f.Listens.Ports) == 0 || f.Listens.NoGate != "" || f.Flags.DrainOnly {
		return nil
	}
	words := Words{Text: "hold new clients of " + strings.Join(f.Listens.Ports, " "), Label: "hold new clients"}
	return []Action{Take{Words: words, Guard: Gate, Instant: true}}
}

// outsideWarnings says what a drain from outside cannot do or see.
func outsideWarnings(f Facts, p Policy) (list []string) {
	if !slices.Contains(p.Drain.Actions, Action(Await{config.Answered})) {
		return nil
	}
	if len(f.Listens.Ports) > 0 && f.Listens.NoGate != "" && !p.DrainOnly {
		list = append(list, "its new clients cannot be held ("+f.Listens.NoGate+"), so the drain waits for a quiet moment")
	}
	if f.Listens.Unix && len(f.Listens.Ports) == 0 {
		list = append(list, "clients of a unix socket cannot be held, and a request there looks like an idle connection")
	}
	if f.Listens.UDP {
		list = append(list, "its UDP traffic cannot be seen or held")
	}
	return list
}
