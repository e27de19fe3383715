package softstop.agent;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import softstop.internal.Clock;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Source;

/** Drains a JVM that has no library and reports its shutdown. In one that has, it reports what the library does not know of. */
public final class Agent extends Source implements Runnable, BiConsumer<Object, Map<String, String>> {
    /** The JDK runs its own ten slots in order, and the apps' hooks are all in the second. */
    private static final int LAST_SLOT = 9;
    /** A console's deadline passes a little before it names the next. */
    private static final long STAGE_GRACE = 2000;
    /** What logging's hooks and the JVM's exit are left of a stage. */
    private static final long EXIT_RESERVE = 1000;

    private static Agent instance;

    private final Usr2 usr2 = new Usr2();
    private final Pools pools = new Pools(usr2);
    private final Drain drain = new Drain(this, pools, usr2);
    private final Hooks hooks = new Hooks(this, drain);
    private volatile long stagedUntil;
    private volatile boolean exiting;
    private boolean wasStopping;
    private long hookSteps;

    private Agent() throws ReflectiveOperationException {
        Method add = Class.forName("java.lang.Shutdown").getDeclaredMethod("add", int.class, boolean.class, Runnable.class);
        add.setAccessible(true);
        add.invoke(null, LAST_SLOT, true, this);
        pools.setHooks(hooks.threads());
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

    /** Reports whether a wait can go on without bringing on the kill. */
    boolean hasTime() {
        return Clock.now() < stagedUntil - STAGE_GRACE - EXIT_RESERVE;
    }

    boolean hookWaitsInApp() {
        return hooks.waitsInApp();
    }

    /** Takes a console's request. */
    @Override
    public void accept(Object console, Map<String, String> request) {
        if (request.get("type").equals(Messages.QUIESCE)) {
            drain.ask(console, "true".equals(request.get("gated")), "USR2".equals(request.get("after")));
        } else {
            drain.withdraw(console);
        }
    }

    @Override
    protected void report(List<Map<String, Object>> state) {
        // Read first, so that no phase is reported along with older counts.
        boolean last = exiting;
        boolean shuttingDown = hooks.begun();
        String phase = last ? Messages.DONE : shuttingDown ? Messages.TERMINATING : drain.phase();

        Object libraryPhase = null;
        Set<Object> claimed = Reflect.identitySet();
        for (Map<String, Object> message : state) {
            libraryPhase = message.getOrDefault("phase", libraryPhase);
            if (message.containsKey(Messages.EXECUTOR)) {
                claimed.add(claim(message.get(Messages.EXECUTOR)));
            }
        }
        boolean libraryStopping = libraryPhase != null && !libraryPhase.equals(Messages.RUNNING);
        boolean stopping = shuttingDown || libraryStopping || Clock.now() < stagedUntil;
        if (stopping && !wasStopping) {
            expectProgress();
        }
        wasStopping = stopping;

        boolean progressed = false;
        pools.forget(claimed, stopping);
        for (SeenPool pool : pools.find()) {
            progressed |= pool.report(state, stopping, shuttingDown, last);
        }
        state.add(hello());
        progressed |= reportHooks(state);
        if (progressed && !last) {
            progressed(0);
        }
        if (!drain.phase().equals(Messages.RUNNING)) {
            for (String note : pools.notes()) {
                // The name only keeps one note from replacing another.
                state.add(Messages.of("note", "name", Integer.toString(note.hashCode()), "text", Messages.clip(note)));
            }
        }
        if (libraryPhase == null) {
            state.add(Messages.phase(phase));
        }
    }

    /** A library's hello comes first, and its "can" stands. */
    private Map<String, Object> hello() {
        Map<String, Object> hello = Messages.of("hello", "name", name(), "can", Arrays.asList("stacks", Messages.QUIESCE), "agent", true);
        if (usr2.isHandled()) {
            hello.put("handles", Collections.singletonList("USR2"));
        }
        for (SeenPool pool : pools.all()) {
            if (pool.serves()) {
                hello.put("serves", true);
            }
        }
        return hello;
    }

    /** Reports whether the hooks have earned more time. */
    private boolean reportHooks(List<Map<String, Object>> state) {
        int first = state.size();
        hooks.report(state);
        long steps = 0;
        for (Map<String, Object> hook : state.subList(first, state.size())) {
            steps += hook.get("state").equals(Messages.RUNNING) ? (Long) hook.get("done") : 0;
        }
        boolean stepped = steps > hookSteps;
        hookSteps = steps;
        return stepped || hooks.inOwnTime();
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
}
