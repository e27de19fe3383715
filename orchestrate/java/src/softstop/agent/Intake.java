package softstop.agent;

import java.lang.reflect.InvocationTargetException;
import java.util.ConcurrentModificationException;
import softstop.internal.Log;
import softstop.internal.Threads;

/**
 * A way by which work enters the JVM, in one framework. It is closed and reopened on a thread of its own, since that
 * runs the framework's code and may wait for a broker or a registry. If it does not fit its version, it steps aside.
 */
abstract class Intake extends SeenPool implements Runnable {
    /** A client that had an answer this recently is expected to ask again, and to be told then to close its connection. */
    static final long LIVELY = 500;
    /** The ports below this one are for root. */
    static final int FIRST_OPEN_PORT = 1024;

    private volatile boolean wantClosed;
    private volatile boolean gated;
    private boolean changing;
    private volatile boolean closed;
    private volatile boolean unfit;
    private Pools pools;

    Intake(Object target, String name) {
        super(target, name);
    }

    /** Takes no more work, and cuts none. If gated, new connections are held from outside already. */
    abstract void shut(boolean gated) throws Exception;

    /** Undoes as much as shut has done, which may have failed halfway. */
    abstract void open() throws Exception;

    /** Reports whether it takes messages, some of which may be the replies that requests in flight wait for. */
    boolean consumes() {
        return false;
    }

    /** Counts the work that it holds on no thread. */
    void countOwn(Tally tally) throws ReflectiveOperationException {}

    /** Is called just before the hooks start, if new connections are still held from outside. */
    void beforeHooksBehindGate() throws ReflectiveOperationException {}

    final void beforeHooks() {
        try {
            if (gated && !unfit && isClosed()) {
                beforeHooksBehindGate();
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            stepAside(e);
        }
    }

    /** This ends before the undo begins, so that no count closes anything behind it. */
    final boolean isClosed() {
        return closed && wantClosed;
    }

    @Override
    final void count(Tally tally) {
        synchronized (this) {
            tally.closing = changing;
        }
        try {
            if (!unfit) {
                countOwn(tally);
                tally.serving = serves() && tally.active > 0;
            }
        } catch (ConcurrentModificationException | InvocationTargetException | NullPointerException changed) {
            // A connection has closed under the count.
            tally.moving = true;
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            stepAside(e);
        }
    }

    /** Reports whether it has yet to close. */
    final synchronized boolean close(boolean gated, Pools pools) {
        this.gated = gated;
        this.pools = pools;
        want(true);
        return changing;
    }

    final synchronized void want(boolean close) {
        wantClosed = close;
        if (!changing && wantClosed != closed) {
            changing = true;
            // A framework's new threads inherit both of these.
            Thread thread = new Thread(Threads.root(), this, "softstop-intake");
            thread.setDaemon(false);
            thread.setContextClassLoader(executor.getClass().getClassLoader());
            thread.start();
        }
    }

    private synchronized boolean needsChange() {
        changing = wantClosed != closed;
        return changing;
    }

    @Override
    public final void run() {
        while (needsChange()) {
            try {
                if (closed) {
                    open();
                } else {
                    unfit = false;
                    shut(gated);
                }
            } catch (Exception | Error e) {
                if (closed && !unfit) {
                    // The console may be gone, and the app is left without its intake.
                    Log.say("cannot reopen " + name + " after a drain: " + cause(e));
                }
                stepAside(e);
            }
            closed = !closed;
        }
    }

    private synchronized void stepAside(Throwable e) {
        if (pools != null) {
            unfit = true;
            pools.note(name + " cannot be drained from inside (" + cause(e) + ")");
        }
    }

    private static Throwable cause(Throwable e) {
        return e instanceof InvocationTargetException ? e.getCause() : e;
    }
}
