package jvm

import (
	"fmt"
	"slices"
	"strings"
)

// Explain says in one line why a JVM's shutdown hangs: each deadlock, and the shutdown hooks that still run, with
// the app's frames that each thread is in. It is "" if the thread dump shows neither.
func Explain(text string) string {
	const maxHooks, maxDeadlocks, maxCycle = 8, 4, 32
	d := parseDump(text)
	var parts []string
	hooks, sure := d.hooks()
	label := "shutdown hook "
	if !sure {
		label = "probable shutdown hook "
	}
	// A hook is described once. Names need not be unique, but only one thread of a deadlock waits for each monitor.
	described := map[string]bool{}
	key := func(t thread) string { return t.String() + t.wants }
	isHook := map[string]bool{}
	for _, hook := range hooks {
		isHook[key(hook)] = true
	}
	for _, cycle := range d.deadlocks[:min(len(d.deadlocks), maxDeadlocks)] {
		parts = append(parts, "deadlock between "+list(cycle, maxCycle, " and ", func(t thread) string {
			described[key(t)] = true
			if isHook[key(t)] {
				return label + t.String()
			}
			return "thread " + t.String()
		}))
	}
	if more := len(d.deadlocks) - maxDeadlocks; more > 0 {
		parts = append(parts, fmt.Sprintf("%d more deadlocks", more))
	}
	hooks = slices.DeleteFunc(hooks, func(t thread) bool { return described[key(t)] })
	if len(hooks) > 0 {
		parts = append(parts, list(hooks, maxHooks, "; ", func(t thread) string { return label + t.String() + d.plight(t) }))
	}
	if len(isHook) == 0 && d.runner() >= 0 {
		parts = append(parts, "waiting for a shutdown hook that the thread dump does not show")
	}
	return strings.Join(parts, "; ")
}

func list(threads []thread, limit int, sep string, describe func(thread) string) string {
	var items []string
	for _, t := range threads[:min(len(threads), limit)] {
		items = append(items, describe(t))
	}
	if len(threads) > limit {
		items = append(items, fmt.Sprintf("%d more", len(threads)-limit))
	}
	return strings.Join(items, sep)
}

// plight says what keeps a hook from ending.
func (d dump) plight(hook thread) string {
	if hook.in("java.lang.Shutdown.exit") {
		return " calls System.exit, which never returns during a shutdown"
	}
	for _, other := range d.threads {
		if hook.wants != "" && slices.Contains(other.holds, hook.wants) {
			return " waits for a lock held by " + other.String()
		}
	}
	return " has not finished"
}

// runner finds the thread that has started the hooks and waits for them, or returns -1.
func (d dump) runner() int {
	return slices.IndexFunc(d.threads, func(t thread) bool { return t.in("java.lang.ApplicationShutdownHooks.runHooks") })
}

// hooks finds the shutdown hooks. A dump does not mark them, but they alone were made before the shutdown began
// and started after it. A signal's thread dates that moment; after System.exit it has to be guessed.
func (d dump) hooks() (hooks []thread, sure bool) {
	at := d.runner()
	if at < 0 {
		return nil, false
	}
	runner, later := d.threads[at], d.threads[at+1:]
	sure = strings.HasPrefix(runner.name, "SIG") && strings.HasSuffix(runner.name, " handler")
	if sure {
		for _, t := range later {
			if t.id < runner.id && t.couldBeHook() {
				hooks = append(hooks, t)
			}
		}
	} else {
		hooks = guessHooks(runner.id, later)
	}
	// The agent's own hook only waits for the others.
	ours := func(t thread) bool { return strings.HasPrefix(t.name, "softstop") && len(t.appFrames()) == 0 }
	if others := slices.DeleteFunc(slices.Clone(hooks), ours); len(others) > 0 {
		return others, sure
	}
	return hooks, sure
}

// guessHooks returns the last run of threads that were started after a younger one, or else the last one started.
func guessHooks(youngest int, threads []thread) []thread {
	var hooks, last []thread
	inRun := false
	for _, t := range threads {
		switch {
		case t.id > youngest:
			youngest, inRun = t.id, false
		case !t.couldBeHook():
		case inRun:
			hooks = append(hooks, t)
		default:
			hooks, inRun = []thread{t}, true
		}
		if t.couldBeHook() && len(t.appFrames()) > 0 {
			last = []thread{t}
		}
	}
	if hooks == nil {
		return last
	}
	return hooks
}

func (t thread) couldBeHook() bool {
	return t.id > 0 && len(t.frames) > 0 && !t.in("java.util.concurrent.ThreadPoolExecutor.runWorker") &&
		!t.in("java.util.concurrent.ForkJoinWorkerThread.run")
}

// Deadlocked reports whether a thread dump shows a deadlock.
func Deadlocked(text string) bool { return len(parseDump(text).deadlocks) > 0 }
