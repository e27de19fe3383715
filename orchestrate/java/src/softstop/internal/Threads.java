package softstop.internal;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The JVM's threads and what their stacks say. */
public final class Threads {
    private static final String[] PLATFORM = {"java.", "javax.", "jdk.", "sun.", "com.sun.net.", "com.sun.jmx.", "com.sun.proxy.", "softstop."};
    /** Libraries that keep threads and timers of their own. Any other code is taken for the app's. */
    private static final String[] FRAMEWORKS = {
        "akka.", "ch.qos.", "com.alibaba.", "com.amazonaws.", "com.codahale.", "com.ctrip.framework.", "com.fasterxml.",
        "com.google.", "com.hazelcast.", "com.ibm.", "com.lmax.", "com.mchange.", "com.mongodb.", "com.mysql.", "com.netflix.",
        "com.newrelic.", "com.rabbitmq.", "com.sun.", "com.yammer.", "com.zaxxer.", "datadog.", "io.grpc.", "io.lettuce.",
        "io.micrometer.", "io.netty.", "io.opentelemetry.", "io.prometheus.", "io.reactivex.", "io.sentry.", "io.undertow.",
        "io.vertx.", "jakarta.", "kafka.", "kotlin.", "kotlinx.", "okhttp3.", "okio.", "oracle.", "org.apache.", "org.eclipse.",
        "org.elasticsearch.", "org.glassfish.", "org.h2.", "org.hibernate.", "org.jboss.", "org.jgroups.", "org.mariadb.",
        "org.postgresql.", "org.quartz.", "org.redisson.", "org.slf4j.", "org.springframework.", "org.xnio.", "reactor.",
        "redis.clients.", "scala.", "software.amazon.",
    };
    private static final int FRAMES_SHOWN = 3;

    private Threads() {}

    public static ThreadGroup root() {
        ThreadGroup group = Thread.currentThread().getThreadGroup();
        while (group.getParent() != null) {
            group = group.getParent();
        }
        return group;
    }

    /** Lists the platform threads without stopping them. */
    public static List<Thread> all() {
        ThreadGroup root = root();
        for (int room = root.activeCount() + 16; ; room *= 2) {
            Thread[] threads = new Thread[room];
            int count = root.enumerate(threads);
            if (count < room) {
                return Arrays.asList(threads).subList(0, count);
            }
        }
    }

    public static void startDaemon(Thread thread) {
        thread.setDaemon(true);
        thread.setContextClassLoader(null);
        thread.start();
    }

    /** Reports whether a stack is inside a method, or inside any method of the class if that is null. */
    public static boolean calls(StackTraceElement[] stack, String classPrefix, String method) {
        for (StackTraceElement frame : stack) {
            if (frame.getClassName().startsWith(classPrefix) && (method == null || method.equals(frame.getMethodName()))) {
                return true;
            }
        }
        return false;
    }

    /** A call of System.exit never returns, so nothing can usefully wait for it. */
    public static boolean exiting(StackTraceElement[] stack) {
        return calls(stack, "java.lang.Runtime", "exit");
    }

    /** Returns the frames outside the JDK, and outside the frameworks too if asked, innermost first. */
    public static List<StackTraceElement> frames(StackTraceElement[] stack, boolean appOnly) {
        List<StackTraceElement> frames = new ArrayList<>();
        for (StackTraceElement frame : stack) {
            // The classes of lambdas and proxies have no source, and only pass a call on.
            boolean generated = frame.getClassName().contains("$$") && frame.getLineNumber() <= 0;
            if (!generated && (appOnly ? isApp(frame.getClassName()) : !isPlatform(frame))) {
                frames.add(frame);
            }
        }
        return frames;
    }

    public static boolean isPlatform(StackTraceElement frame) {
        return within(frame.getClassName(), PLATFORM);
    }

    public static boolean isApp(String className) {
        return !within(className, PLATFORM) && !within(className, FRAMEWORKS);
    }

    private static boolean within(String className, String[] packages) {
        for (String prefix : packages) {
            if (className.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }

    /**
     * Says where a stack is, as "Retry.pause:12 < Outbox.flush:88 < Main.stop:30", by the frames that the app's author
     * would know best. The innermost alone is often a helper.
     */
    public static String where(StackTraceElement[] stack) {
        if (stack.length == 0) {
            return null;
        }
        List<StackTraceElement> frames = frames(stack, true);
        if (frames.isEmpty()) {
            frames = frames(stack, false);
        }
        if (frames.isEmpty()) {
            frames.add(stack[0]);
        }
        List<String> places = new ArrayList<>();
        for (StackTraceElement frame : frames.subList(0, Math.min(FRAMES_SHOWN, frames.size()))) {
            String line = frame.getLineNumber() > 0 ? ":" + frame.getLineNumber() : "";
            places.add(simpleName(frame.getClassName()) + "." + frame.getMethodName() + line);
        }
        return String.join(" < ", places);
    }

    public static String simpleName(String className) {
        return className.substring(className.lastIndexOf('.') + 1);
    }
}
