package softstop.agent;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import softstop.internal.Clock;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** One of the JVM's shutdown hooks. */
final class SeenHook implements Thread.UncaughtExceptionHandler {
    /** How long one of the JDK's own hooks runs before it is worth a mention. */
    private static final long HANG = 1000;
    private static final StackTraceElement[] NO_STACK = {};
    private static final List<String> OWN_TIME = Arrays.asList(
            "org.springframework.context.support.DefaultLifecycleProcessor$LifecycleGroup.stop",
            "org.springframework.scheduling.concurrent.ExecutorConfigurationSupport.awaitTerminationIfNecessary",
            "org.springframework.core.task.SimpleAsyncTaskExecutor.close",
            "org.apache.catalina.core.StandardWrapper.unload",
            "org.apache.catalina.core.StandardContext.stopInternal",
            "org.apache.tomcat.util.net.AbstractEndpoint.awaitConnectionsClose",
            "org.eclipse.jetty.server.Server.doStop",
            "org.eclipse.jetty.util.FutureCallback.get");

    private final Thread thread;
    private final String name;
    private final SpringClose spring;
    private boolean hidden;
    private boolean inOwnTime;
    private volatile Thread.UncaughtExceptionHandler next;
    private volatile Throwable failure;
    private long started;
    private long ended;

    SeenHook(Thread thread, Names names) {
        this.thread = thread;
        Object task = Tasks.of(thread);
        Class<?> code = (task != null && thread.getClass().getClassLoader() == null ? task : thread).getClass();
        hidden = isHousekeeping(code);
        spring = SpringClose.of(task != null ? task : thread);
        String stem = Names.stem(thread.getName());
        name = names.unique(spring != null ? "spring" : stem.equals("Thread") || stem.isEmpty() ? label(code) : thread.getName());
    }

    /** Threads and tasks from java.lang and java.util.concurrent only carry the app's code. */
    private static boolean isHousekeeping(Class<?> code) {
        String name = code.getName();
        ClassLoader loader = code.getClassLoader();
        boolean jdk = loader == null || loader.getClass().getName().endsWith("$PlatformClassLoader");
        return jdk && !name.startsWith("java.lang.") && !name.startsWith("java.util.concurrent.");
    }

    /** Names a lambda or an anonymous class by the class that it is written in. */
    private static String label(Class<?> code) {
        String name = code.getName();
        int lambda = name.indexOf("$$Lambda");
        StringBuilder label = new StringBuilder();
        for (String part : Threads.simpleName(lambda < 0 ? name : name.substring(0, lambda)).split("\\$")) {
            if (!Names.stem(part).isEmpty()) {
                label.append(label.length() == 0 ? "" : ".").append(part);
            }
        }
        return label.toString();
    }

    @Override
    public void uncaughtException(Thread hook, Throwable e) {
        failure = e;
        next.uncaughtException(hook, e);
    }

    /** Reports whether the hook was last seen in a wait that a framework bounds by the app's own settings. */
    boolean inOwnTime() {
        return inOwnTime;
    }

    private static boolean isOwnTime(StackTraceElement[] stack) {
        List<StackTraceElement> frames = Threads.frames(stack, false);
        return !frames.isEmpty() && OWN_TIME.contains(frames.get(0).getClassName() + "." + frames.get(0).getMethodName());
    }

    void report(List<Map<String, Object>> state, boolean shuttingDown) {
        Thread.State life = thread.getState();
        if (shuttingDown && next == null && life != Thread.State.TERMINATED) {
            started = Clock.now();
            next = thread.getUncaughtExceptionHandler();
            if (next != null) {
                thread.setUncaughtExceptionHandler(this);
            }
        }
        String now = life == Thread.State.NEW ? Messages.PENDING : life != Thread.State.TERMINATED ? Messages.RUNNING
                : failure != null ? Messages.FAILED : Messages.DONE;
        boolean running = now.equals(Messages.RUNNING);
        if (running || ended == 0 && life == Thread.State.TERMINATED) {
            ended = running ? 0 : Clock.now();
        }
        long ms = started == 0 || life == Thread.State.NEW ? 0 : (running ? Clock.now() : ended) - started;
        hidden &= !(running && ms > HANG);
        if (hidden) {
            return;
        }
        StackTraceElement[] stack = running ? thread.getStackTrace() : NO_STACK;
        inOwnTime = life == Thread.State.TIMED_WAITING && isOwnTime(stack);
        String detail = now.equals(Messages.FAILED) ? failure.toString() : Threads.where(stack);
        if (spring != null) {
            spring.report(state, name, now, now.equals(Messages.FAILED) ? failure.getStackTrace() : stack, detail, ms);
        } else {
            state.add(Messages.hook(name, now, 0, 0, detail, ms));
        }
    }
}
