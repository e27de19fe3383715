package softstop.agent;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.ReentrantLock;
import softstop.internal.Clock;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** The JDK's ThreadPoolExecutor, or Tomcat's copy of it, which has the same fields. */
class WorkerPool extends SeenPool {
    /** The run states in the top bits of ctl. Running is negative. */
    private static final int STOP = 1 << 29, TERMINATED = 3 << 29;
    private static final long LOCK_WAIT = 50;

    private final AtomicInteger ctl;
    private final ReentrantLock mainLock;
    private final Map<Thread, Running> running = new WeakHashMap<>();
    Class<?> type;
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

    final Object field(String name) {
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
    boolean shownWhenIdle() {
        return !holdsTimers();
    }

    @Override
    final void count(Tally tally) throws ReflectiveOperationException, InterruptedException {
        // The caller may be interrupted already, and then only the untimed attempt works.
        if (!mainLock.tryLock() && !mainLock.tryLock(LOCK_WAIT, TimeUnit.MILLISECONDS)) {
            throw new IllegalStateException("the pool is locked");
        }
        List<Thread> threads = new ArrayList<>();
        List<Long> numbers = new ArrayList<>();
        try {
            tally.completed = (Long) field("completedTaskCount");
            countQueue(tally);
            for (Object worker : workers()) {
                learn(worker.getClass());
                Thread runner = (Thread) thread.get(worker);
                long completed = completedTasks.getLong(worker);
                tally.completed += completed;
                if (firstTask.get(worker) != null) {
                    tally.active++;
                } else if (busy.getInt(worker) == 1) {
                    threads.add(runner);
                    numbers.add(completed);
                } else {
                    // It may have taken a task from the queue, and not have marked itself busy yet.
                    tally.moving |= runner.getState() == Thread.State.RUNNABLE;
                }
            }
        } finally {
            mainLock.unlock();
        }
        countRunning(tally, threads, numbers);
        if (tally.closing && tally.blocked()) {
            // The job's last run has no thread to wait for, unless an idle one is about to take it.
            tally.closing = false;
            tally.moving = true;
        }
    }

    void countQueue(Tally tally) {
        tally.queued = ((Collection<?>) field("workQueue")).size();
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

    private void countRunning(Tally tally, List<Thread> threads, List<Long> numbers) throws ReflectiveOperationException {
        StackTraceElement[][] stacks = stacks(threads);
        synchronized (running) {
            for (int i = 0; i < stacks.length; i++) {
                Thread runner = threads.get(i);
                Running task = running.get(runner);
                if (task == null || task.number != numbers.get(i)) {
                    task = new Running(numbers.get(i));
                    running.put(runner, task);
                }
                boolean inTask = stacks[i] != null && !Threads.calls(stacks[i], type.getName(), "getTask");
                task.accepts |= inTask && Work.accepts(stacks[i]);
                Work work = !inTask ? Work.NONE : task.accepts ? Work.LOOP : Work.of(runner, stacks[i]);
                tally.add(work, stacks[i], task.since);
                tally.moving |= work == Work.NONE && (!inTask || !Work.isBlocked(stacks[i]));
            }
        }
    }

    /** The task that a worker is in, known by how many it has completed before. */
    private static final class Running {
        final long number;
        final long since = Clock.now();
        /** Once seen in an accept loop, it is in that loop until it ends. */
        boolean accepts;

        Running(long number) {
            this.number = number;
        }
    }
}
