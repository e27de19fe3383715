package softstop;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import softstop.internal.Beans;
import softstop.internal.Clock;
import softstop.internal.Log;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** A named step of the shutdown. Hooks run phase by phase, and together within a phase unless one comes after another. */
public final class Hook {
    static final ThreadLocal<Hook> CURRENT = new ThreadLocal<>();

    final String name;
    final Plan.Part part;
    // The plan's lock guards these three until the hook's part begins. They do not change after that.
    List<Hook> after = new ArrayList<>();
    Integer phase;
    Long timeout;

    private final Plan plan;
    private final AutoCloseable action;
    private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
    private final Beans beans = new Beans();
    private List<Object> contexts;
    private String state = Messages.PENDING;
    private String detail;
    private Thread thread;
    private long started;
    private long advanced;
    private long ended;
    private long done;
    private long total;

    Hook(Plan plan, Plan.Part part, String name, AutoCloseable action) {
        this.plan = plan;
        this.part = part;
        this.name = name;
        this.action = action;
    }

    /** Sets the phase. Lower phases run first. The default is 0, or the latest phase among the hooks that it comes after. */
    public Hook phase(int number) {
        plan.setPhase(this, number);
        return this;
    }

    /** Makes it wait for hooks that have already been added, whether they succeed or not. */
    public Hook after(String... names) {
        plan.addAfter(this, names);
        return this;
    }

    /** Sets how long it may run before it is interrupted, reported and left behind. */
    public Hook timeout(Duration limit) {
        plan.setTimeout(this, Graceful.millis("timeout", limit));
        return this;
    }

    /** Reports its progress, from any thread. */
    public synchronized void progress(long done, long total) {
        advanced = done > this.done ? Clock.now() : advanced;
        this.done = Math.max(0, done);
        this.total = Math.max(0, total);
    }

    /** Takes its progress from the beans of a Spring context. */
    synchronized Hook closes(Object springContext) {
        contexts = Collections.singletonList(springContext);
        return this;
    }

    synchronized long progress() {
        if (contexts != null && (is(Messages.RUNNING) || is(Messages.DONE))) {
            beans.count(contexts);
            progress(is(Messages.DONE) ? beans.total() : beans.destroyed(), beans.total());
        }
        return done;
    }

    synchronized boolean is(String wanted) {
        return state.equals(wanted);
    }

    synchronized boolean ended() {
        return !is(Messages.PENDING) && !is(Messages.RUNNING);
    }

    synchronized long started() {
        return started;
    }

    /** Returns when its progress last rose, or 0. */
    synchronized long advanced() {
        return advanced;
    }

    synchronized void start(final Runnable whenEnded) {
        state = Messages.RUNNING;
        started = Clock.now();
        progress();
        try {
            thread = new Thread("softstop-hook-" + name) {
                @Override
                public void run() {
                    perform();
                    whenEnded.run();
                }
            };
            // A hook that never returns must not keep the JVM alive.
            thread.setDaemon(true);
            thread.setContextClassLoader(loader);
            thread.start();
        } catch (OutOfMemoryError noThread) {
            fail(noThread);
        }
    }

    private void perform() {
        CURRENT.set(this);
        try {
            action.close();
            end(Messages.DONE, null);
        } catch (Throwable e) {
            fail(e);
        }
    }

    private void fail(Throwable e) {
        String cause = e.toString();
        synchronized (this) {
            // Once it has ended, the JVM may exit before this is written.
            if (!ended()) {
                Log.say("hook " + name + " failed: " + cause);
                e.printStackTrace();
                end(Messages.FAILED, cause);
            }
        }
    }

    /** Gives up on a hook that has not ended. */
    synchronized void expire() {
        if (ended()) {
            return;
        }
        String where = thread == null ? "no time was left to start it" : Threads.where(thread.getStackTrace());
        end(Messages.TIMEOUT, where);
        Log.say("hook " + name + " timed out: " + where);
        if (thread != null) {
            thread.interrupt();
        }
    }

    private synchronized void end(String outcome, String why) {
        if (!ended()) {
            state = outcome;
            detail = why;
            ended = Clock.now();
        }
    }

    synchronized Map<String, Object> report() {
        boolean running = is(Messages.RUNNING);
        return Messages.hook(name, state, progress(), total, running ? Threads.where(thread.getStackTrace()) : detail,
                started == 0 ? 0 : (running ? Clock.now() : ended) - started);
    }
}
