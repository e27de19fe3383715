package softstop;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import softstop.internal.Clock;
import softstop.internal.Threads;

/** What the app has declared. Each change is checked as it is made, so the plan can always be run. */
final class Plan {
    /** The parts of the lifecycle, in order. */
    enum Part { DRAIN_HOOKS, SERVERS, POOLS, STOP_HOOKS }

    private static final long HOOK_TIMEOUT = 5000;

    volatile long pause;
    volatile Long hookTimeout;

    private final Map<String, Hook> hooks = new LinkedHashMap<>();
    private final Map<String, Pool> pools = new LinkedHashMap<>();
    private final Set<Part> begun = EnumSet.noneOf(Part.class);

    static String checked(String name) {
        if (Objects.requireNonNull(name, "name").trim().isEmpty()) {
            throw new IllegalArgumentException("a name is empty");
        }
        return name;
    }

    synchronized Hook addHook(Part part, String name, AutoCloseable action) {
        checkNew(part, name);
        Hook hook = new Hook(this, part, name, Objects.requireNonNull(action, "action"));
        hooks.put(name, hook);
        return hook;
    }

    synchronized void addPool(Part part, String name, ExecutorService executor) {
        checkNew(part, name);
        for (Pool pool : pools.values()) {
            if (pool.executor == executor) {
                throw new IllegalArgumentException("\"" + name + "\" is the same executor as \"" + pool.name + "\"");
            }
        }
        pools.put(name, new Pool(part, name, Objects.requireNonNull(executor, "executor")));
    }

    private void checkNew(Part part, String name) {
        if (hooks.containsKey(checked(name)) || pools.containsKey(name)) {
            throw new IllegalArgumentException("the name \"" + name + "\" is used twice");
        }
        checkOpen(part, name);
    }

    private void checkOpen(Part part, String name) {
        if (begun.contains(part)) {
            throw new IllegalStateException("\"" + name + "\" is too late: that part of the shutdown has begun");
        }
    }

    synchronized void setTimeout(Hook hook, long ms) {
        checkOpen(hook.part, hook.name);
        hook.timeout = ms;
    }

    synchronized void setPhase(Hook hook, int phase) {
        reorder(hook, phase, hook.after);
    }

    synchronized void addAfter(Hook hook, String... names) {
        List<Hook> after = new ArrayList<>(hook.after);
        for (String name : names) {
            Hook first = hooks.get(name);
            if (first == null) {
                throw refusal(hook, name, "no hook has that name; add it first");
            }
            if (reaches(first, hook, new HashSet<Hook>())) {
                throw refusal(hook, name, "that is a cycle");
            }
            if (first.part.compareTo(hook.part) > 0) {
                throw refusal(hook, name, "that hook runs in a later part of the shutdown");
            }
            if (first.part == hook.part) {
                after.add(first);
            }
        }
        reorder(hook, hook.phase, after);
    }

    private static IllegalArgumentException refusal(Hook hook, String first, String cause) {
        return new IllegalArgumentException("hook \"" + hook.name + "\" cannot come after \"" + first + "\": " + cause);
    }

    private static boolean reaches(Hook from, Hook to, Set<Hook> seen) {
        if (seen.add(from)) {
            for (Hook next : from.after) {
                reaches(next, to, seen);
            }
        }
        return seen.contains(to);
    }

    /** Makes a change, and takes it back if some hook would then come after one of a later phase. */
    private void reorder(Hook changed, Integer phase, List<Hook> after) {
        checkOpen(changed.part, changed.name);
        Integer oldPhase = changed.phase;
        List<Hook> oldAfter = changed.after;
        changed.phase = phase;
        changed.after = after;
        Map<Hook, Integer> phases = new HashMap<>();
        for (Hook hook : hooks.values()) {
            for (Hook first : hook.after) {
                if (phase(first, phases) > phase(hook, phases)) {
                    changed.phase = oldPhase;
                    changed.after = oldAfter;
                    throw refusal(hook, first.name, "that hook is in a later phase");
                }
            }
        }
    }

    private static int phase(Hook hook, Map<Hook, Integer> known) {
        if (hook.phase != null) {
            return hook.phase;
        }
        if (!known.containsKey(hook)) {
            int latest = 0;
            for (Hook first : hook.after) {
                latest = Math.max(latest, phase(first, known));
            }
            known.put(hook, latest);
        }
        return known.get(hook);
    }

    /** Closes a part to changes, and returns each of its hooks with all that it must wait for. */
    synchronized Map<Hook, List<Hook>> begin(Part part) {
        begun.add(part);
        return order(part);
    }

    private Map<Hook, List<Hook>> order(Part part) {
        Map<Hook, Integer> phases = new HashMap<>();
        Map<Hook, List<Hook>> order = new LinkedHashMap<>();
        for (Hook hook : hooks.values()) {
            if (hook.part == part) {
                order.put(hook, new ArrayList<>(hook.after));
            }
        }
        for (Hook hook : order.keySet()) {
            for (Hook other : order.keySet()) {
                if (phase(other, phases) < phase(hook, phases)) {
                    order.get(hook).add(other);
                }
            }
        }
        return order;
    }

    synchronized long timeout(Hook hook) {
        return hook.timeout != null ? hook.timeout : hook.part == Part.SERVERS ? Clock.NEVER : hookTimeout != null ? hookTimeout : HOOK_TIMEOUT;
    }

    /** Reports whether the app has left a hook's timeout to the default, which a console's deadline replaces. */
    synchronized boolean isUntimed(Hook hook) {
        return hook.timeout == null && hookTimeout == null && hook.part != Part.SERVERS;
    }

    /** Returns how long the stop hooks take if each uses all of its timeout. */
    synchronized long stopHooksNeed() {
        Map<Hook, List<Hook>> order = order(Part.STOP_HOOKS);
        return longestPath(new ArrayList<>(order.keySet()), order, new HashMap<Hook, Long>());
    }

    private long longestPath(List<Hook> ends, Map<Hook, List<Hook>> order, Map<Hook, Long> known) {
        long longest = 0;
        for (Hook hook : ends) {
            if (!known.containsKey(hook)) {
                known.put(hook, Math.min(Clock.NEVER, timeout(hook) + longestPath(order.get(hook), order, known)));
            }
            longest = Math.max(longest, known.get(hook));
        }
        return longest;
    }

    synchronized List<Hook> hooks() {
        return new ArrayList<>(hooks.values());
    }

    synchronized List<Pool> pools() {
        return new ArrayList<>(pools.values());
    }

    /** Reports whether the caller is a hook, or a task of one of the pools. */
    boolean runsCurrentThread() {
        if (Threads.calls(new Throwable().getStackTrace(), "java.util.concurrent.", null)) {
            for (Pool pool : pools()) {
                if (pool.threads().contains(Thread.currentThread())) {
                    return true;
                }
            }
        }
        return Hook.CURRENT.get() != null;
    }
}
