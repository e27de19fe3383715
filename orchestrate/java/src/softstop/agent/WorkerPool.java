package softstop.agent;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.ReentrantLock;
import softstop.internal.Counts;
import softstop.internal.Fields;
import softstop.internal.Messages;

/** The JDK's ThreadPoolExecutor, or Tomcat's copy of it, which has the same fields. */
final class WorkerPool extends SeenPool {
    /** The run states in the top bits of ctl. Running is negative. */
    private static final int STOP = 1 << 29, TERMINATED = 3 << 29;
    private static final long LOCK_WAIT = 50;

    private final AtomicInteger ctl;
    private final ReentrantLock mainLock;
    /** For a worker seen in an accept loop, how many tasks it had completed: until that changes it is in the same loop. */
    private final Map<Thread, Long> acceptLoops = new WeakHashMap<>();
    private Class<?> type;
    private Field busy;
    private Field firstTask;
    private Field thread;
    private Field completedTasks;

    WorkerPool(Object executor, String name) {
        super(executor, name);
        // A subclass may have fields of the same names.
        type = executor.getClass();
        for (Class<?> above = type; above != null; above = above.getSuperclass()) {
            type = above.getName().endsWith(".ThreadPoolExecutor") ? above : type;
        }
        ctl = (AtomicInteger) field("ctl");
        mainLock = (ReentrantLock) field("mainLock");
    }

    private Object field(String name) {
        try {
            return Fields.open(type, name).get(executor);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    /**
     * Stands in for the pool's set of workers, and behaves as it does. shutdownNow walks that set to interrupt them,
     * and a moment later the pool looks just like one that finished its work.
     */
    @SuppressWarnings("serial")
    private final class Workers extends HashSet<Object> {
        private boolean stopped;

        @Override
        public Iterator<Object> iterator() {
            if (!stopped && ctl.get() >= STOP) {
                stopped = true;
                cut();
            }
            return super.iterator();
        }
    }

    @Override
    String state() {
        int state = ctl.get();
        return state < 0 ? Messages.OPEN : state < STOP ? Messages.DRAINING : state < TERMINATED ? Messages.CANCELLING : Messages.DONE;
    }

    @Override
    boolean holdsTimers() {
        return executor instanceof ScheduledThreadPoolExecutor;
    }

    @Override
    Counts count() throws ReflectiveOperationException, InterruptedException {
        // The caller may be interrupted already, and then only the untimed attempt works.
        if (!mainLock.tryLock() && !mainLock.tryLock(LOCK_WAIT, TimeUnit.MILLISECONDS)) {
            throw new IllegalStateException("the pool is locked");
        }
        List<Thread> threads = new ArrayList<>();
        List<Long> tasks = new ArrayList<>();
        long completed;
        long queued;
        long starting = 0;
        try {
            completed = (Long) field("completedTaskCount");
            queued = queued();
            for (Object worker : workers()) {
                learn(worker.getClass());
                completed += completedTasks.getLong(worker);
                if (firstTask.get(worker) != null) {
                    starting += holdsTimers() ? 0 : 1;
                } else if (busy.getInt(worker) == 1) {
                    threads.add((Thread) thread.get(worker));
                    tasks.add(completedTasks.getLong(worker));
                }
            }
        } finally {
            mainLock.unlock();
        }
        return new Counts(starting + working(threads, tasks), queued, completed);
    }

    /** Every use of the set is under the pool's lock, which the caller holds. */
    private Collection<?> workers() throws ReflectiveOperationException {
        Collection<?> workers = (Collection<?>) field("workers");
        if (workers instanceof Workers) {
            return workers;
        }
        Workers watched = new Workers();
        watched.addAll(workers);
        try {
            Fields.open(type, "workers").set(executor, watched);
            return watched;
        } catch (IllegalAccessException finalIsFinal) {
            return workers;
        }
    }

    private void learn(Class<?> worker) throws NoSuchFieldException {
        if (completedTasks == null) {
            busy = Fields.open(AbstractQueuedSynchronizer.class, "state");
            firstTask = Fields.open(worker, "firstTask");
            thread = Fields.open(worker, "thread");
            completedTasks = Fields.open(worker, "completedTasks");
        }
    }

    private long queued() {
        Collection<?> queue = (Collection<?>) field("workQueue");
        if (!holdsTimers()) {
            return queue.size();
        }
        long due = 0;
        for (Object task : queue.toArray()) {
            RunnableScheduledFuture<?> timer = (RunnableScheduledFuture<?>) task;
            due += !timer.isPeriodic() && !timer.isCancelled() && timer.getDelay(TimeUnit.MILLISECONDS) <= 0 ? 1 : 0;
        }
        return due;
    }

    private long working(List<Thread> threads, List<Long> tasks) throws ReflectiveOperationException {
        StackTraceElement[][] stacks = stacks(threads);
        long working = 0;
        synchronized (acceptLoops) {
            for (int i = 0; i < stacks.length; i++) {
                if (stacks[i] != null && Work.accepts(stacks[i])) {
                    acceptLoops.put(threads.get(i), tasks.get(i));
                }
                working += !tasks.get(i).equals(acceptLoops.get(threads.get(i))) && Work.isTask(stacks[i]) ? 1 : 0;
            }
        }
        return working;
    }
}
