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
    private final Runnable cut;

    private Connectors(Runnable cut) {
        this.cut = cut;
    }

    static void watchTomcat(Object connector, Runnable cut) {
        listen(connector, "org.apache.catalina.LifecycleListener", "addLifecycleListener", cut);
    }

    static void watchJetty(Object selectors, Runnable cut) {
        listen(selectors, "org.eclipse.jetty.util.component.LifeCycle$Listener", "addLifeCycleListener", cut);
    }

    private static void listen(Object component, String listenerClass, String add, Runnable cut) {
        try {
            Class<?> type = Class.forName(listenerClass, false, component.getClass().getClassLoader());
            Object listener = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, new Connectors(cut));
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
            cut.run();
        }
        return null;
    }
}
