package softstop.agent;

import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.LockSupport;
import softstop.internal.Clock;
import softstop.internal.Fields;

/** One of Jetty's connectors. Its shutdown() would drop each client's next request, so it only stops keeping them alive. */
final class Jetty extends Intake {
    /** In milliseconds. */
    private static final long ACCEPTOR_PATIENCE = 1000;

    private final List<Object> persistent = new ArrayList<>();
    private boolean unbound;

    private Jetty(Object connector) throws ReflectiveOperationException {
        super(connector, "jetty-" + Reflect.call(connector, "getLocalPort") + "-async");
    }

    /** A connector's selectors lease their threads from the pool, which is the only way from the pool to them. */
    static void find(Object threads, Pools pools) throws ReflectiveOperationException {
        Object budget = Fields.get(threads, "_budget");
        if (budget == null) {
            return;
        }
        for (Object leases : Fields.ofType(budget, Collection.class, Object.class)) {
            for (Object lease : Reflect.copy(leases)) {
                Object selectors = Fields.get(lease, "leasee");
                if (Reflect.is(selectors, "$ServerConnectorManager")) {
                    watch(selectors, pools);
                }
            }
        }
    }

    static void watch(Object selectors, final Pools pools) throws ReflectiveOperationException {
        Object connector = Reflect.field(selectors, "this$0");
        if (!pools.isNew(connector)) {
            return;
        }
        final Jetty jetty = new Jetty(connector);
        final Object threads = Reflect.call(connector, "getExecutor");
        pools.add(jetty);
        Connectors.watchJetty(selectors, new Runnable() {
            @Override
            public void run() {
                jetty.cut();
                SeenPool pool = pools.of(threads);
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
        for (Object factory : Reflect.copy(Reflect.call(executor, "getConnectionFactories"))) {
            Object settings = Fields.call(factory, "getHttpConfiguration");
            if (settings != null && Reflect.call(settings, "isPersistentConnectionsEnabled").equals(true)) {
                persistent.add(settings);
                Reflect.call(settings, "setPersistentConnectionsEnabled", false);
            }
        }
        // A socket that was inherited, or bound by root before it changed user, could not be opened again.
        boolean inherited = Reflect.call(executor, "isInheritChannel").equals(true);
        boolean selectorAccepts = Reflect.call(executor, "getAcceptors").equals(0);
        if (gated || inherited || selectorAccepts || (Integer) Reflect.call(executor, "getPort") < FIRST_OPEN_PORT) {
            return;
        }
        unbound = true;
        Reflect.call(executor, "setAccepting", false);
        Reflect.call(executor, "close");
    }

    @Override
    void open() throws ReflectiveOperationException {
        for (Object settings : persistent) {
            Reflect.call(settings, "setPersistentConnectionsEnabled", true);
        }
        persistent.clear();
        if (unbound) {
            unbound = false;
            Thread[] acceptors = (Thread[]) Reflect.field(executor, "_acceptors");
            awaitRest(acceptors);
            Reflect.call(executor, "open");
            Reflect.call(executor, "setAccepting", true);
            replaceEnded(acceptors);
        }
    }

    /** An acceptor ends when its socket is closed under it, and one that was between two clients waits to go on. */
    private static void awaitRest(Thread[] acceptors) {
        long limit = Clock.now() + ACCEPTOR_PATIENCE;
        for (int i = 0; i < acceptors.length; i++) {
            while (isActive(acceptors[i]) && Clock.now() < limit) {
                LockSupport.parkNanos(1_000_000);
            }
        }
    }

    private static boolean isActive(Thread acceptor) {
        return acceptor != null && acceptor.getState() != Thread.State.WAITING;
    }

    private void replaceEnded(Thread[] acceptors) throws ReflectiveOperationException {
        Class<?> connector = Reflect.beside(executor, "org.eclipse.jetty.server.AbstractConnector");
        Constructor<?> acceptor = Reflect.beside(executor, connector.getName() + "$Acceptor").getDeclaredConstructor(connector, int.class);
        acceptor.setAccessible(true);
        for (int i = 0; i < acceptors.length; i++) {
            if (acceptors[i] == null) {
                ((Executor) Reflect.call(executor, "getExecutor")).execute((Runnable) acceptor.newInstance(executor, i));
            }
        }
    }

    @Override
    void countOwn(Tally tally) throws ReflectiveOperationException {
        for (Object endPoint : Reflect.copy(Reflect.call(executor, "getConnectedEndPoints"))) {
            Object connection = Fields.get(endPoint, "_connection");
            if (Reflect.is(connection, ".SslConnection")) {
                Object inner = Fields.get(connection, "_sslEndPoint");
                connection = Fields.get(inner != null ? inner : Fields.get(connection, "_decryptedEndPoint"), "_connection");
            }
            if (!Reflect.is(connection, ".HttpConnection")) {
                continue;
            }
            // A response that has begun may be a stream, which only the app can end.
            boolean begun = !"START".equals(String.valueOf(Fields.get(connection, "_generator", "_state")));
            if (!begun && isSuspended(connection)) {
                tally.active++;
                tally.oldest = 0;
            } else if (!begun && isClosed()) {
                tally.expecting |= (Long) Reflect.call(endPoint, "getIdleFor") < LIVELY;
            }
        }
    }

    /** Reports whether a request waits on no thread. */
    private static boolean isSuspended(Object connection) {
        Object channel = Fields.get(connection, "_httpChannel");
        boolean before12 = channel == null;
        if (before12) {
            return "WAITING".equals(String.valueOf(Fields.get(connection, "_channel", "_state", "_state")));
        }
        return Fields.get(channel, "_request") != null && Fields.get(channel, "_handling") == null;
    }
}
