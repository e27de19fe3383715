package softstop.agent;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import softstop.internal.Fields;

/** The message listeners on a connection to ActiveMQ. The connection stays started, for the replies that work waits for. */
final class ActiveMq extends Intake {
    private static final int MAX_FILTERS = 16;

    private final List<Object> stopped = new ArrayList<>();

    private ActiveMq(Object connection) {
        super(connection, "an ActiveMQ listener");
    }

    /** A transport hands what it reads to a chain of filters, which in a client ends at its connection. */
    static void find(Object transport, Pools pools) {
        Object link = transport;
        for (int i = 0; i < MAX_FILTERS && link != null; i++) {
            if (Reflect.is(link, ".ActiveMQConnection")) {
                pools.add(new ActiveMq(link));
                return;
            }
            Object next = Fields.get(link, "transportListener");
            link = next != null ? next : Fields.get(link, "this$0");
        }
    }

    @Override
    boolean consumes() {
        return true;
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        for (Object session : Reflect.copy(Reflect.field(executor, "sessions"))) {
            for (Object consumer : Reflect.copy(Reflect.field(session, "consumers"))) {
                if (takesNewWork(consumer)) {
                    stop(consumer);
                }
            }
        }
    }

    /** A session holds the consumer's lock for one message after another, so its own queue is stopped meanwhile. */
    private void stop(Object consumer) throws ReflectiveOperationException {
        Object session = Reflect.field(consumer, "session", "executor");
        Object queue = Reflect.field(session, "messageQueue");
        Reflect.call(queue, "stop");
        try {
            stopped.add(consumer);
            Reflect.call(consumer, "stop");
        } finally {
            Reflect.call(queue, "start");
            Reflect.call(session, "wakeup");
        }
    }

    private static boolean takesNewWork(Object consumer) throws ReflectiveOperationException {
        boolean listens = ((AtomicReference<?>) Reflect.field(consumer, "messageListener")).get() != null;
        boolean forReplies = Reflect.call(Reflect.field(consumer, "info", "destination"), "isTemporary").equals(true);
        return listens && !forReplies && Reflect.field(consumer, "unconsumedMessages", "running").equals(true);
    }

    @Override
    void open() throws ReflectiveOperationException {
        for (Object consumer : stopped) {
            Reflect.call(consumer, "start");
        }
        stopped.clear();
    }
}
