package softstop.agent;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicReference;
import softstop.internal.Clock;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Source;

/** Reports the shutdown of a JVM that has no library, and whatever the library does not know of in one that has. */
public final class Agent extends Source implements Runnable {
    /** The JDK runs its own ten slots in order, and the apps' hooks are all in the second. */
    private static final int LAST_SLOT = 9;
    /** A console's deadline passes a little before it names the next. */
    private static final long STAGE_GRACE = 2000;

    private static Agent instance;

    private final Hooks hooks = new Hooks(this);
    private final Pools pools = new Pools();
    private final Map<?, ?> signalHandlers;
    private volatile long stagedUntil;
    private volatile boolean exiting;
    private boolean wasStopping;
    private long hookSteps;

    private Agent() throws ReflectiveOperationException {
        signalHandlers = (Map<?, ?>) Fields.open(Class.forName(Fields.JAVA == 8 ? "sun.misc.Signal" : "jdk.internal.misc.Signal"), "handlers").get(null);
        Method add = Class.forName("java.lang.Shutdown").getDeclaredMethod("add", int.class, boolean.class, Runnable.class);
        add.setAccessible(true);
        add.invoke(null, LAST_SLOT, true, this);
        join(true);
        hooks.watch();
    }

    /** Serves one console on a pair of FIFOs, or every console on the socket if that is null. */
    public static void serve(String fifos) throws ReflectiveOperationException {
        if (instance == null) {
            Fields.jdkIsOpen();
            instance = new Agent();
        }
        if (fifos == null) {
            instance.listen();
        } else {
            instance.connect(fifos);
        }
    }

    /** Runs when every shutdown hook has ended, just before the JVM halts. */
    @Override
    public void run() {
        exiting = true;
        leave();
    }

    @Override
    protected void stage(String stage, long ms) {
        stagedUntil = Clock.now() + ms + STAGE_GRACE;
    }

    @Override
    protected void report(List<Map<String, Object>> state) {
        boolean last = exiting;
        boolean shuttingDown = hooks.begun();
        Object libraryPhase = null;
        Set<Object> claimed = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
        for (Map<String, Object> message : state) {
            libraryPhase = message.getOrDefault("phase", libraryPhase);
            if (message.containsKey(Messages.EXECUTOR)) {
                claimed.add(claim(message.get(Messages.EXECUTOR)));
            }
        }
        boolean stopping = shuttingDown || Clock.now() < stagedUntil || libraryPhase != null && !libraryPhase.equals(Messages.RUNNING);
        if (stopping && !wasStopping) {
            expectProgress();
        }
        wasStopping = stopping;

        Map<String, Object> hello = Messages.of("hello", "name", name(), "can", Collections.singletonList("stacks"), "agent", true);
        if (handlesUsr2()) {
            hello.put("handles", Collections.singletonList("USR2"));
        }
        state.add(hello);
        boolean progressed = false;
        for (SeenPool pool : pools.find(claimed, stopping)) {
            progressed |= pool.report(state, stopping, shuttingDown, last);
        }
        int firstHook = state.size();
        hooks.report(state);
        long steps = 0;
        for (Map<String, Object> hook : state.subList(firstHook, state.size())) {
            steps += hook.get("state").equals(Messages.RUNNING) ? (Long) hook.get("done") : 0;
        }
        if ((progressed || steps > hookSteps) && !last) {
            progressed(0);
        }
        hookSteps = steps;
        if (libraryPhase == null) {
            state.add(Messages.phase(last ? Messages.DONE : shuttingDown ? Messages.TERMINATING : Messages.RUNNING));
        }
    }

    @SuppressWarnings("unchecked")
    private static ExecutorService claim(Object reference) {
        AtomicReference<ExecutorService> executor = (AtomicReference<ExecutorService>) reference;
        executor.set(Fields.unwrap(executor.get()));
        return executor.get();
    }

    private static String name() {
        String main = System.getProperty("sun.java.command", "java").split(" ", 2)[0];
        return Messages.clip(main.substring(main.lastIndexOf('/') + 1));
    }

    /** The table holds only handlers written in Java. */
    private boolean handlesUsr2() {
        synchronized (signalHandlers) {
            for (Object signal : new ArrayList<Object>(signalHandlers.keySet())) {
                if (signal.toString().equals("SIGUSR2")) {
                    return true;
                }
            }
        }
        return false;
    }
}
