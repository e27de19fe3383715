package softstop.internal;

import java.util.Arrays;
import java.util.List;

/** The JVM's threads and what their stacks say. */
public final class Threads {
    private static final String[] PLATFORM = {"java.", "javax.", "jdk.", "sun.", "com.sun.net.", "com.sun.jmx.", "com.sun.proxy.", "softstop."};
    private static final String[] FRAMEWORKS = {"org.springframework.", "org.apache.catalina.", "org.apache.coyote.",
        "org.apache.tomcat.", "org.eclipse.jetty."};

    private Threads() {}

    static ThreadGroup root() {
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

    static void startDaemon(Thread thread) {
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

    /** Returns the innermost frame outside the JDK, and outside the frameworks too if asked, or null. */
    public static StackTraceElement innermost(StackTraceElement[] stack, boolean appOnly) {
        for (StackTraceElement frame : stack) {
            if (!isPlatform(frame) && !(appOnly && within(frame, FRAMEWORKS))) {
                return frame;
            }
        }
        return null;
    }

    public static boolean isPlatform(StackTraceElement frame) {
        return within(frame, PLATFORM);
    }

    private static boolean within(StackTraceElement frame, String[] packages) {
        for (String prefix : packages) {
            if (frame.getClassName().startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }

    /** Says where a stack is, as "Outbox.flush:88", by the frame that the app's author would know best. */
    public static String where(StackTraceElement[] stack) {
        if (stack.length == 0) {
            return null;
        }
        StackTraceElement frame = innermost(stack, true);
        frame = frame != null ? frame : innermost(stack, false);
        frame = frame != null ? frame : stack[0];
        return simpleName(frame.getClassName()) + "." + frame.getMethodName()
                + (frame.getLineNumber() > 0 ? ":" + frame.getLineNumber() : "");
    }

    public static String simpleName(String className) {
        return className.substring(className.lastIndexOf('.') + 1);
    }
}
