package pinned

import (
	"context"
	"slices"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/history"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/source"
	"softstop.example/softstop/proc"
)

// Describe reads what a policy needs to know of a main process.
func Describe(name string, p *proc.Process) policy.Process {
	const settling = 300 * time.Millisecond
	status, jvm := p.Status(), p.IsJVM()
	return policy.Process{
		Name: name, Init: p.PID == 1, Suspended: p.Stat().Suspended,
		Ignored: status.Ignored, Caught: status.Caught, DiesOfTerm: p.LeavesDefault(proc.TERM),
		Settled: status.UID >= 0 && time.Since(p.Stat().Started) > settling,
		JVM:     jvm, FreesUSR2: jvm && p.Getenv("_JAVA_SR_SIGNUM") == "39",
	}
}

// Policy implements engine.System.
func (s *System) Policy() policy.Policy {
	facts, decided := s.known()
	if facts.TakesRequest && !s.Reports.Status().Can(report.CanDrain) { // the app has hung up
		return s.decide(facts)
	}
	return decided
}

func (s *System) known() (policy.Facts, policy.Policy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.facts, s.policy
}

// decide adds what the app offers to the other facts.
func (s *System) decide(facts policy.Facts) policy.Policy {
	facts.Reports, facts.TakesRequest = s.Reports.Client() != nil, s.Reports.Status().Can(report.CanDrain)
	facts.Listens = s.Traffic.Listens()
	decided := policy.Decide(facts)
	s.Traffic.Judge(decided)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts, s.policy = facts, decided
	return decided
}

// Attach implements engine.System. It tries the socket again if the plan is old, loads the agent into a JVM, takes
// the first look at its clients, and reads the signal masks again, since handlers come and go.
func (s *System) Attach() func(context.Context) []string {
	facts, decided := s.known()
	redial := time.Since(s.pinned) > time.Second
	if client := s.Reports.Client(); client != nil {
		redial = client.Ended()
	}
	// An app that only drains, and on request, has no use for an agent that can never be unloaded.
	onlyAsked := decided.DrainOnly && policy.Has[policy.Request](decided.Drain)
	attach := facts.Process.JVM && !facts.Flags.NoAttach && !onlyAsked
	drainActions := len(facts.Profile.Drain.Actions) + len(facts.Service.Drain.Actions) + len(facts.Flags.Drain.Actions)
	reread := redial || facts.Process.JVM || drainActions > 0
	if !reread && !s.Traffic.Serves() {
		return nil
	}
	return func(ctx context.Context) (notes []string) {
		s.awaitHandlers(ctx, facts.Profile.Drain.Actions)
		if redial {
			s.redial(ctx)
		}
		if attach {
			facts.Attach = &policy.Attach{}
			*facts.Attach, notes = s.jvm.Attach(ctx)
		}
		inUse := s.Traffic.Begin()
		if attach && source.Busy(s.Reports.Status()) != nil {
			s.Traffic.ExpectClients()
		}
		if !reread && !inUse {
			return nil
		}
		if now := s.Main.Again(); now.Continues(s.Main) {
			facts.Process = Describe(s.Name, now)
			facts.Process.DiesOfTerm = facts.Process.DiesOfTerm || s.Traffic.Serves() && now.DiesOfTerm()
			// Only a server whose own handler may or may not finish its requests is worth a look at the history.
			inDoubt := inUse && !facts.Process.DiesOfTerm && decided.Clients.Patience > 0 && policy.Has[policy.Take](decided.Drain)
			facts.Process.CutBefore = inDoubt && cutBefore(s.Name)
		}
		s.decide(facts)
		return notes
	}
}

func cutBefore(name string) bool {
	return slices.ContainsFunc(history.Past(name)[name], func(step history.PastStep) bool {
		cut := slices.ContainsFunc(step.Losses, func(loss event.Loss) bool { return loss.Kind == event.LostRequests })
		return cut && step.Outcome == event.Incomplete
	})
}

// awaitHandlers lets a server that has only just started catch its profile's drain signals.
func (s *System) awaitHandlers(ctx context.Context, drain []config.Action) {
	for time.Since(s.Main.Stat().Started) < time.Second {
		now := s.Main.Again()
		uncaught := func(a config.Action) bool { return a.Signal != 0 && !now.Handles(a.Signal) }
		if !slices.ContainsFunc(drain, uncaught) || !proc.Sleep(ctx, respawnInterval) {
			return
		}
	}
}

func (s *System) redial(ctx context.Context) {
	client := source.Dial(s.Main, s.includes)
	if client == nil {
		return
	}
	s.Reports.Use(client)
	brief, cancel := context.WithTimeout(ctx, source.GreetingPatience)
	defer cancel()
	source.Await(brief, client.Greeted())
}
