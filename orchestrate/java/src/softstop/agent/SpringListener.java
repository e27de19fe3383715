package softstop.agent;

import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import softstop.internal.Fields;

/** A container of Spring's JMS or RabbitMQ listeners. */
final class SpringListener extends Intake {
    private static final String JMS = ".jms.listener.AbstractMessageListenerContainer";
    private static final String RABBIT = ".rabbit.listener.AbstractMessageListenerContainer";

    /** The settings that the stop has changed, with what they were. */
    private final Map<String, Object> changed = new HashMap<>();
    private boolean stopped;

    private SpringListener(Object container, String name) {
        super(container, name);
    }

    static void find(Object context, Pools pools) {
        for (Object bean : Reflect.copy(Fields.get(context, "beanFactory", "singletonObjects"))) {
            boolean registry = Reflect.is(bean, "ListenerEndpointRegistry");
            for (Object container : registry ? Reflect.copy(Fields.get(bean, "listenerContainers")) : Collections.singletonList(bean)) {
                // A template's own container takes the replies that the work in hand waits for.
                if (Reflect.is(container, JMS) || Reflect.is(container, RABBIT) && !Reflect.is(container, ".DirectReplyToMessageListenerContainer")) {
                    pools.add(new SpringListener(container, Reflect.is(container, JMS) ? "a JMS listener" : "a RabbitMQ listener"));
                }
            }
        }
    }

    @Override
    boolean consumes() {
        return true;
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        stopped = Reflect.call(executor, "isRunning").equals(true);
        if (!stopped) {
            return;
        }
        // JMS acknowledges a message as it is received, and Spring would throw away one that came during the stop.
        change("acceptMessagesWhileStopping", true);
        // RabbitMQ's container gives back what it has only fetched, and does not cut the message that it is handling.
        change("forceStop", true);
        change("shutdownTimeout", TimeUnit.HOURS.toMillis(1));
        Reflect.call(executor, "stop");
    }

    private void change(String setting, Object value) throws ReflectiveOperationException {
        Object before = Fields.get(executor, setting);
        if (before != null) {
            changed.put(setting, before);
            Reflect.set(executor, setting, value);
        }
    }

    @Override
    void open() throws ReflectiveOperationException {
        if (stopped) {
            Reflect.call(executor, "start");
        }
        for (Map.Entry<String, Object> setting : changed.entrySet()) {
            Reflect.set(executor, setting.getKey(), setting.getValue());
        }
        changed.clear();
    }

    @Override
    void countOwn(Tally tally) {
        Object consumers = isClosed() && stopped ? Fields.call(executor, "getActiveConsumerCount") : null;
        tally.closing |= consumers != null && (Integer) consumers > 0;
    }
}
