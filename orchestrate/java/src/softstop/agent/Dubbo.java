package softstop.agent;

import java.util.List;
import softstop.internal.Clock;

/** Dubbo's providers, which leave the registry and tell their consumers so, by Dubbo's own commands. */
final class Dubbo extends Intake {
    private static final String COMMANDS = "org.apache.dubbo.qos.command.impl.";

    private volatile long toldAt;

    Dubbo(Object framework) {
        super(framework, "Dubbo");
    }

    @Override
    boolean serves() {
        return true;
    }

    @Override
    void shut(boolean gated) throws ReflectiveOperationException {
        toldAt = 0;
        if (isRegistered()) {
            toldAt = Clock.now();
            tellConsumers("readonly");
            command("Offline", "offline");
            toldAt = Clock.now();
        }
    }

    @Override
    void open() throws ReflectiveOperationException {
        if (toldAt != 0) {
            command("Online", "online");
            tellConsumers("writeable");
        }
    }

    /** One that the operator has taken offline must not be put back by an undo. */
    private boolean isRegistered() throws ReflectiveOperationException {
        for (Object provider : Reflect.copy(Reflect.call(Reflect.call(executor, "getServiceRepository"), "allProviderModels"))) {
            List<Object> entries = Reflect.copy(Reflect.call(provider, "getStatedUrl"));
            for (Object entry : entries) {
                if (Reflect.call(entry, "isRegistered").equals(true)) {
                    return true;
                }
            }
        }
        return false;
    }

    private void tellConsumers(String event) throws ReflectiveOperationException {
        Class<?> servers = Reflect.beside(executor, "org.apache.dubbo.rpc.GracefulShutdown");
        for (Object server : Reflect.copy(Reflect.call(servers, "getGracefulShutdowns", executor))) {
            Reflect.call(server, event);
        }
    }

    private void command(String name, String method) throws ReflectiveOperationException {
        Object instance = Reflect.beside(executor, COMMANDS + name).getConstructor(executor.getClass()).newInstance(executor);
        Reflect.call(instance, method, ".*");
    }

    /** Calls that were sent before the word came are still on their way. */
    @Override
    void countOwn(Tally tally) {
        tally.expecting = isClosed() && Clock.now() < toldAt + LIVELY;
    }
}
