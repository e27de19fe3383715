package softstop.agent;

import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.TimerTask;
import softstop.internal.Clock;
import softstop.internal.Fields;
import softstop.internal.Threads;

/** The thread of a java.util.Timer. A periodic task stays in its queue, so it is held by moving its time far off. */
final class UtilTimer extends StackPool {
    private static final int CANCELLED = 3;
    private static final long FAR = Long.MAX_VALUE / 4;
    private static final String NEXT = "nextExecutionTime";

    /** The time that each held task had. */
    private final Map<TimerTask, Long> held = new IdentityHashMap<>();
    /** The time that each task was given for one more run. */
    private final Map<TimerTask, Long> again = new IdentityHashMap<>();

    UtilTimer(Object queue, String name) {
        super(queue, name);
    }

    @Override
    boolean holdsTimers() {
        return true;
    }

    /** A subclass of TimerTask may have fields of the same names. */
    private static long read(TimerTask task, String field) throws ReflectiveOperationException {
        return Fields.open(TimerTask.class, field).getLong(task);
    }

    /** The caller holds the queue's lock, here and in move. */
    private List<TimerTask> appsTasks() throws ReflectiveOperationException {
        List<TimerTask> tasks = new ArrayList<>();
        for (TimerTask task : (TimerTask[]) Reflect.field(executor, "queue")) {
            if (task != null && read(task, "state") != CANCELLED && Tasks.isApps(task)) {
                tasks.add(task);
            }
        }
        return tasks;
    }

    private void move(TimerTask task, long time) throws ReflectiveOperationException {
        Fields.open(TimerTask.class, NEXT).setLong(task, time);
        Reflect.call(executor, "heapify");
        executor.notifyAll();
    }

    @Override
    Work judge(Thread thread, StackTraceElement[] stack) {
        return Threads.frames(stack, true).isEmpty() ? Work.NONE : Work.of(thread, stack);
    }

    @Override
    void countRest(Tally tally, Map<Thread, Work> judged) throws ReflectiveOperationException {
        for (Thread thread : judged.keySet()) {
            tally.moving |= thread.getState() == Thread.State.RUNNABLE;
        }
        synchronized (executor) {
            for (TimerTask task : appsTasks()) {
                long delay = read(task, NEXT) - System.currentTimeMillis();
                if (read(task, "period") != 0) {
                    // Nothing says which task it is that runs.
                    tally.periodic = tally.active;
                    tally.closing |= again.containsKey(task);
                } else if (delay <= 0) {
                    tally.queued++;
                } else {
                    tally.nextDue = Math.min(tally.nextDue, Clock.now() + delay);
                }
            }
        }
    }

    @Override
    boolean hold() throws ReflectiveOperationException {
        synchronized (executor) {
            for (TimerTask task : appsTasks()) {
                long next = read(task, NEXT);
                boolean yetToRun = Long.valueOf(next).equals(again.get(task));
                if (read(task, "period") != 0 && next != FAR && !yetToRun) {
                    again.remove(task);
                    held.put(task, next);
                    move(task, FAR);
                }
            }
            return !held.isEmpty();
        }
    }

    @Override
    void runOnceMore() throws ReflectiveOperationException {
        synchronized (executor) {
            for (TimerTask task : new ArrayList<>(held.keySet())) {
                if (Math.abs(read(task, "period")) <= SHORT_PERIOD) {
                    held.remove(task);
                    again.put(task, System.currentTimeMillis());
                    move(task, again.get(task));
                }
            }
        }
    }

    @Override
    void release() throws ReflectiveOperationException {
        synchronized (executor) {
            for (Map.Entry<TimerTask, Long> task : held.entrySet()) {
                move(task.getKey(), Math.max(task.getValue(), System.currentTimeMillis()));
            }
            held.clear();
            again.clear();
        }
    }
}
