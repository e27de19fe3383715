package softstop;

import java.util.ArrayList;
import java.util.Collection;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicReference;
import softstop.internal.Clock;
import softstop.internal.Counts;
import softstop.internal.Fields;
import softstop.internal.Log;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** The two-phase stop of one executor. Only the lifecycle's thread changes it. */
final class Pool {
    /** How long a drain goes on blind before its counts are worth the JVM's warning about Unsafe. */
    private static final long BLIND_LIMIT = 1000;

    final Plan.Part part;
    final String name;
    final ExecutorService executor;

    /** The executor inside its wrappers, once they are looked through. The agent does that too, and with no warning. */
    private final AtomicReference<ExecutorService> inner;
    private volatile String state = Messages.OPEN;
    private volatile long dropped;
    private volatile String detail;
    private long drainingSince;
    private long lastWork;
    private long lastCompleted;

    Pool(Plan.Part part, String name, ExecutorService executor) {
        this.part = part;
        this.name = name;
        this.executor = executor;
        inner = new AtomicReference<>(executor);
        if (Fields.isQuiet()) {
            unwrapped();
        }
    }

    private ExecutorService unwrapped() {
        inner.set(Fields.unwrap(inner.get()));
        return inner.get();
    }

    /** Returns the threads of a thread-per-task executor, or null for any other kind. */
    private static Collection<?> taskThreads(ExecutorService service) {
        boolean perTask = service.getClass().getName().equals("java.util.concurrent.ThreadPerTaskExecutor");
        return perTask ? (Collection<?>) Fields.get(service, "threads") : null;
    }

    private Counts counts() {
        ExecutorService service = inner.get();
        if (service instanceof ThreadPoolExecutor) {
            ThreadPoolExecutor pool = (ThreadPoolExecutor) service;
            return new Counts(pool.getActiveCount(), queued(pool), pool.getCompletedTaskCount());
        }
        if (service instanceof ForkJoinPool) {
            ForkJoinPool pool = (ForkJoinPool) service;
            return new Counts(pool.getActiveThreadCount(), pool.getQueuedTaskCount() + pool.getQueuedSubmissionCount(), pool.getStealCount());
        }
        boolean open = state.equals(Messages.OPEN);
        Collection<?> threads = Fields.isQuiet() || blindTooLong() ? taskThreads(service) : null;
        // An executor that hides its tasks has at least one for as long as it will not terminate.
        return new Counts(threads != null ? threads.size() : open || terminated() ? 0 : 1, 0, 0);
    }

    private static long queued(ThreadPoolExecutor pool) {
        if (!(pool instanceof ScheduledThreadPoolExecutor)) {
            return pool.getQueue().size();
        }
        long count = 0;
        for (Object task : pool.getQueue().toArray()) {
            RunnableScheduledFuture<?> timer = (RunnableScheduledFuture<?>) task;
            count += timer.isPeriodic() || timer.isCancelled() ? 0 : 1;
        }
        return count;
    }

    private synchronized boolean blindTooLong() {
        return drainingSince != 0 && Clock.now() - drainingSince > BLIND_LIMIT;
    }

    /** The common pool ignores shutdown. */
    private boolean terminated() {
        return executor == ForkJoinPool.commonPool() ? ForkJoinPool.commonPool().isQuiescent() : executor.isTerminated();
    }

    /** Lists the executor's threads, where its kind is known. */
    List<Thread> threads() {
        ExecutorService service = unwrapped();
        List<Thread> threads = new ArrayList<>();
        if (service instanceof ForkJoinPool) {
            for (Thread thread : Threads.all()) {
                if (thread instanceof ForkJoinWorkerThread && ((ForkJoinWorkerThread) thread).getPool() == service) {
                    threads.add(thread);
                }
            }
            return threads;
        }
        Collection<?> members = service instanceof ThreadPoolExecutor ? (Collection<?>) Fields.get(service, "workers") : taskThreads(service);
        while (members != null) {
            try {
                for (Object member : new ArrayList<>(members)) {
                    threads.add((Thread) (member instanceof Thread ? member : Fields.get(member, "thread")));
                }
                break;
            } catch (ConcurrentModificationException | ArrayIndexOutOfBoundsException changed) {
                // A worker came or went.
            }
        }
        threads.removeIf(Objects::isNull);
        return threads;
    }

    /** Refuses new work. */
    void drain() {
        if (!state.equals(Messages.OPEN)) {
            return;
        }
        try {
            executor.shutdown();
            Counts counts = counts();
            lastWork = counts.work();
            lastCompleted = counts.completed;
            synchronized (this) {
                drainingSince = Clock.now();
            }
            state = Messages.DRAINING;
        } catch (RuntimeException refused) {
            giveUp("cannot be shut down: " + refused);
        }
    }

    /** Reports whether a task has completed since the last call, and more remain. */
    boolean progressed() {
        if (!state.equals(Messages.DRAINING)) {
            return false;
        }
        if (blindTooLong()) {
            unwrapped();
        }
        Counts counts = counts();
        boolean progressed = counts.completed > lastCompleted || counts.work() < lastWork;
        lastWork = counts.work();
        lastCompleted = counts.completed;
        return progressed && lastWork > 0;
    }

    /** Reports whether there is nothing more to wait for. exitFromTask says that some pool's task has called System.exit. */
    boolean ended(boolean exitFromTask) {
        if (state.equals(Messages.DRAINING) || state.equals(Messages.CANCELLING)) {
            if (terminated()) {
                state = Messages.DONE;
            } else if ((exitFromTask || taskThreadsAreVisible()) && onlyExitRemains()) {
                // No thread is left to run what is queued.
                if (state.equals(Messages.DRAINING)) {
                    drop(counts().queued);
                }
                state = Messages.DONE;
            }
        }
        return state.equals(Messages.DONE) || state.equals(Messages.STUCK);
    }

    /** Virtual threads are in no list of the JVM's, so only their executor can show that one has called System.exit. */
    private boolean taskThreadsAreVisible() {
        return blindTooLong() && taskThreads(inner.get()) != null;
    }

    private boolean onlyExitRemains() {
        boolean exits = false;
        for (Thread thread : threads()) {
            StackTraceElement[] stack = thread.getStackTrace();
            if (Threads.exiting(stack)) {
                exits = true;
            } else if (!(thread instanceof ForkJoinWorkerThread) || Threads.calls(stack, "java.util.concurrent.ForkJoinTask", "doExec")) {
                return false;
            }
        }
        return exits && (!(inner.get() instanceof ForkJoinPool) || counts().queued == 0 || threads().size() == 1);
    }

    /** Interrupts what runs and discards what waits. Both count as dropped. */
    void cancel() {
        if (!state.equals(Messages.DRAINING)) {
            return;
        }
        try {
            Counts held = counts();
            long discarded = executor.shutdownNow().size();
            drop(held.active + Math.max(held.queued, discarded));
            state = Messages.CANCELLING;
        } catch (RuntimeException refused) {
            giveUp("cannot be cancelled: " + refused);
        }
    }

    private void drop(long tasks) {
        dropped = tasks;
        if (tasks > 0) {
            Log.say("pool " + name + " dropped " + tasks + (tasks == 1 ? " task" : " tasks"));
        }
    }

    /** Gives up on the tasks that have outlived their interrupt, and names one. */
    void stuck() {
        for (Thread thread : threads()) {
            StackTraceElement[] stack = thread.getStackTrace();
            if (!Threads.frames(stack, false).isEmpty() && !Threads.exiting(stack)) {
                detail = Threads.where(stack);
            }
        }
        giveUp("is stuck: a task ignores its interrupt" + (detail == null ? "" : " in " + detail));
    }

    private void giveUp(String why) {
        state = Messages.STUCK;
        Log.say("pool " + name + " " + why);
    }

    boolean clean() {
        return state.equals(Messages.DONE) && dropped == 0;
    }

    Map<String, Object> report() {
        String now = state;
        Counts counts = counts();
        Map<String, Object> message = Messages.pool(name, now, now.equals(Messages.DONE) ? new Counts(0, 0, counts.completed) : counts, dropped);
        message.put("detail", Messages.clip(detail));
        message.put(Messages.EXECUTOR, inner);
        return message;
    }
}
