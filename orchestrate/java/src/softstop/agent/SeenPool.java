package softstop.agent;

import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import softstop.internal.Clock;
import softstop.internal.Counts;
import softstop.internal.Messages;

/** A pool that the agent has found, and the work that it has lost. */
abstract class SeenPool {
    /** A signal can outrun the console's word that a stop has begun. */
    private static final long CUT_GRACE = 1000;

    private static Method dumpThreads;

    final Object executor;
    private final String name;
    private Counts last = Counts.NONE;
    private long leastWork = Long.MAX_VALUE;
    private boolean shown;
    private long cut;
    private long cutAt;
    private long dropped;

    SeenPool(Object executor, String name) {
        this.executor = executor;
        this.name = name;
    }

    /** Counts its work. Called on the app's threads too. */
    abstract Counts count() throws ReflectiveOperationException, InterruptedException;

    abstract String state();

    /** A pool of timers is left out until it has had work. */
    boolean holdsTimers() {
        return false;
    }

    /** Whatever it holds at this moment is lost. This runs inside the app's own calls, and must never throw. */
    final void cut() {
        long work = tryCount(Counts.NONE).work();
        synchronized (this) {
            cut = Math.max(recentCut(), work);
            cutAt = Clock.now();
        }
    }

    private Counts tryCount(Counts otherwise) {
        try {
            return count();
        } catch (InterruptedException e) {
            if (!Thread.currentThread().getName().startsWith("softstop-")) {
                Thread.currentThread().interrupt();
            }
        } catch (ReflectiveOperationException | RuntimeException | Error unreadable) {
            // An unknown version, or a lock that the app holds.
        }
        return otherwise;
    }

    private synchronized long recentCut() {
        return Clock.now() - cutAt <= CUT_GRACE ? cut : 0;
    }

    final boolean forgettable() {
        return recentCut() == 0 && dropped == 0 && state().equals(Messages.DONE);
    }

    /** Adds its message, and returns whether a shutdown is waiting on work that is still getting done. */
    final boolean report(List<Map<String, Object>> messages, boolean stopping, boolean shuttingDown, boolean atExit) {
        String state = state();
        Counts now = tryCount(last);
        // Apps cancel pools in their ordinary work too. Only what a stop cuts is lost to it.
        if (stopping) {
            dropped = Math.max(dropped, Math.max(recentCut(), atExit ? now.work() : 0));
        }
        // A server that is shutting down takes no new requests, but leaves its pool open until the end.
        boolean falling = shuttingDown && leastWork != Long.MAX_VALUE && now.work() < leastWork;
        boolean progressed = stopping && now.work() > 0 && dropped == 0
                && (falling || state.equals(Messages.DRAINING) && now.completed > last.completed);
        leastWork = shuttingDown ? Math.min(leastWork, now.work()) : leastWork;
        last = now;
        shown |= !holdsTimers() || now.work() > 0 || dropped > 0;
        if (shown) {
            boolean stuck = atExit && now.active > 0 && state.equals(Messages.CANCELLING);
            messages.add(Messages.pool(name, stuck ? Messages.STUCK : state, now, dropped));
        }
        return progressed;
    }

    /** Reads several stacks in one pause of the JVM. A thread that has ended has null. */
    static StackTraceElement[][] stacks(List<Thread> threads) throws ReflectiveOperationException {
        if (threads.isEmpty()) {
            return new StackTraceElement[0][];
        }
        return (StackTraceElement[][]) dumpThreads().invoke(null, (Object) threads.toArray(new Thread[0]));
    }

    private static synchronized Method dumpThreads() throws NoSuchMethodException {
        if (dumpThreads == null) {
            dumpThreads = Thread.class.getDeclaredMethod("dumpThreads", Thread[].class);
            dumpThreads.setAccessible(true);
        }
        return dumpThreads;
    }
}
