package softstop.agent;

import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import softstop.internal.Clock;
import softstop.internal.Counts;
import softstop.internal.Messages;

/** A pool that the agent has found, and the work that it has lost. */
abstract class SeenPool {
    /** A job that runs this often may be a flusher, and cannot mind running early. */
    static final long SHORT_PERIOD = 10_000;
    /** A signal can outrun the console's word that a stop has begun. */
    private static final long CUT_GRACE = 1000;

    private static Method dumpThreads;

    final Object executor;
    final String name;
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
    abstract void count(Tally tally) throws ReflectiveOperationException, InterruptedException;

    String state() {
        return Messages.OPEN;
    }

    /** Most JVMs have pools that would only crowd the screen. They are left out until they have had work. */
    boolean shownWhenIdle() {
        return false;
    }

    boolean holdsTimers() {
        return false;
    }

    /** Reports whether it is a server whose clients the drain can turn away. */
    boolean serves() {
        return false;
    }

    /** Keeps the app's periodic jobs from starting, and reports whether there are any. It is called again at each look. */
    boolean hold() throws ReflectiveOperationException {
        return false;
    }

    /** Runs the held jobs of short period once, now. */
    void runOnceMore() throws ReflectiveOperationException {}

    void release() throws ReflectiveOperationException {}

    /** Whatever it holds at this moment is lost. This runs inside the app's own calls, and must never throw. */
    final void cut() {
        Tally tally = tryCount();
        synchronized (this) {
            cut = Math.max(recentCut(), tally == null ? 0 : tally.counts().work());
            cutAt = Clock.now();
        }
    }

    /** Returns null for a pool of an unknown version, or one whose lock the app holds. */
    final Tally tryCount() {
        try {
            Tally tally = new Tally();
            count(tally);
            return tally;
        } catch (InterruptedException e) {
            if (!Thread.currentThread().getName().startsWith("softstop-")) {
                Thread.currentThread().interrupt();
            }
            return null;
        } catch (ReflectiveOperationException | RuntimeException | Error unreadable) {
            return null;
        }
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
        Tally tally = tryCount();
        Counts now = tally == null ? last : tally.counts();
        // Apps cancel pools in their ordinary work too. Only what a stop cuts is lost to it.
        if (stopping) {
            dropped = Math.max(dropped, Math.max(recentCut(), atExit ? now.work() : 0));
        }
        // A server that is shutting down takes no new requests, but leaves its pool open until the end.
        boolean falling = shuttingDown && leastWork != Long.MAX_VALUE && now.work() < leastWork;
        boolean finishing = state.equals(Messages.DRAINING) && now.completed > last.completed;
        boolean progressed = stopping && now.work() > 0 && dropped == 0 && (falling || finishing);
        leastWork = shuttingDown ? Math.min(leastWork, now.work()) : leastWork;
        last = now;
        shown |= shownWhenIdle() || now.work() > 0 || dropped > 0;
        if (shown) {
            boolean stuck = atExit && now.active > 0 && state.equals(Messages.CANCELLING);
            messages.add(Messages.pool(name, stuck ? Messages.STUCK : state, now, dropped));
        }
        return progressed;
    }

    /** Reads the stacks of platform threads in one pause of the JVM. A thread that has ended may have null. */
    static StackTraceElement[][] stacks(List<Thread> threads) throws ReflectiveOperationException {
        boolean oneByOne = threads.isEmpty();
        for (Thread thread : threads) {
            oneByOne |= VirtualThreads.is(thread);
        }
        if (!oneByOne) {
            return (StackTraceElement[][]) dumpThreads().invoke(null, (Object) threads.toArray(new Thread[0]));
        }
        StackTraceElement[][] stacks = new StackTraceElement[threads.size()][];
        for (int i = 0; i < stacks.length; i++) {
            stacks[i] = threads.get(i).getStackTrace();
        }
        return stacks;
    }

    private static synchronized Method dumpThreads() throws NoSuchMethodException {
        if (dumpThreads == null) {
            dumpThreads = Thread.class.getDeclaredMethod("dumpThreads", Thread[].class);
            dumpThreads.setAccessible(true);
        }
        return dumpThreads;
    }
}
