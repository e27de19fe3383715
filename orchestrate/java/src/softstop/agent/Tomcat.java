package softstop.agent;

import java.io.Closeable;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import softstop.internal.Fields;
import softstop.internal.Threads;

/** One of Tomcat's connectors. Its pause() would break connections, so it only stops keeping them alive. */
final class Tomcat extends Intake {
    private static final long STOP_CHECK_NANOS = 2_000_000;

    private final Object protocol;
    private Object keepAliveRequests;
    private Object bindState;

    Tomcat(final Object endpoint, final Pools pools) throws ReflectiveOperationException {
        super(endpoint, Reflect.call(endpoint, "getName") + "-async");
        protocol = Reflect.field(endpoint, "handler", "proto");
        Connectors.watchTomcat(Fields.get(protocol, "adapter", "connector"), new Runnable() {
            @Override
            public void run() {
                cut();
                Object threads = Fields.get(endpoint, "executor");
                // An <Executor> element of server.xml holds the pool itself.
                SeenPool pool = pools.of(pools.of(threads) != null ? threads : Fields.get(threads, "executor"));
                if (pool != null) {
                    pool.cut();
                }
            }
        });
    }

    @Override
    boolean serves() {
        return true;
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        keepAliveRequests = Reflect.field(executor, "maxKeepAliveRequests");
        Reflect.set(executor, "maxKeepAliveRequests", 1);
        // A socket that was inherited, or bound by root before it changed user, could not be opened again.
        boolean inherited = Boolean.TRUE.equals(Fields.get(executor, "useInheritedChannel"));
        if (gated || inherited || (Integer) Reflect.call(executor, "getPort") < FIRST_OPEN_PORT) {
            return;
        }
        Object before = Reflect.field(executor, "bindState");
        setState(executor, "bindState", "BOUND_ON_START");
        bindState = before;
        Reflect.call(executor, "closeServerSocketGraceful");
    }

    private static void setState(Object owner, String field, String state) throws ReflectiveOperationException {
        Class<?> states = ((Enum<?>) Reflect.field(owner, field)).getDeclaringClass();
        Reflect.set(owner, field, Reflect.call(states, "valueOf", state));
    }

    /**
     * Tomcat wakes its acceptor by connecting to its own port, and behind the gate it waits seconds for that. So the
     * acceptor is marked as in no need of waking, and is woken by closing its socket once Tomcat has stopped.
     */
    @Override
    void beforeHooksBehindGate() throws ReflectiveOperationException {
        final Object socket = Fields.get(executor, "serverSock");
        if (!(socket instanceof Closeable)) {
            return;
        }
        setState(Reflect.field(executor, "acceptor"), "state", "PAUSED");
        // This keeps a graceful shutdown from closing the socket earlier, which the acceptor would log as an error.
        setState(executor, "bindState", "BOUND_ON_INIT");
        Threads.startDaemon(new Thread(Threads.root(), "softstop-tomcat") {
            @Override
            public void run() {
                while (Boolean.TRUE.equals(Fields.get(executor, "running"))) {
                    LockSupport.parkNanos(STOP_CHECK_NANOS);
                }
                try {
                    ((Closeable) socket).close();
                } catch (IOException ignored) {
                    // Tomcat closes it too.
                }
            }
        });
    }

    /** Stopping and starting the connector would cut the requests that still run. */
    @Override
    void open() throws ReflectiveOperationException {
        Reflect.set(executor, "maxKeepAliveRequests", keepAliveRequests);
        if (bindState == null) {
            return;
        }
        Reflect.set(executor, "bindState", bindState);
        bindState = null;
        Reflect.call(executor, "initServerSocket");
        Object latch = Reflect.call(executor, "initializeConnectionLatch");
        if (latch != null) {
            ((AtomicLong) Reflect.field(latch, "count")).set(connections().size());
        }
        Reflect.call(executor, "startAcceptorThread");
    }

    private List<Object> connections() {
        return Reflect.copy(Fields.get(executor, "connections"));
    }

    /** A response that has begun may be a stream, which only the app can end. */
    @Override
    void countOwn(Tally tally) throws ReflectiveOperationException {
        for (Object processor : Reflect.copy(Reflect.field(protocol, "waitingProcessors"))) {
            Object response = Fields.get(processor, "response");
            if (response != null && Reflect.call(response, "isCommitted").equals(false)) {
                tally.active++;
                tally.oldest = 0;
            }
        }
        if (!isClosed()) {
            return;
        }
        for (Object connection : connections()) {
            Object lastWrite = Fields.get(connection, "lastWrite");
            Object processor = Fields.get(connection, "currentProcessor");
            boolean idle = (processor instanceof AtomicReference ? ((AtomicReference<?>) processor).get() : processor) == null;
            tally.expecting |= idle && lastWrite != null && System.currentTimeMillis() - (Long) lastWrite < LIVELY;
        }
    }
}
