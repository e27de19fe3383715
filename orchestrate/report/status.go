package report

import (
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
	// Drained means that the app has said so, and has not passed over that phase.
	Drained bool
	// Of the pools and hooks that are too many to keep, these are the last that have lost work.
	UnlistedPool Pool
	UnlistedHook Hook
}

// Can reports whether the app's hello offers something.
func (s Status) Can(what string) bool { return slices.Contains(s.Hello.Can, what) }

// Reached reports whether the lifecycle has come this far.
func (p Phase) Reached(other Phase) bool { return p.rank() >= other.rank() }

func (p Phase) rank() int {
	return slices.Index([]Phase{PhaseRunning, PhaseDraining, PhaseDrained, PhaseTerminating, PhaseDone}, p)
}

// Lost reports whether a pool has given up work.
func (p Pool) Lost() bool { return p.State == Stuck || p.Dropped > 0 }

// Lost reports whether a hook has gone wrong.
func (h Hook) Lost() bool { return h.State == Failed || h.State == Timeout }

// News is what has changed since it was last taken.
type News struct {
	// Changes are pool, hook, note and phase messages, in order. Counts that were replaced in the meantime are left out.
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
			t.Phase, t.Drained = m.Phase, t.Drained || m.Phase == PhaseDrained
			t.news.Changes = append(t.news.Changes, Message{Type: TypePhase, Phase: m.Phase})
			t.queued = nil
			return true
		}
	case TypeNote:
		if t.Hello.Agent && len(t.news.Changes) < maxNews {
			t.news.Changes = append(t.news.Changes, Message{Type: TypeNote, Text: cut(m.Text, maxDetail)})
			return true
		}
	case TypeExtend:
		const year = 365 * 24 * 3600 * 1000
		if to := now.Add(time.Duration(min(m.MS, year)) * time.Millisecond); to.After(t.news.ExtendTo) {
			t.news.ExtendTo = to
			return true
		}
	case TypePool:
		return keep(t, &t.Pools, &t.UnlistedPool, m.Pool())
	case TypeHook:
		return keep(t, &t.Hooks, &t.UnlistedHook, m.Hook())
	}
	return false
}

type poolOrHook interface {
	Pool | Hook
	Message() Message
	Lost() bool
}

func keep[T poolOrHook](t *tracker, list *[]T, unlisted *T, value T) bool {
	m := value.Message()
	key := entry{m.Type, m.Name}
	switch at, known := t.index[key]; {
	case known && (*list)[at] == value:
		return false
	case known:
		(*list)[at] = value
	case len(*list) == maxEntries:
		if value.Lost() {
			*unlisted = value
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
