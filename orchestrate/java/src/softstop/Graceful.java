package softstop;

import java.lang.reflect.Field;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import softstop.internal.Clock;
import softstop.internal.Fields;

/**
 * An ordered, visible shutdown.
 *
 * <pre>{@code
 * Graceful app = Graceful.install("orders");
 * app.onDrain("deregister", registry::leave);
 * app.pool("workers", executor);
 * app.onStop("outbox", outbox::flush);
 * app.onStop("db", db::close).after("outbox");
 * }</pre>
 *
 * The lifecycle runs once. Its drain turns {@link #ready} false, runs the drain hooks, and lets servers and then
 * pools finish. Its stop cancels what the drain has no more time for, and runs the stop hooks. All methods are safe
 * to call from any thread. A mistake in a declaration throws at once.
 */
public final class Graceful {
    private static final Duration SPRING_TIMEOUT = Duration.ofSeconds(30);
    private static boolean installed;

    private final Lifecycle lifecycle;
    private final Plan plan;

    private Graceful(String name) {
        lifecycle = new Lifecycle(name);
        plan = lifecycle.plan;
    }

    /** Takes over TERM, INT and HUP, adds a shutdown hook and serves the report socket. Call it once. */
    public static synchronized Graceful install(String name) {
        if (installed) {
            throw new IllegalStateException("Graceful is already installed; share the instance that install returned");
        }
        Graceful app = new Graceful(Plan.checked(name));
        app.lifecycle.install();
        installed = true;
        return app;
    }

    /** Adds a hook that runs when the drain starts, while servers and pools still take work. */
    public Hook onDrain(String name, AutoCloseable action) {
        return plan.addHook(Plan.Part.DRAIN_HOOKS, name, action);
    }

    /** Adds a hook that runs once servers and pools have ended. */
    public Hook onStop(String name, AutoCloseable action) {
        return plan.addHook(Plan.Part.STOP_HOOKS, name, action);
    }

    /** Adds the executor that runs a server's requests. It finishes before any pool refuses work. */
    public <E extends ExecutorService> E server(String name, E requests) {
        plan.addPool(Plan.Part.SERVERS, name, requests);
        return requests;
    }

    /**
     * Adds a server by the call that closes its listener and returns when its requests have finished. That call has
     * all of the drain's time, and returns before any pool refuses work.
     */
    public Hook onServerStop(String name, AutoCloseable stop) {
        return plan.addHook(Plan.Part.SERVERS, name, stop);
    }

    /** Adds a pool, and returns it. */
    public <E extends ExecutorService> E pool(String name, E executor) {
        plan.addPool(Plan.Part.POOLS, name, executor);
        return executor;
    }

    /** Closes a Spring application context as the last stop hook, named "spring", in place of Spring's own hook. */
    public Hook spring(AutoCloseable context) {
        try {
            Field own = Fields.open(Objects.requireNonNull(context, "context").getClass(), "shutdownHook");
            Hook hook = onStop("spring", context).closes(context).phase(Integer.MAX_VALUE).timeout(SPRING_TIMEOUT);
            Thread racing = (Thread) own.get(context);
            if (racing != null) {
                Runtime.getRuntime().removeShutdownHook(racing);
            }
            // Spring registers a hook only while this field is null.
            own.set(context, new Thread("softstop-spring"));
            return hook;
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException(context.getClass().getName() + " is not a Spring application context; use onStop", e);
        }
    }

    /** Sets the wait between the drain hooks and the servers, in which upstream can notice. There is none by default. */
    public Graceful pause(Duration pause) {
        plan.pause = millis("pause", pause);
        return this;
    }

    /** Sets how long a stop lets the drain go on when no console names a deadline. It is 20 s by default. */
    public Graceful drainTimeout(Duration timeout) {
        lifecycle.deadlines.drainTimeout = millis("drainTimeout", timeout);
        return this;
    }

    /** Sets the timeout of every hook that has none of its own. By default it is 5 s, or what a console's deadline allows. */
    public Graceful hookTimeout(Duration timeout) {
        plan.hookTimeout = millis("hookTimeout", timeout);
        return this;
    }

    /** Is true until the drain starts. Serve it as the app's readiness. */
    public boolean ready() {
        return lifecycle.ready();
    }

    /** Reports the progress of the hook that calls it. Outside a hook it does nothing. */
    public static void progress(long done, long total) {
        Hook hook = Hook.CURRENT.get();
        if (hook != null) {
            hook.progress(done, total);
        }
    }

    /** Starts the drain alone, and returns at once. The JVM then stays alive until it is stopped. */
    public void drain() {
        lifecycle.drain();
    }

    /**
     * Runs the lifecycle and waits as {@link #await} does. It does not exit the JVM.
     *
     * @return whether it has run with no hook failed and no task dropped
     */
    public boolean stop() {
        lifecycle.stop();
        return await();
    }

    /**
     * Waits until the lifecycle has run. An interrupt starts the stop and cancels the pools at once; the stop hooks
     * are still waited for, and the thread keeps its interrupt. A hook or a pool's task would be waiting for itself,
     * so there it returns false at once.
     *
     * @return whether it has run with no hook failed and no task dropped
     */
    public boolean await() {
        return !plan.runsCurrentThread() && lifecycle.await();
    }

    static long millis(String what, Duration duration) {
        if (Objects.requireNonNull(duration, what).isNegative()) {
            throw new IllegalArgumentException(what + " is negative: " + duration);
        }
        return duration.getSeconds() >= Clock.NEVER / 1000 ? Clock.NEVER : duration.toMillis();
    }
}
