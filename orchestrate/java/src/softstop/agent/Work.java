package softstop.agent;

import softstop.internal.Threads;

/** Tells from a stack whether a pool's thread has work that a stop could lose. */
final class Work {
    /** A loop that waits for work does so near the bottom of its stack. A request that waits for a resource is deep in it. */
    private static final int LOOP_DEPTH = 4;

    private Work() {}

    static boolean accepts(StackTraceElement[] stack) {
        return Threads.calls(stack, "java.net.ServerSocket", "accept") || Threads.calls(stack, "sun.nio.ch.ServerSocket", "accept");
    }

    static boolean isTask(StackTraceElement[] stack) {
        if (stack == null || accepts(stack) || Threads.exiting(stack) || Threads.calls(stack, "java.util.concurrent.FutureTask", "runAndReset")) {
            return false;
        }
        int own = 0;
        for (StackTraceElement frame : stack) {
            own += Threads.isPlatform(frame) || frame.getClassName().startsWith("org.apache.tomcat.util.threads.") ? 0 : 1;
        }
        // With none of the app's frames it is the JDK's own chore, or a task whose result is already out.
        return own > LOOP_DEPTH || own > 0 && !awaitsWork(stack);
    }

    private static boolean awaitsWork(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            if (!Threads.isPlatform(frame)) {
                break;
            }
            String type = frame.getClassName();
            String method = frame.getMethodName();
            boolean queue = type.endsWith("Queue") || type.endsWith("Deque");
            if (queue && (method.startsWith("take") || method.startsWith("poll")) || method.equals("lockAndDoSelect")) {
                return true;
            }
        }
        return false;
    }

    /** Jetty's acceptors, selectors and reserved threads are busy too, as far as its pool can tell. */
    static boolean isJettyRequest(StackTraceElement[] stack) {
        return isTask(stack) && (Threads.innermost(stack, true) != null || Threads.calls(stack, "org.eclipse.jetty.server.Server", "handle"));
    }
}
