package softstop.agent;

import java.util.Map;
import softstop.internal.Fields;

/** Spring Boot's readiness, which tells a balancer that probes it to send no more. */
final class Readiness extends Intake {
    private static final String PACKAGE = "org.springframework.boot.availability.";

    private final Object context;
    private boolean refusing;

    private Readiness(Object availability, Object context) {
        super(availability, "Spring Boot's readiness");
        this.context = context;
    }

    static void find(Object context, Pools pools) {
        Object beans = Fields.get(context, "beanFactory", "singletonObjects");
        Object availability = beans == null ? null : ((Map<?, ?>) beans).get("applicationAvailability");
        if (availability != null) {
            pools.add(new Readiness(availability, context));
        }
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        refusing = Reflect.call(executor, "getReadinessState").toString().equals("ACCEPTING_TRAFFIC");
        if (refusing) {
            publish("REFUSING_TRAFFIC");
        }
    }

    @Override
    void open() throws ReflectiveOperationException {
        if (refusing) {
            publish("ACCEPTING_TRAFFIC");
        }
    }

    private void publish(String state) throws ReflectiveOperationException {
        Object value = Reflect.beside(executor, PACKAGE + "ReadinessState").getField(state).get(null);
        Reflect.call(Reflect.beside(executor, PACKAGE + "AvailabilityChangeEvent"), "publish", context, value);
    }
}
