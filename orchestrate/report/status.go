package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// What softstop keeps of an app's reports.
const (
	maxEntries = 256 // pools, and as many hooks
	maxName    = 128
	maxDetail  = 512
	maxNews    = 1024
)

// Status is an app's present state.
type Status struct {
	Hello Message
	Phase Phase
	Pools []Pool
	Hooks []Hook
	// Crowded means that the app named more pools or hooks than are kept.
	Crowded bool
	// unlisted is a loss in one of those.
	unlisted string
}

// Can reports whether the app's hello offers something.
func (s Status) Can(what string) bool { return slices.Contains(s.Hello.Can, what) }

// Reached reports whether the lifecycle has come this far.
func (p Phase) Reached(other Phase) bool { return p.rank() >= other.rank() }

func (p Phase) rank() int {
	return slices.Index([]Phase{PhaseRunning, PhaseDraining, PhaseDrained, PhaseTerminating, PhaseDone}, p)
}

// Losses lists the work that is lost if the app's process has ended in this state.
func (s Status) Losses(drained bool) (losses []string) {
	for _, pool := range s.Pools {
		if loss := pool.loss(); loss != "" {
			losses = append(losses, loss)
		} else if !drained && pool.State != Done && pool.Active+pool.Queued > 0 {
			losses = append(losses, fmt.Sprintf("pool %s still held %s", pool.Name, tasks(pool.Active+pool.Queued)))
		}
	}
	for _, hook := range s.Hooks {
		switch loss := hook.Loss(); {
		case loss != "":
			losses = append(losses, loss)
		case hook.State == Running:
			losses = append(losses, "hook "+hook.Name+" was left unfinished"+where(hook.Detail))
		case hook.State == Pending:
			losses = append(losses, "hook "+hook.Name+" never ran")
		}
	}
	if s.unlisted != "" {
		losses = append(losses, s.unlisted)
	}
	return losses
}

// Busy lists the work that the app is in the middle of.
func (s Status) Busy() (work []string) {
	for _, hook := range s.Hooks {
		if hook.State == Running {
			work = append(work, "hook "+hook.Name+" is still running"+where(hook.Detail))
		}
	}
	for _, pool := range s.Pools {
		if pool.Active+pool.Queued > 0 {
			work = append(work, fmt.Sprintf("pool %s has %d active and %d queued", pool.Name, pool.Active, pool.Queued))
		}
	}
	return work
}

func tasks(n int64) string {
	if n == 1 {
		return "1 task"
	}
	return fmt.Sprintf("%d tasks", n)
}

func (p Pool) loss() string {
	switch {
	case p.State == Stuck && p.Dropped > 0:
		return fmt.Sprintf("pool %s would not end%s, and dropped %s", p.Name, where(p.Detail), tasks(p.Dropped))
	case p.State == Stuck:
		return "pool " + p.Name + " would not end" + where(p.Detail)
	case p.Dropped > 0:
		return fmt.Sprintf("pool %s dropped %s", p.Name, tasks(p.Dropped))
	}
	return ""
}

// Loss says how a hook has gone wrong, or returns "".
func (h Hook) Loss() string {
	switch h.State {
	case Failed:
		return "hook " + h.Name + " failed" + where(h.Detail)
	case Timeout:
		return "hook " + h.Name + " ran out of time" + where(h.Detail)
	}
	return ""
}

func where(detail string) string {
	if detail == "" {
		return ""
	}
	return " (" + detail + ")"
}

// News is what has changed since it was last taken.
type News struct {
	// Changes are pool, hook and phase messages, in order. Counts that were replaced in the meantime are left out.
	Changes []Message
	// ExtendTo is the latest deadline that the app has asked for, or zero.
	ExtendTo time.Time
}

// tracker folds messages into a status and its news.
type tracker struct {
	Status
	news   News
	index  map[entry]int // in Pools or Hooks
	queued map[entry]int // in news.Changes
}

type entry struct {
	Type
	name string
}

func (t *tracker) take() News {
	news := t.news
	t.news, t.queued = News{}, nil
	return news
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:limit], ""))
}

// apply reports whether there is news.
func (t *tracker) apply(m Message, now time.Time) bool {
	const most = 1 << 53 // sums of counts must not overflow
	for _, count := range []*int64{&m.Active, &m.Queued, &m.Completed, &m.Dropped, &m.Done, &m.Total, &m.MS} {
		*count = min(max(*count, 0), most)
	}
	m.Name, m.Detail, m.State = cut(m.Name, maxName), cut(m.Detail, maxDetail), State(cut(string(m.State), maxName))
	switch m.Type {
	case TypeHello:
		t.Hello = m
	case TypePhase:
		if m.Phase.rank() > t.Phase.rank() {
			t.Phase = m.Phase
			t.news.Changes = append(t.news.Changes, Message{Type: TypePhase, Phase: m.Phase})
			t.queued = nil
			return true
		}
	case TypeExtend:
		const year = 365 * 24 * 3600 * 1000
		if to := now.Add(time.Duration(min(m.MS, year)) * time.Millisecond); to.After(t.news.ExtendTo) {
			t.news.ExtendTo = to
			return true
		}
	case TypePool:
		return keep(t, &t.Pools, m.Pool(), m.Pool().Message(), m.Pool().loss())
	case TypeHook:
		return keep(t, &t.Hooks, m.Hook(), m.Hook().Message(), m.Hook().Loss())
	}
	return false
}

func keep[T Pool | Hook](t *tracker, list *[]T, value T, m Message, loss string) bool {
	key := entry{m.Type, m.Name}
	switch at, known := t.index[key]; {
	case known && (*list)[at] == value:
		return false
	case known:
		(*list)[at] = value
	case len(*list) == maxEntries:
		if t.Crowded = true; loss != "" {
			t.unlisted = loss
		}
		return false
	default:
		if t.index == nil {
			t.index = map[entry]int{}
		}
		t.index[key], *list = len(*list), append(*list, value)
	}
	if at, ok := t.queued[key]; ok && (t.news.Changes[at].State == m.State || len(t.news.Changes) >= maxNews) {
		t.news.Changes[at] = m
		return true
	}
	if t.queued == nil {
		t.queued = map[entry]int{}
	}
	t.queued[key], t.news.Changes = len(t.news.Changes), append(t.news.Changes, m)
	return true
}
