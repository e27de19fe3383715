package softstop.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import softstop.internal.Threads;

/** The virtual threads that belong to no pool. */
final class VirtualThreads extends StackPool {
    /** Each stack is read on its own. Among more threads than this, the rest are taken to be like these. */
    private static final int MAX_LISTED = 2000;

    private final Class<?> containerType = Class.forName("jdk.internal.vm.ThreadContainer");
    private volatile int total;

    VirtualThreads() throws ReflectiveOperationException {
        super(Reflect.call(Class.forName("jdk.internal.vm.ThreadContainers"), "root"), "virtual threads");
    }

    static boolean is(Object thread) {
        return thread.getClass().getName().equals("java.lang.VirtualThread");
    }

    /** Reports whether a platform thread is one of the JDK's for virtual ones. Carriers end when idle, but the others stay. */
    static boolean areServedBy(Thread thread) {
        return thread.getName().startsWith("VirtualThread-") || thread.getClass().getName().equals("jdk.internal.misc.CarrierThread");
    }

    /** Lists the oldest, since the workers of pools are among those. */
    List<Thread> list() throws ReflectiveOperationException {
        TreeMap<Long, Thread> oldest = new TreeMap<>();
        total = collect(executor, oldest);
        return new ArrayList<>(oldest.values());
    }

    private int collect(Object container, TreeMap<Long, Thread> oldest) throws ReflectiveOperationException {
        int count = 0;
        for (Object thread : members(container, "threads")) {
            if (is(thread)) {
                count++;
                oldest.put(((Thread) thread).getId(), (Thread) thread);
            }
            if (oldest.size() > MAX_LISTED) {
                oldest.pollLastEntry();
            }
        }
        for (Object child : members(container, "children")) {
            count += collect(child, oldest);
        }
        return count;
    }

    private Object[] members(Object container, String kind) throws ReflectiveOperationException {
        return ((Stream<?>) containerType.getMethod(kind).invoke(container)).toArray();
    }

    /** One with no stack has yet to get a carrier. */
    @Override
    Work judge(Thread thread, StackTraceElement[] stack) {
        if (stack.length == 0) {
            return thread.isAlive() ? Work.TASK : Work.NONE;
        }
        Work work = Work.of(thread, stack);
        // Servers run their own acceptors and selectors on virtual threads too.
        return work == Work.UNSURE && Threads.frames(stack, true).isEmpty() && Work.isBlocked(stack) ? Work.NONE : work;
    }

    @Override
    void countRest(Tally tally, Map<Thread, Work> judged) {
        int unlisted = Math.max(0, total - MAX_LISTED);
        if (tally.active > 0) {
            tally.active += unlisted * tally.active / MAX_LISTED;
        } else if (unlisted > 0) {
            tally.unsure += unlisted;
            tally.unsureAt = unlisted + " threads that were not looked at";
        }
        for (Map.Entry<Thread, Work> thread : judged.entrySet()) {
            tally.moving |= thread.getValue() == Work.NONE && thread.getKey().getState() == Thread.State.RUNNABLE;
        }
    }
}
