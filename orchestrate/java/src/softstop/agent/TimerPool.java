package softstop.agent;

import java.util.AbstractQueue;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import softstop.internal.Clock;
import softstop.internal.Fields;
import softstop.internal.Messages;

/** A ScheduledThreadPoolExecutor. Only the app's timers count, and not those of its frameworks. */
final class TimerPool extends WorkerPool {
    private final BlockingQueue<Runnable> queue;
    private final List<Runnable> held = new ArrayList<>();
    /** The jobs that are back in the queue for one more run. */
    private final Set<Object> again = Reflect.identitySet();
    private volatile boolean holding;

    TimerPool(ScheduledThreadPoolExecutor executor, String name) {
        super(executor, name);
        queue = executor.getQueue();
    }

    @Override
    boolean holdsTimers() {
        return true;
    }

    @Override
    void countQueue(Tally tally) {
        for (Object task : queue.toArray()) {
            RunnableScheduledFuture<?> timer = (RunnableScheduledFuture<?>) task;
            long delay = timer.getDelay(TimeUnit.MILLISECONDS);
            if (delay > Quiet.SOON || timer.isCancelled()) {
                continue;
            }
            if (timer.isPeriodic() || Tasks.isCron(timer)) {
                tally.closing |= holding && isAppsJob(timer);
            } else if (delay <= 0) {
                tally.queued += Tasks.isApps(timer) ? 1 : 0;
            } else if (Clock.now() + delay < tally.nextDue && Tasks.isApps(timer)) {
                tally.nextDue = Clock.now() + delay;
            }
        }
    }

    private static boolean isAppsJob(Object timer) {
        boolean repeats = ((RunnableScheduledFuture<?>) timer).isPeriodic() || Tasks.isCron(timer);
        return repeats && Tasks.isApps(timer);
    }

    @Override
    synchronized boolean hold() throws ReflectiveOperationException {
        if (!holding) {
            Fields.open(type, "workQueue").set(executor, new Holding());
            holding = true;
        }
        for (Object timer : queue.toArray()) {
            if (!again.contains(timer) && isAppsJob(timer) && queue.remove(timer)) {
                held.add((Runnable) timer);
            }
        }
        return !held.isEmpty();
    }

    @Override
    synchronized void runOnceMore() throws ReflectiveOperationException {
        for (Runnable timer : new ArrayList<>(held)) {
            Object period = Fields.get(timer, "period");
            long ms = period instanceof Long ? TimeUnit.NANOSECONDS.toMillis(Math.abs((Long) period)) : Clock.NEVER;
            if (((RunnableScheduledFuture<?>) timer).isPeriodic() && ms <= SHORT_PERIOD) {
                Reflect.set(timer, "time", System.nanoTime());
                held.remove(timer);
                again.add(timer);
                putBack(timer);
            }
        }
    }

    @Override
    synchronized void release() throws ReflectiveOperationException {
        if (!holding) {
            return;
        }
        holding = false;
        Fields.open(type, "workQueue").set(executor, queue);
        for (Runnable timer : held) {
            RunnableScheduledFuture<?> job = (RunnableScheduledFuture<?>) timer;
            // A job at a fixed rate would otherwise make up for every run that it has missed.
            if (job.getDelay(TimeUnit.NANOSECONDS) < 0 && Fields.get(job, "time") != null) {
                Reflect.set(job, "time", System.nanoTime());
            }
            if (state().equals(Messages.OPEN)) {
                putBack(job);
            } else {
                job.cancel(false);
            }
        }
        held.clear();
        again.clear();
    }

    /** A pool that keeps no idle thread has lost its last one while its queue was empty. */
    private void putBack(Runnable timer) throws ReflectiveOperationException {
        queue.add(timer);
        Reflect.call(executor, "ensurePrestart");
    }

    /** Stands in for the pool's queue. A job that runs is in no queue, and can be caught only as it puts itself back. */
    private final class Holding extends AbstractQueue<Runnable> implements BlockingQueue<Runnable> {
        @Override
        public boolean offer(Runnable timer) {
            synchronized (TimerPool.this) {
                again.remove(timer);
                return holding && isAppsJob(timer) ? held.add(timer) : queue.offer(timer);
            }
        }

        @Override
        public boolean offer(Runnable timer, long timeout, TimeUnit unit) {
            return offer(timer);
        }

        @Override
        public void put(Runnable timer) {
            offer(timer);
        }

        @Override
        public Runnable take() throws InterruptedException {
            return queue.take();
        }

        @Override
        public Runnable poll(long timeout, TimeUnit unit) throws InterruptedException {
            return queue.poll(timeout, unit);
        }

        @Override
        public Runnable poll() {
            return queue.poll();
        }

        @Override
        public Runnable peek() {
            return queue.peek();
        }

        @Override
        public boolean remove(Object timer) {
            return queue.remove(timer);
        }

        @Override
        public void clear() {
            queue.clear();
        }

        @Override
        public int drainTo(Collection<? super Runnable> timers) {
            return queue.drainTo(timers);
        }

        @Override
        public int drainTo(Collection<? super Runnable> timers, int most) {
            return queue.drainTo(timers, most);
        }

        @Override
        public int remainingCapacity() {
            return queue.remainingCapacity();
        }

        @Override
        public Object[] toArray() {
            return queue.toArray();
        }

        @Override
        public Iterator<Runnable> iterator() {
            return queue.iterator();
        }

        @Override
        public int size() {
            return queue.size();
        }
    }
}
