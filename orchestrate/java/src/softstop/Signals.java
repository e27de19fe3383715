package softstop;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import softstop.internal.Log;

/** The handler of one signal. Compiling for Java 8 hides sun.misc.Signal, so it is reached by reflection. */
final class Signals implements InvocationHandler {
    /** HotSpot ignores a _JAVA_SR_SIGNUM that is not above SEGV and below NSIG. */
    private static final int LOWEST_MOVE = 12, HIGHEST_MOVE = System.getProperty("os.name").equals("Linux") ? 64 : 31;

    private final Lifecycle lifecycle;
    private final Class<?> signalType = Class.forName("sun.misc.Signal");
    private final Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
    private final Object signal;
    private final int number;
    private final boolean stops;
    private final AtomicBoolean seen = new AtomicBoolean();
    private Object previous;

    private Signals(Lifecycle lifecycle, String name) throws ReflectiveOperationException {
        this.lifecycle = lifecycle;
        signal = signalType.getConstructor(String.class).newInstance(name);
        number = (Integer) signalType.getMethod("getNumber").invoke(signal);
        stops = !name.equals("USR2");
    }

    static void install(Lifecycle lifecycle) {
        try {
            Signals drain = new Signals(lifecycle, "USR2");
            if (hotSpotHasLeft(drain.number)) {
                drain.handle();
            }
            for (String name : new String[] {"TERM", "INT", "HUP"}) {
                new Signals(lifecycle, name).handle();
            }
        } catch (ReflectiveOperationException e) {
            Log.say("cannot handle signals, so they will not run the shutdown in order (is -Xrs set, or jdk.unsupported absent?): "
                    + (e.getCause() != null ? e.getCause() : e));
        }
    }

    /** HotSpot sends itself USR2 to sample threads, so a Flight Recorder recording would start a drain. */
    private static boolean hotSpotHasLeft(int usr2) {
        Matcher moved = Pattern.compile("\\s*\\+?0*([0-9]{1,9})").matcher(System.getenv().getOrDefault("_JAVA_SR_SIGNUM", ""));
        int to = moved.lookingAt() ? Integer.parseInt(moved.group(1)) : usr2;
        return to != usr2 && to >= LOWEST_MOVE && to <= HIGHEST_MOVE;
    }

    private synchronized void handle() throws ReflectiveOperationException {
        Object handler = Proxy.newProxyInstance(Signals.class.getClassLoader(), new Class<?>[] {handlerType}, this);
        previous = signalType.getMethod("handle", signalType, handlerType).invoke(null, signal, handler);
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws ReflectiveOperationException {
        if (method.getDeclaringClass() == Object.class) {
            return method.invoke(this, arguments);
        }
        if (!stops) {
            lifecycle.drain();
            passOn();
        } else if (!seen.getAndSet(true)) {
            // A signal's own thread is a daemon, so the JVM could exit under it.
            Thread thread = new Thread(this::stopAndExit, "softstop-signal");
            thread.setDaemon(false);
            thread.start();
        }
        return null;
    }

    private void stopAndExit() {
        lifecycle.stop();
        lifecycle.await();
        if (!passOn()) {
            System.exit(128 + number);
        }
    }

    /** Calls the handler that was there before. The JVM's own runs the other shutdown hooks and exits. */
    private boolean passOn() {
        Object handler;
        synchronized (this) {
            handler = previous;
        }
        try {
            if (handler == null || handler == handlerType.getField("SIG_DFL").get(null) || handler == handlerType.getField("SIG_IGN").get(null)) {
                return false;
            }
            handlerType.getMethod("handle", signalType).invoke(handler, signal);
            return true;
        } catch (ReflectiveOperationException e) {
            Log.say("the earlier handler of " + signal + " failed: " + e.getCause());
            return false;
        }
    }
}
