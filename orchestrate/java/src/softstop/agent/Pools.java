package softstop.agent;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ForkJoinWorkerThread;
import softstop.internal.Fields;
import softstop.internal.Threads;

/** Finds the JVM's pools from their threads. */
final class Pools {
    private static final String TOMCAT_POOL = "org.apache.tomcat.util.threads.ThreadPoolExecutor";
    private static final int MAX_WRAPPERS = 3;

    private final Map<Object, SeenPool> byExecutor = new IdentityHashMap<>();
    private final List<SeenPool> inOrder = new ArrayList<>();
    private final Names names = new Names();
    private Set<Thread> examined = Collections.emptySet();

    /** Returns what a thread was made to run, or null. A subclass of Thread may have fields of the same names. */
    static Object task(Thread thread) {
        try {
            Field field = Fields.open(Thread.class, Fields.JAVA < 19 ? "target" : "holder");
            return Fields.JAVA < 19 ? field.get(thread) : Fields.get(field.get(thread), "task");
        } catch (ReflectiveOperationException e) {
            return null;
        }
    }

    /** Returns the pools that no library has claimed. One that has ended is forgotten, unless a stop is under way. */
    List<SeenPool> find(Set<Object> claimed, boolean stopping) {
        for (SeenPool pool : new ArrayList<>(inOrder)) {
            if (claimed.contains(pool.executor) || !stopping && pool.forgettable()) {
                inOrder.remove(byExecutor.remove(pool.executor));
            }
        }
        Set<Thread> alive = Collections.newSetFromMap(new IdentityHashMap<Thread, Boolean>());
        List<Object> acceptors = new ArrayList<>();
        for (Thread thread : Threads.all()) {
            alive.add(thread);
            if (!examined.contains(thread) && !isHousekeeping(thread)) {
                try {
                    examine(thread, claimed, acceptors);
                } catch (RuntimeException unknownVersion) {
                    // One pool that cannot be read must not silence the rest.
                }
            }
        }
        examined = alive;
        for (Object acceptor : acceptors) {
            watchTomcat(Fields.get(acceptor, "endpoint"));
        }
        return inOrder;
    }

    private static boolean isHousekeeping(Thread thread) {
        String name = thread.getName();
        return name.startsWith("process reaper") || name.startsWith("RMI ") || name.startsWith("softstop-")
                || thread.getClass().getName().equals("jdk.internal.misc.CarrierThread");
    }

    private void examine(Thread thread, Set<Object> claimed, List<Object> acceptors) {
        if (thread instanceof ForkJoinWorkerThread) {
            Object executor = ((ForkJoinWorkerThread) thread).getPool();
            if (!claimed.contains(executor)) {
                ((StackPool) pool(executor, thread, StackPool.Kind.FORK_JOIN)).add(thread);
            }
            return;
        }
        // Thread factories wrap what they are given, in a Runnable or in a Thread of their own.
        List<Object> tasks = new ArrayList<Object>(Fields.ofType(thread, Runnable.class, Thread.class));
        tasks.add(task(thread));
        for (int depth = 0; depth <= MAX_WRAPPERS; depth++) {
            List<Object> inside = new ArrayList<>();
            for (Object task : tasks) {
                String type = task == null || task instanceof Thread ? "" : task.getClass().getName();
                if (type.equals("java.util.concurrent.ThreadPoolExecutor$Worker") || type.equals(TOMCAT_POOL + "$Worker")) {
                    Object executor = Fields.get(task, "this$0");
                    if (!claimed.contains(executor)) {
                        pool(executor, thread, null);
                    }
                    return;
                } else if (type.startsWith("org.eclipse.jetty.util.thread.QueuedThreadPool$")) {
                    ((StackPool) pool(Fields.get(task, "this$0"), thread, StackPool.Kind.JETTY)).add(thread);
                    return;
                } else if (type.equals("org.apache.tomcat.util.net.Acceptor")) {
                    acceptors.add(task);
                    return;
                } else if (!type.isEmpty()) {
                    inside.addAll(Fields.ofType(task, Runnable.class, Object.class));
                }
            }
            tasks = inside;
        }
    }

    private SeenPool pool(Object executor, Thread thread, StackPool.Kind kind) {
        SeenPool pool = byExecutor.get(executor);
        if (pool == null) {
            String stem = Names.stem(thread.getName());
            String name = names.unique(stem.startsWith("qtp") ? "jetty" : stem.isEmpty() || stem.equals("Thread") ? "pool" : stem);
            pool = kind == null ? new WorkerPool(executor, name) : new StackPool(executor, name, kind);
            byExecutor.put(executor, pool);
            inOrder.add(pool);
        }
        return pool;
    }

    private void watchTomcat(Object endpoint) {
        Object executor = Fields.get(endpoint, "executor");
        // An <Executor> element of server.xml holds the pool itself.
        SeenPool pool = byExecutor.get(byExecutor.containsKey(executor) ? executor : Fields.get(executor, "executor"));
        if (pool != null) {
            Connectors.watchTomcat(Fields.get(endpoint, "handler", "proto", "adapter", "connector"), pool);
        }
    }
}
