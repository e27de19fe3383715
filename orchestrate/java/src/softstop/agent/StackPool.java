package softstop.agent;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import softstop.internal.Clock;

/** Threads that keep no count of their work, so that their stacks must tell. */
abstract class StackPool extends SeenPool {
    private final Set<Thread> threads = ConcurrentHashMap.newKeySet();
    /** Since when each thread has been seen at work. */
    private Map<Thread, Long> working = new HashMap<>();
    private long seenToEnd;

    StackPool(Object executor, String name) {
        super(executor, name);
    }

    void add(Thread thread) {
        threads.add(thread);
    }

    abstract Work judge(Thread thread, StackTraceElement[] stack);

    /** Adds what the stacks do not show. */
    abstract void countRest(Tally tally, Map<Thread, Work> judged) throws ReflectiveOperationException;

    private List<Thread> threads() {
        for (Thread thread : threads) {
            if (thread.getState() == Thread.State.TERMINATED) {
                threads.remove(thread);
            }
        }
        return new ArrayList<>(threads);
    }

    @Override
    final synchronized void count(Tally tally) throws ReflectiveOperationException {
        List<Thread> alive = threads();
        StackTraceElement[][] stacks = stacks(alive);
        Map<Thread, Long> now = new HashMap<>();
        Map<Thread, Work> judged = new HashMap<>();
        for (int i = 0; i < stacks.length; i++) {
            Thread thread = alive.get(i);
            Work work = stacks[i] == null ? Work.NONE : judge(thread, stacks[i]);
            long since = working.getOrDefault(thread, Clock.now());
            tally.add(work, stacks[i], since);
            judged.put(thread, work);
            if (work.isWork()) {
                now.put(thread, since);
            }
        }
        working.keySet().removeAll(now.keySet());
        seenToEnd += working.size();
        working = now;
        tally.completed = seenToEnd;
        countRest(tally, judged);
    }
}
