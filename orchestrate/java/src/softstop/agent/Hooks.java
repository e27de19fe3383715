package softstop.agent;

import java.lang.management.LockInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import softstop.internal.Fields;
import softstop.internal.Source;
import softstop.internal.Threads;

/** The JVM's shutdown hooks. */
final class Hooks {
    private static final String REGISTRY = "java.lang.ApplicationShutdownHooks";

    private static final String[] LOGGING = {
        "java.util.logging.", "org.apache.juli.", "ch.qos.logback.", "org.apache.logging.log4j.", "org.jboss.logmanager.", "org.tinylog.",
    };

    private final Source agent;
    private final Drain drain;
    private final Set<Thread> registered = ConcurrentHashMap.newKeySet();
    private final Map<Thread, SeenHook> seen = new LinkedHashMap<>();
    private final Names names = new Names();
    private volatile boolean begun;
    private volatile boolean late;

    Hooks(Source agent, Drain drain) {
        this.agent = agent;
        this.drain = drain;
    }

    /**
     * Stands in for the JDK's table of hooks, and behaves as it does. A quick hook can empty a pool and end before any
     * poll, and this is the only place that learns of the shutdown before the first hook starts.
     */
    @SuppressWarnings("serial")
    private final class Table extends IdentityHashMap<Thread, Thread> {
        @Override
        public Thread put(Thread hook, Thread same) {
            registered.add(hook);
            return super.put(hook, same);
        }

        @Override
        public Thread remove(Object hook) {
            registered.remove(hook);
            return super.remove(hook);
        }

        @Override
        public Set<Thread> keySet() {
            try {
                if (Threads.calls(new Throwable().getStackTrace(), REGISTRY, "runHooks")) {
                    registered.retainAll(super.keySet());
                    begun = true;
                    boolean drained = drain.hooksBegin();
                    agent.publish();
                    if (drained) {
                        return loggingLast(super.keySet());
                    }
                }
            } catch (RuntimeException | Error e) {
                // The hooks must run whatever happens here.
            }
            return super.keySet();
        }
    }

    /** Returns the hooks for the JDK to start, in that order. The last one waits for the others, and then runs logging's. */
    private Set<Thread> loggingLast(Set<Thread> hooks) {
        final List<Thread> first = new ArrayList<>();
        final List<Thread> logging = new ArrayList<>();
        for (Thread hook : hooks) {
            (isLogging(hook) ? logging : first).add(hook);
        }
        Set<Thread> started = new LinkedHashSet<>(first);
        started.add(new Thread(Threads.root(), "softstop-last") {
            @Override
            public void run() {
                try {
                    joinAll(first);
                    drain.hooksEnded();
                } catch (RuntimeException | Error e) {
                    // Logging's hooks must run whatever happens here.
                }
                for (Thread hook : logging) {
                    hook.start();
                }
                joinAll(logging);
            }
        });
        return started;
    }

    private static boolean isLogging(Thread hook) {
        for (Object part : Tasks.partsOf(hook)) {
            for (String prefix : LOGGING) {
                if (part.getClass().getName().startsWith(prefix)) {
                    return true;
                }
            }
        }
        return false;
    }

    private static void joinAll(List<Thread> hooks) {
        for (Thread hook : hooks) {
            while (hook.isAlive()) {
                try {
                    hook.join();
                } catch (InterruptedException ignored) {
                    // Apps interrupt threads that are not theirs.
                }
            }
        }
    }

    Set<Thread> threads() {
        return registered;
    }

    void watch() throws ReflectiveOperationException {
        Class<?> registry = Class.forName(REGISTRY);
        Field field = Fields.open(registry, "hooks");
        synchronized (registry) {
            Map<?, ?> hooks = (Map<?, ?>) field.get(null);
            if (hooks != null) {
                Table table = new Table();
                for (Object hook : hooks.keySet()) {
                    table.put((Thread) hook, (Thread) hook);
                }
                field.set(null, table);
            }
            late = hooks == null;
            begun = late;
        }
    }

    boolean begun() {
        return begun;
    }

    void report(List<Map<String, Object>> state) {
        if (late) {
            findAwaited();
        }
        seen.keySet().retainAll(registered);
        // In the order that the app made them, so that names are the same from run to run.
        Map<Long, Thread> fresh = new TreeMap<>();
        for (Thread thread : registered) {
            if (!seen.containsKey(thread) && !thread.getName().startsWith("softstop-")) {
                fresh.put(thread.getId(), thread);
            }
        }
        for (Thread thread : fresh.values()) {
            seen.put(thread, new SeenHook(thread, names));
        }
        for (SeenHook hook : seen.values()) {
            hook.report(state, begun);
        }
    }

    /** Spring's hook is left out, for it cancels a bean's jobs before it destroys the bean. */
    boolean waitsInApp() {
        for (Thread hook : registered) {
            StackTraceElement[] stack = hook.getStackTrace();
            List<StackTraceElement> own = Threads.frames(stack, false);
            boolean inApp = !own.isEmpty() && Threads.isApp(own.get(0).getClassName());
            if (inApp && hook.getState() != Thread.State.RUNNABLE && !Threads.calls(stack, "org.springframework.context.", "doClose")) {
                return true;
            }
        }
        return false;
    }

    boolean inOwnTime() {
        for (SeenHook hook : seen.values()) {
            if (hook.inOwnTime()) {
                return true;
            }
        }
        return false;
    }

    /** Once the shutdown has begun the table is gone, and the only hook to be found is the one that the JVM is joining. */
    private void findAwaited() {
        for (Thread thread : registered) {
            if (thread.isAlive()) {
                return;
            }
        }
        List<Integer> joined = new ArrayList<>();
        try {
            for (ThreadInfo info : ManagementFactory.getThreadMXBean().dumpAllThreads(false, false)) {
                LockInfo lock = info.getLockInfo();
                if (lock != null && Threads.calls(info.getStackTrace(), REGISTRY, "runHooks")) {
                    joined.add(lock.getIdentityHashCode());
                }
            }
        } catch (NoClassDefFoundError noManagement) {
            late = false;
        }
        for (Thread thread : Threads.all()) {
            if (joined.contains(System.identityHashCode(thread))) {
                registered.add(thread);
            }
        }
    }
}
