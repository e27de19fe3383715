package softstop.agent;

import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.ForkJoinWorkerThread;
import softstop.internal.Log;
import softstop.internal.Threads;

/** Finds the JVM's pools and intakes from its threads and hooks. */
final class Pools {
    private static final int MAX_NOTES = 20;

    /** The app's threads look pools up here, and must not wait for a search. */
    private final Map<Object, SeenPool> byExecutor = Collections.synchronizedMap(new IdentityHashMap<Object, SeenPool>());
    private final List<SeenPool> inOrder = new CopyOnWriteArrayList<>();
    private final Set<String> notes = new CopyOnWriteArraySet<>();
    private final Names names = new Names();
    private final PlainThreads plain;
    private VirtualThreads virtual;
    private Set<Thread> hooks = Collections.emptySet();
    private Set<Object> claimed = Collections.emptySet();
    private Set<Thread> examined = Collections.emptySet();

    Pools(Usr2 usr2) {
        plain = new PlainThreads(usr2);
        add(plain);
    }

    synchronized void setHooks(Set<Thread> hooks) {
        this.hooks = hooks;
    }

    /** Forgets the pools that a library has claimed, and those that have ended unless a stop is under way. */
    synchronized void forget(Set<Object> claimed, boolean stopping) {
        this.claimed = claimed;
        for (SeenPool pool : inOrder) {
            if (claimed.contains(pool.executor) || !stopping && pool.forgettable()) {
                inOrder.remove(byExecutor.remove(pool.executor));
            }
        }
    }

    synchronized List<SeenPool> find() {
        List<Thread> threads = new ArrayList<>(Threads.all());
        threads.addAll(hooks);
        Set<Thread> alive = Reflect.identitySet();
        examine(threads, alive, plain);
        if (virtual != null) {
            try {
                examine(virtual.list(), alive, virtual);
            } catch (ReflectiveOperationException | RuntimeException e) {
                note("cannot list the virtual threads (" + e + ")");
            }
        }
        examined = alive;
        return new ArrayList<>(inOrder);
    }

    /** Gives each new thread to the pool that it leads to, or else to the rest. */
    private void examine(List<Thread> threads, Set<Thread> alive, StackPool rest) {
        for (Thread thread : threads) {
            boolean fresh = alive.add(thread) && !examined.contains(thread);
            if (fresh && !isHousekeeping(thread) && !adopt(thread) && !hooks.contains(thread)) {
                rest.add(thread);
            }
        }
    }

    private static boolean isHousekeeping(Thread thread) {
        String name = thread.getName();
        return name.startsWith("process reaper") || name.startsWith("RMI ") || name.startsWith("softstop-");
    }

    /** Reports whether a pool or an intake accounts for the thread. */
    private boolean adopt(Thread thread) {
        try {
            if (VirtualThreads.areServedBy(thread)) {
                virtual = virtual != null ? virtual : new VirtualThreads();
                add(virtual);
                return true;
            }
            if (thread instanceof ForkJoinWorkerThread) {
                adoptForkJoin((ForkJoinWorkerThread) thread);
                return true;
            }
            for (Object part : Tasks.partsOf(thread)) {
                Adapter adapter = Adapter.of(part);
                if (adapter != null) {
                    return adapter.adopt(part, thread, this);
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            // One pool that cannot be read must not silence the rest.
            note("the framework of thread " + Names.stem(thread.getName()) + " is of an unknown version (" + e + ")");
        }
        return false;
    }

    private void adoptForkJoin(ForkJoinWorkerThread thread) {
        if (isNew(thread.getPool())) {
            add(new ForkJoin(thread.getPool(), name(thread)));
        }
        if (of(thread.getPool()) != null) {
            ((StackPool) of(thread.getPool())).add(thread);
        }
    }

    List<SeenPool> all() {
        return inOrder;
    }

    boolean isNew(Object executor) {
        return !byExecutor.containsKey(executor) && !claimed.contains(executor);
    }

    /** Returns null for one that has not been found. */
    SeenPool of(Object executor) {
        return byExecutor.get(executor);
    }

    void add(SeenPool pool) {
        if (isNew(pool.executor)) {
            byExecutor.put(pool.executor, pool);
            inOrder.add(pool);
        }
    }

    String name(Thread thread) {
        String stem = Names.stem(thread.getName());
        return name(stem.isEmpty() || stem.equals("Thread") ? "pool" : stem);
    }

    String name(String stem) {
        return names.unique(stem);
    }

    /** Keeps a line for the operator. */
    void note(String text) {
        if (notes.size() < MAX_NOTES) {
            notes.add(text);
        }
    }

    Set<String> notes() {
        return notes;
    }

    /** Holds every periodic job of the app's, and reports whether there are any. */
    boolean hold() {
        boolean any = false;
        for (SeenPool pool : inOrder) {
            try {
                any |= pool.hold();
            } catch (ReflectiveOperationException | RuntimeException e) {
                note("cannot hold the periodic jobs of " + pool.name + " (" + e + ")");
            }
        }
        return any;
    }

    void runOnceMore() {
        for (SeenPool pool : inOrder) {
            try {
                pool.runOnceMore();
            } catch (ReflectiveOperationException | RuntimeException e) {
                note("cannot run the periodic jobs of " + pool.name + " once more (" + e + ")");
            }
        }
    }

    void release() {
        for (SeenPool pool : inOrder) {
            try {
                pool.release();
            } catch (ReflectiveOperationException | RuntimeException e) {
                Log.say("cannot release the periodic jobs of " + pool.name + " after a drain: " + e);
            }
        }
    }

    void reopen() {
        for (SeenPool pool : inOrder) {
            if (pool instanceof Intake) {
                ((Intake) pool).want(false);
            }
        }
        notes.clear();
    }
}
