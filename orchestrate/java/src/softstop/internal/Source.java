package softstop.internal;

import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;

/**
 * Something that reports: a library or the agent. The JVM's one hub may belong to another class loader, or to
 * another version of this jar, so the two speak only in the JDK's types.
 */
public abstract class Source implements Consumer<List<Map<String, Object>>>, ObjLongConsumer<String> {
    private static final long LEAST_WINDOW = 3000;

    private final BiConsumer<String, Object> hub = Hub.find();
    private String stage = "";
    private long deadline;
    private long askedUntil;
    private long lastProgress;
    private long longestGap;

    /** Adds this source's present state to that of the sources before it. Called on the hub's thread alone. */
    protected abstract void report(List<Map<String, Object>> state);

    /** A console says that a stage has this many milliseconds left. */
    protected abstract void stage(String stage, long ms);

    @Override
    public final void accept(List<Map<String, Object>> state) {
        report(state);
    }

    @Override
    public final void accept(String named, long ms) {
        synchronized (hub) {
            askedUntil = named.equals(stage) && Clock.now() < deadline ? askedUntil : 0;
            stage = named;
            deadline = Clock.now() + ms;
        }
        stage(named, ms);
    }

    /** An observer reports after every library, so that it can leave out what they have said. */
    public final void join(boolean observer) {
        hub.accept(observer ? "observe" : "join", this);
    }

    /** Serves the report socket, where this Java has unix sockets. */
    public final void listen() {
        hub.accept("listen", null);
    }

    /** Serves a console on the FIFOs path.in and path.out. */
    public final void connect(String path) {
        hub.accept("connect", path);
    }

    /** Has the present state read and queued for every console, and waits a bounded time for that. */
    public final void publish() {
        hub.accept("publish", null);
    }

    /** Sends the last state. When every source has left, nothing of the hub's remains to delay the JVM's exit. */
    public final void leave() {
        hub.accept("leave", this);
    }

    /** Starts to time the gaps between completed tasks. */
    public final void expectProgress() {
        synchronized (hub) {
            lastProgress = Clock.now();
            longestGap = 0;
        }
    }

    /** Tasks have completed and more remain: asks for time enough for the next one, and a reserve after it. */
    public final void progressed(long reserve) {
        long ask;
        synchronized (hub) {
            long now = Clock.now();
            longestGap = Math.max(longestGap, now - lastProgress);
            lastProgress = now;
            long window = Math.max(LEAST_WINDOW, 2 * longestGap);
            if (now + window + reserve <= Math.max(deadline, askedUntil)) {
                return;
            }
            // Half as much again, or the deadline would move with every task.
            ask = window * 3 / 2 + reserve;
            askedUntil = now + ask;
        }
        hub.accept("extend", ask);
    }
}
