package softstop.agent;

import java.util.Map;
import java.util.concurrent.ForkJoinPool;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** A ForkJoinPool. */
final class ForkJoin extends StackPool {
    private final ForkJoinPool pool;

    ForkJoin(ForkJoinPool pool, String name) {
        super(pool, name);
        this.pool = pool;
    }

    @Override
    boolean shownWhenIdle() {
        return true;
    }

    @Override
    String state() {
        if (pool.isTerminated()) {
            return Messages.DONE;
        }
        return pool.isTerminating() ? Messages.CANCELLING : pool.isShutdown() ? Messages.DRAINING : Messages.OPEN;
    }

    @Override
    Work judge(Thread thread, StackTraceElement[] stack) {
        return Threads.calls(stack, "java.util.concurrent.ForkJoinTask", "doExec") ? Work.of(thread, stack) : Work.NONE;
    }

    @Override
    void countRest(Tally tally, Map<Thread, Work> judged) {
        tally.queued = pool.getQueuedTaskCount() + pool.getQueuedSubmissionCount();
        tally.completed = Math.max(tally.completed, pool.getStealCount());
        tally.moving = pool.getActiveThreadCount() > tally.active + tally.loops + tally.unsure;
        // From Java 25 on it has timers, and shows neither whose they are nor when they are due.
        Object timers = Fields.JAVA < 25 ? null : Fields.call(pool, "getDelayedTaskCount");
        if (timers != null && (Long) timers > 0 && tally.queued == 0) {
            tally.unsure++;
            tally.unsureAt = "a delayed task";
        }
    }
}
