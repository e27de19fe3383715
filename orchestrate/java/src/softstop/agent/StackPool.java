package softstop.agent;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ForkJoinPool;
import softstop.internal.Counts;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** A pool whose own count of busy threads is no count of work, so that its threads' stacks must tell. */
final class StackPool extends SeenPool {
    enum Kind { JETTY, FORK_JOIN }

    private final Kind kind;
    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    private final Set<Object> connectors = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
    private Set<Thread> working = new HashSet<>();
    private long seenToEnd;

    StackPool(Object executor, String name, Kind kind) {
        super(executor, name);
        this.kind = kind;
    }

    void add(Thread thread) {
        threads.add(thread);
        if (kind == Kind.JETTY) {
            watchConnectors();
        }
    }

    /** A connector's selectors lease their threads from the pool, which is the only way from the pool to them. */
    private void watchConnectors() {
        Object budget = Fields.get(executor, "_budget");
        if (budget == null) {
            return;
        }
        for (Collection<?> leases : Fields.ofType(budget, Collection.class, Object.class)) {
            for (Object lease : leases.toArray()) {
                Object holder = Fields.get(lease, "leasee");
                if (holder != null && holder.getClass().getName().endsWith("$ServerConnectorManager") && connectors.add(holder)) {
                    Connectors.watchJetty(holder, this);
                }
            }
        }
    }

    @Override
    String state() {
        if (kind == Kind.JETTY) {
            Object state = Fields.call(executor, "getState");
            return "STOPPED".equals(state) ? Messages.DONE : "STOPPING".equals(state) ? Messages.DRAINING : Messages.OPEN;
        }
        ForkJoinPool pool = (ForkJoinPool) executor;
        return pool.isTerminated() ? Messages.DONE : pool.isTerminating() ? Messages.CANCELLING : pool.isShutdown() ? Messages.DRAINING : Messages.OPEN;
    }

    @Override
    synchronized Counts count() throws ReflectiveOperationException {
        List<Thread> alive = new ArrayList<>(threads);
        StackTraceElement[][] stacks = stacks(alive);
        Set<Thread> now = new HashSet<>();
        for (int i = 0; i < stacks.length; i++) {
            if (alive.get(i).getState() == Thread.State.TERMINATED) {
                threads.remove(alive.get(i));
            } else if (kind == Kind.JETTY ? Work.isJettyRequest(stacks[i])
                    : Work.isTask(stacks[i]) && Threads.calls(stacks[i], "java.util.concurrent.ForkJoinTask", "doExec")) {
                now.add(alive.get(i));
            }
        }
        working.removeAll(now);
        seenToEnd += working.size();
        working = now;
        if (kind == Kind.FORK_JOIN) {
            ForkJoinPool pool = (ForkJoinPool) executor;
            return new Counts(now.size(), pool.getQueuedTaskCount() + pool.getQueuedSubmissionCount(), Math.max(seenToEnd, pool.getStealCount()));
        }
        // Jetty queues its own chores too, but those wait only while every thread is taken.
        boolean full = !now.isEmpty() && state().equals(Messages.OPEN) && Integer.valueOf(0).equals(Fields.call(executor, "getIdleThreads"));
        return new Counts(now.size(), full ? (Integer) Fields.call(executor, "getQueueSize") : 0, seenToEnd);
    }
}
