package softstop.agent;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import softstop.internal.Fields;
import softstop.internal.Threads;

/** The threads that belong to no pool. Most of them are loops, so only those that show a sign of work are judged. */
final class PlainThreads extends StackPool {
    private static final String[] TASK_RUNNERS = {
        "java.util.concurrent.CompletableFuture$", "java.util.concurrent.FutureTask", "java.util.concurrent.ThreadPerTaskExecutor",
        "org.springframework.core.task.SimpleAsyncTaskExecutor",
    };

    private final Usr2 usr2;

    PlainThreads(Usr2 usr2) {
        super(new Object(), "threads");
        this.usr2 = usr2;
    }

    @Override
    Work judge(Thread thread, StackTraceElement[] stack) {
        if (Threads.frames(stack, true).isEmpty()) {
            return Work.NONE;
        }
        Work work = Work.of(thread, stack);
        if (work == Work.LOOP) {
            return Work.awaitsWork(stack) ? Work.LOOP : Work.NONE;
        }
        if (work == Work.ITEM || work == Work.PERIODIC || runsTask(stack) || usr2.started(thread)) {
            return work;
        }
        // Such a thread may do a job of its own, or only keep the JVM alive.
        boolean mayBeJob = work == Work.TASK && !thread.isDaemon() && !thread.getName().equals("main") && !Work.isBlocked(stack);
        return mayBeJob ? Work.UNSURE : Work.NONE;
    }

    private static boolean runsTask(StackTraceElement[] stack) {
        // Only what the thread was made for counts: any thread may complete a future, or wait for one.
        for (int i = stack.length - 1; i >= 0 && !Threads.isApp(stack[i].getClassName()); i--) {
            for (String runner : TASK_RUNNERS) {
                if (stack[i].getClassName().startsWith(runner)) {
                    return true;
                }
            }
        }
        return Work.isListener(stack);
    }

    @Override
    void countRest(Tally tally, Map<Thread, Work> judged) {
        Set<BlockingQueue<?>> counted = Reflect.identitySet();
        for (Map.Entry<Thread, Work> thread : judged.entrySet()) {
            Work work = thread.getValue();
            BlockingQueue<?> queue = work == Work.ITEM || work == Work.LOOP ? queueOf(thread.getKey()) : null;
            if (queue != null && work == Work.LOOP) {
                // It may have been woken for an item, and have yet to run.
                tally.moving |= !queue.isEmpty();
            } else if (queue != null && counted.add(queue)) {
                tally.queued += queue.size();
            }
        }
    }

    /** A loop's queue is known if its task holds just one. */
    private static BlockingQueue<?> queueOf(Thread thread) {
        Set<Object> queues = Reflect.identitySet();
        for (Object part : Tasks.partsOf(thread)) {
            queues.addAll(Fields.ofType(part, BlockingQueue.class, Object.class));
        }
        return queues.size() == 1 ? (BlockingQueue<?>) queues.iterator().next() : null;
    }
}
