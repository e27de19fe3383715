package source

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"time"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/orchestrate/engine"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/policy"
	"softstop.example/softstop/orchestrate/report"
	"softstop.example/softstop/orchestrate/words"
	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/gate"
	"softstop.example/softstop/proc/traffic"
)

// Traffic is the source for a target's clients, as the kernel's counters show them.
type Traffic struct {
	// Idle matches the title of a process whose clients do not count. It may be nil.
	Idle *regexp.Regexp
	// Exclusive are the ports on which nothing else listened at the survey.
	Exclusive []proc.Port
	// HasSockets is false if the survey has shown for certain that the target has no socket of any kind.
	HasSockets bool
	// Gate is the guard that holds the target's new clients.
	Gate Gate

	network   *Network
	members   func() []*proc.Process
	listeners []proc.Socket
	namespace int
	readable  bool
	// noGate is why its clients cannot be held, or "".
	noGate string
	// outlasts means that softstop may hold clients by their address, and so after the target has gone.
	outlasts bool

	looking sync.Mutex
	watcher *traffic.Watcher
	closed  bool

	// naming guards the names of the local processes behind remote addresses, as looked up at named.
	naming sync.Mutex
	names  map[netip.AddrPort]string
	named  time.Time

	poller  poller
	changed func()

	mu     sync.Mutex
	policy policy.Policy
	now    engine.Situation
	// view is the last look, and last the progress of the last that named the clients.
	view traffic.View
	last event.Progress
	// unusedAt is the time of the first look, if the server then had no client and expected none.
	unusedAt time.Time
	wait     wait
	// serving is the last time at which it listened and had not been asked to stop, which is when stopping is set.
	serving  time.Time
	stopping bool
	// stranded is how many connections were busy, in a way that their counters cannot show, as the terminate stage began.
	stranded int
	// opaque is how many connections had no counters at the last look at which it listened.
	opaque  int
	news    engine.News
	shown   event.Pool
	shownAt time.Time
}

// NewTraffic notes a tree's listeners, against which its progress and its absence are measured.
func NewTraffic(network *Network, main *proc.Process, members func() []*proc.Process) *Traffic {
	t := &Traffic{network: network, members: members, changed: func() {}}
	t.Gate.traffic = t
	tree := members()
	owners, readable := network.Owners(tree)
	t.HasSockets = len(owners) > 0 || !readable || !network.Sys.ListsUnixSockets()
	t.listeners, t.readable = network.Listening(tree, owners), readable
	if len(t.listeners) == 0 {
		return t
	}
	if own := SocketOf(main); own != "" {
		t.listeners = slices.DeleteFunc(t.listeners, func(s proc.Socket) bool { return s.Path == own })
	}
	t.namespace = proc.NetNamespace(main.PID)
	var err error
	t.outlasts, err = gate.Means(main.PID)
	if err != nil {
		t.noGate = err.Error()
	}
	if t.namespace != 0 {
		return t
	}
	all, _ := network.Sockets(0, proc.Listeners|proc.UnixSockets, time.Time{})
	for _, s := range t.listeners {
		shared := slices.ContainsFunc(all, func(other proc.Socket) bool {
			return other.Listening && other.Port() == s.Port() && !slices.Contains(t.listeners, other)
		})
		if s.Path == "" && !shared && !slices.Contains(t.Exclusive, s.Port()) {
			t.Exclusive = append(t.Exclusive, s.Port())
		}
	}
	return t
}

// Ports names the ports that the target listened on at its survey.
func (t *Traffic) Ports() []string { return Ports(t.listeners) }

// Listens says where the target takes clients.
func (t *Traffic) Listens() policy.Listens {
	listens := listensOn(t.listeners, t.noGate)
	switch {
	case !t.outlasts:
		listens.NoHold = "holding them takes root, on Linux"
	case t.namespace != 0:
		listens.NoHold = "it has a network namespace of its own"
	}
	return listens
}

// listensOn turns listeners into the facts of a policy.
func listensOn(listeners []proc.Socket, noGate string) policy.Listens {
	return policy.Listens{
		Ports:  Ports(slices.DeleteFunc(slices.Clone(listeners), func(s proc.Socket) bool { return s.UDP })),
		Unix:   slices.ContainsFunc(listeners, func(s proc.Socket) bool { return s.Path != "" }),
		UDP:    slices.ContainsFunc(listeners, func(s proc.Socket) bool { return s.UDP }),
		NoGate: noGate,
	}
}

// Serves reports whether the target has a listener whose clients can be counted.
func (t *Traffic) Serves() bool {
	return slices.ContainsFunc(t.listeners, func(s proc.Socket) bool { return !s.UDP })
}

// Judge sets the policy by which connections are waited for and counted.
func (t *Traffic) Judge(p policy.Policy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.policy = p
}

// Follow implements engine.Source.
func (t *Traffic) Follow(changed func()) { t.changed = changed }

// Tell implements engine.Source.
func (t *Traffic) Tell(now engine.Situation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.now
	t.now = now
	if now.Awaits != was.Awaits {
		t.await(now.Awaits)
	}
	asked := now.Awaits == config.Drained || now.Stage.Name == report.Terminate || now.Stage.Name == report.Kill
	if asked && !t.stopping {
		t.stopping = true
		t.Gate.openSoon(now.Stage, t.policy.Clients)
	}
	if now.Stage.Name == report.Terminate && was.Stage.Name != report.Terminate && t.policy.Clients.Busy {
		for _, c := range t.view.Connections {
			if c.Path != "" || !t.view.Counted || t.policy.Clients.Uncounted {
				t.stranded++
			}
		}
	}
}

// Take implements engine.Source. Progress shows what Look has seen.
func (t *Traffic) Take() (news engine.News) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.now.Deadline.IsZero() && !time.Now().Before(t.now.Deadline) {
		t.earnTime()
	}
	t.showPool()
	news, t.news = t.news, engine.News{}
	return news
}

// showPool shows the requests as a pool, once there has been one.
func (t *Traffic) showPool() {
	queued := t.view.Count(traffic.Queued)
	pool := event.Pool{
		Name: "requests", State: report.Open,
		Active: int64(t.view.InFlight() - queued), Queued: int64(queued), Completed: int64(t.view.Answered),
	}
	if t.policy.Clients.Busy {
		pool.Active += int64(t.view.Count(traffic.Opaque))
	}
	empty := pool.Active+pool.Queued == 0
	switch {
	case t.now.Stage.Name == "":
	case empty && t.stopping:
		pool.State = report.Done
	default:
		pool.State = report.Draining
	}
	unseen := empty && t.shownAt.IsZero()
	tooSoon := pool.State == t.shown.State && !empty && time.Since(t.shownAt) < poolInterval
	if pool == t.shown || unseen || tooSoon || t.policy.Clients.Uncounted {
		return
	}
	t.shown, t.shownAt = pool, time.Now()
	t.news.Events = append(t.news.Events, pool)
}

func (t *Traffic) note(text string) { t.news.Events = append(t.news.Events, event.Note{Text: text}) }

// Meets implements engine.Source.
func (t *Traffic) Meets(condition config.Condition) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return condition == t.wait.until && t.wait.over
}

// Busy says who is still connected, as of the last Look.
func (t *Traffic) Busy() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	what := words.Count(len(t.view.Connections), "open connection")
	switch inFlight := t.view.InFlight(); {
	case len(t.view.Connections) == 0:
		return nil
	case inFlight > 0 && !t.policy.Clients.Uncounted:
		what = words.Count(inFlight, "request") + " in flight"
	}
	return []string{"it still has " + what + words.Aside(words.Few(t.last.Clients, ", "))}
}

// Settle implements engine.Source.
func (t *Traffic) Settle(ctx context.Context, gone bool) (account engine.Account) {
	t.poller.stop()
	t.Gate.Release(ctx, gone)
	defer t.close()
	if !t.Serves() {
		return account
	}
	if !gone {
		t.Look()
		if t.unfinished() {
			account.Busy = t.Busy()
		}
	}
	cut := t.cut(ctx, gone)
	t.mu.Lock()
	defer t.mu.Unlock()
	// Of connections with no counters, all that can be seen is that there were none left.
	if t.view.Counted || t.policy.Clients.Busy || t.policy.Clients.Uncounted || t.opaque == 0 {
		account.Saw = []event.Source{event.SawTraffic}
	}
	if gone {
		cut.Requests += t.stranded
		t.view.Connections, t.stopping = nil, true
	}
	// What reaches an app after it has said that it is drained is most often a balancer's health check.
	if !t.now.Requested {
		cut.Requests += cut.Late
	}
	// A program that ends its own drain with time to spare has written all of its answers.
	if t.now.Stage.Name != report.Drain || time.Until(t.now.Deadline) < t.now.Stage.Timeout/4 {
		cut.Requests += cut.Downloads
	}
	if cut.Requests+cut.Queued > 0 {
		account.Cut = []event.Loss{event.RequestsCut(cut.Requests, cut.Queued)}
	}
	return account
}

// unfinished reports whether a target that still runs has clients that its drain was to see out.
func (t *Traffic) unfinished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.policy.Clients.Busy && t.now.Awaits != config.Answered {
		return len(t.view.Connections) > 0
	}
	return t.view.InFlight() > 0 && !t.policy.Clients.Uncounted
}

// cut counts the clients that have been left without an answer since the target began to stop.
func (t *Traffic) cut(ctx context.Context, gone bool) (cut traffic.Cut) {
	t.mu.Lock()
	since, stopping, uncounted := t.serving.Add(time.Nanosecond), t.stopping, t.policy.Clients.Uncounted
	t.mu.Unlock()
	if !stopping { // it has ended unasked, and may have cut its clients before it closed its listeners
		since = since.Add(-time.Second)
	}
	t.looking.Lock()
	defer t.looking.Unlock()
	if t.watcher != nil && !uncounted && (gone || stopping) {
		cut = t.watcher.Cut(ctx, since)
	}
	return cut
}
