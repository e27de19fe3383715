package softstop.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** All of the JVM's virtual threads. */
final class VirtualThreads extends StackPool {
    /** Each stack is read on its own. Among more threads than this, the rest are taken to be like the first. */
    private static final int MAX_STACKS = 2000;

    private final Class<?> containerType;
    private int unread;

    VirtualThreads(Object root) throws ClassNotFoundException {
        super(root, "virtual threads");
        containerType = Class.forName("jdk.internal.vm.ThreadContainer");
    }

    static Object root() throws ReflectiveOperationException {
        return Reflect.call(Class.forName("jdk.internal.vm.ThreadContainers"), "root");
    }

    @Override
    List<Thread> threads() throws ReflectiveOperationException {
        List<Thread> threads = new ArrayList<>();
        collect(executor, threads);
        unread = Math.max(0, threads.size() - MAX_STACKS);
        return threads.subList(0, threads.size() - unread);
    }

    private void collect(Object container, List<Thread> threads) throws ReflectiveOperationException {
        for (Object thread : list(container, "threads")) {
            if (thread.getClass().getName().equals("java.lang.VirtualThread")) {
                threads.add((Thread) thread);
            }
        }
        for (Object child : list(container, "children")) {
            collect(child, threads);
        }
    }

    private Object[] list(Object container, String method) throws ReflectiveOperationException {
        return ((Stream<?>) containerType.getMethod(method).invoke(container)).toArray();
    }

    @Override
    StackTraceElement[][] stacksOf(List<Thread> alive) {
        StackTraceElement[][] stacks = new StackTraceElement[alive.size()][];
        for (int i = 0; i < stacks.length; i++) {
            stacks[i] = alive.get(i).getStackTrace();
        }
        return stacks;
    }

    /** One with no stack has yet to get a carrier. */
    @Override
    Work judge(Thread thread, StackTraceElement[] stack) {
        return stack.length == 0 && thread.isAlive() ? Work.TASK : Work.of(thread, stack);
    }

    @Override
    void countRest(Tally tally, Map<Thread, Work> judged) {
        if (tally.active > 0) {
            tally.active += unread * tally.active / MAX_STACKS;
        } else {
            tally.unsure += unread;
        }
        for (Map.Entry<Thread, Work> thread : judged.entrySet()) {
            tally.moving |= thread.getValue() == Work.NONE && thread.getKey().getState() == Thread.State.RUNNABLE;
        }
    }
}
