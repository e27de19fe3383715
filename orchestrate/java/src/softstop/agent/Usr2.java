package softstop.agent;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;
import softstop.internal.Fields;

/** The app's own handler of USR2, behind an observer that passes each call on. */
final class Usr2 implements InvocationHandler {
    private final Class<?> signalType = Class.forName(Fields.JAVA == 8 ? "sun.misc.Signal" : "jdk.internal.misc.Signal");
    /** The JDK's table, which holds only handlers written in Java. */
    private final Map<Object, Object> handlers;
    private Object handler;
    private Object observer;
    private int running;
    /** Threads with a higher ID were made after the handler was called. */
    private volatile long lastOldThread = Long.MAX_VALUE;

    @SuppressWarnings("unchecked")
    Usr2() throws ReflectiveOperationException {
        handlers = (Map<Object, Object>) Fields.open(signalType, "handlers").get(null);
    }

    /** Reports whether the app has a handler, and observes it from now on. */
    synchronized boolean isHandled() {
        synchronized (handlers) {
            for (Map.Entry<Object, Object> entry : handlers.entrySet()) {
                if (entry.getKey().toString().equals("SIGUSR2")) {
                    observe(entry);
                    return true;
                }
            }
        }
        return false;
    }

    /** A handler that the app sets later may call the one before it, which is the observer, so there is only ever one. */
    private void observe(Map.Entry<Object, Object> entry) {
        if (observer != null) {
            return;
        }
        try {
            Class<?> type = Class.forName(signalType.getName() + (Fields.JAVA == 8 ? "Handler" : "$Handler"));
            observer = Proxy.newProxyInstance(Usr2.class.getClassLoader(), new Class<?>[] {type}, this);
            handler = entry.setValue(observer);
        } catch (ClassNotFoundException unknownVersion) {
            observer = this;
        }
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (method.getDeclaringClass() == Object.class) {
            return method.invoke(this, arguments);
        }
        synchronized (this) {
            running++;
            lastOldThread = Math.min(lastOldThread, Thread.currentThread().getId());
        }
        try {
            return method.invoke(handler, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        } finally {
            synchronized (this) {
                running--;
            }
        }
    }

    synchronized boolean hasReturned() {
        return lastOldThread != Long.MAX_VALUE && running == 0;
    }

    /** A handler often leaves its drain to a thread of its own. */
    boolean started(Thread thread) {
        return thread.getId() > lastOldThread;
    }

    void forget() {
        lastOldThread = Long.MAX_VALUE;
    }
}
