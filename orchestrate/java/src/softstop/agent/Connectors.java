package softstop.agent;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.EventListener;
import softstop.internal.Fields;

/**
 * Listens for the moment at which a server closes its connections. A request that runs then has lost its client,
 * though its thread may go on to finish as if all were well.
 */
final class Connectors implements InvocationHandler {
    private final SeenPool pool;

    private Connectors(SeenPool pool) {
        this.pool = pool;
    }

    static void watchTomcat(Object connector, SeenPool pool) {
        listen(connector, "org.apache.catalina.LifecycleListener", "addLifecycleListener", pool);
    }

    static void watchJetty(Object selectors, SeenPool pool) {
        listen(selectors, "org.eclipse.jetty.util.component.LifeCycle$Listener", "addLifeCycleListener", pool);
    }

    private static void listen(Object component, String listenerClass, String add, SeenPool pool) {
        try {
            Class<?> type = Class.forName(listenerClass, false, component.getClass().getClassLoader());
            Object listener = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, new Connectors(pool));
            Method method;
            try {
                method = component.getClass().getMethod(add, type);
            } catch (NoSuchMethodException fromJetty10) {
                method = component.getClass().getMethod("addEventListener", EventListener.class);
            }
            method.invoke(component, listener);
        } catch (ReflectiveOperationException | RuntimeException | LinkageError unknownVersion) {
            // Its pool is still counted, as any other is.
        }
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws ReflectiveOperationException {
        String name = method.getName();
        if (name.equals("equals")) {
            return proxy == arguments[0];
        }
        if (method.getDeclaringClass() == Object.class) {
            return method.invoke(this, arguments);
        }
        if (name.equals("lifeCycleStopping") || name.equals("lifecycleEvent") && "before_stop".equals(Fields.call(arguments[0], "getType"))) {
            pool.cut();
        }
        return null;
    }
}
