package softstop.agent;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import softstop.internal.Threads;

/** What a thread is doing, as far as a stop is concerned. */
enum Work {
    /** It is idle, or runs only the JDK's code. */
    NONE,
    /** It is in a loop that is not meant to end. */
    LOOP,
    /** It may or may not end: it is waited for briefly, and never counted as lost. */
    UNSURE,
    /** It runs a periodic job of the app's. */
    PERIODIC,
    /** It runs a task or a request. */
    TASK,
    /** It is a loop of the app's that has taken a piece of work from a queue. */
    ITEM;

    static final String SCHEDULED_METHOD = "org.springframework.scheduling.support.ScheduledMethodRunnable";

    /** A loop that waits for work does so near the bottom of its stack. A request that waits for a resource is deep in it. */
    private static final int LOOP_DEPTH = 4;
    private static final List<String> OPEN_WAITS = Arrays.asList(
            "java.lang.Object", "java.lang.Thread", "java.util.concurrent.CountDownLatch", "java.util.concurrent.locks.LockSupport",
            "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject");

    boolean isWork() {
        return compareTo(PERIODIC) >= 0;
    }

    /** Judges a thread that runs tasks. A thread that has ended has a null stack. */
    static Work of(Thread thread, StackTraceElement[] stack) {
        if (stack == null || Threads.exiting(stack)) {
            return NONE;
        }
        List<StackTraceElement> own = Threads.frames(stack, false);
        if (own.isEmpty()) {
            return NONE;
        }
        if (accepts(stack) || own.size() <= LOOP_DEPTH && awaitsWork(stack)) {
            return LOOP;
        }
        List<StackTraceElement> app = Threads.frames(stack, true);
        Loop.Shape shape = shape(app, thread);
        if (isRequest(stack)) {
            return shape == Loop.Shape.ENDLESS ? LOOP : TASK;
        }
        if (shape == Loop.Shape.TAKES) {
            return awaitsWork(stack) ? LOOP : ITEM;
        }
        if (shape == Loop.Shape.ENDLESS) {
            return LOOP;
        }
        boolean periodic = isPeriodic(stack);
        if (app.isEmpty()) {
            return periodic || awaitsWork(stack) || isFrameworksLoop(own, thread) ? LOOP : UNSURE;
        }
        boolean blockedOnInput = shape == Loop.Shape.READS && isBlocked(stack);
        if (shape == Loop.Shape.AWAITS || blockedOnInput || waitsWithNoEnd(thread, stack)) {
            return UNSURE;
        }
        if (periodic) {
            return PERIODIC;
        }
        // What a framework's loop calls may be the app's listener, or another library that waits for messages.
        return isListener(stack) || !isFrameworksLoop(own, thread) ? TASK : UNSURE;
    }

    private static Loop.Shape shape(List<StackTraceElement> frames, Thread thread) {
        Loop.Shape shape = Loop.Shape.ENDS;
        for (StackTraceElement frame : frames.subList(Math.max(0, frames.size() - LOOP_DEPTH), frames.size())) {
            shape = Loop.more(shape, Classes.shapeOf(frame, thread));
        }
        return shape;
    }

    private static boolean isFrameworksLoop(List<StackTraceElement> own, Thread thread) {
        int first = own.size();
        while (first > 0 && !Threads.isApp(own.get(first - 1).getClassName())) {
            first--;
        }
        List<StackTraceElement> callers = new ArrayList<>();
        for (StackTraceElement frame : own.subList(first, own.size())) {
            // A pool's own loop runs every task.
            if (!frame.getClassName().contains("ThreadPool") && !frame.getClassName().endsWith(".TaskThread$WrappingRunnable")) {
                callers.add(frame);
            }
        }
        return shape(callers, thread).compareTo(Loop.Shape.AWAITS) >= 0;
    }

    static boolean isRequest(StackTraceElement[] stack) {
        return Threads.calls(stack, "org.apache.tomcat.util.net.SocketProcessorBase", "run")
                || Threads.calls(stack, "org.eclipse.jetty.server.Server", "handle");
    }

    static boolean isListener(StackTraceElement[] stack) {
        return Threads.calls(stack, "org.springframework.messaging.handler.invocation.InvocableHandlerMethod", "invoke");
    }

    static boolean isPeriodic(StackTraceElement[] stack) {
        return Threads.calls(stack, "java.util.concurrent.FutureTask", "runAndReset") || Threads.calls(stack, SCHEDULED_METHOD, "run")
                || Threads.calls(stack, "org.quartz.core.JobRunShell", "run");
    }

    static boolean accepts(StackTraceElement[] stack) {
        return Threads.calls(stack, "java.net.ServerSocket", "accept") || Threads.calls(stack, "sun.nio.ch.ServerSocket", "accept");
    }

    /** Reports whether a thread waits in the kernel, or is parked, in any way but a sleep. */
    static boolean isBlocked(StackTraceElement[] stack) {
        if (stack.length == 0) {
            return false;
        }
        boolean waits = stack[0].isNativeMethod() || stack[0].getClassName().equals("java.lang.VirtualThread");
        return waits && !Threads.calls(stack, "java.lang.Thread", "sleep");
    }

    /** Such a task may be waiting for a shutdown hook to release it. */
    private static boolean waitsWithNoEnd(Thread thread, StackTraceElement[] stack) {
        int called = 0;
        while (Threads.isPlatform(stack[called])) {
            called++;
        }
        boolean byApp = called > 0 && Threads.isApp(stack[called].getClassName());
        return byApp && thread.getState() == Thread.State.WAITING && OPEN_WAITS.contains(stack[called - 1].getClassName());
    }

    static boolean awaitsWork(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            if (!Threads.isPlatform(frame)) {
                break;
            }
            String type = frame.getClassName();
            String method = frame.getMethodName();
            boolean queue = type.endsWith("Queue") || type.endsWith("Deque");
            boolean takes = method.startsWith("take") || method.startsWith("poll");
            if (queue && takes || method.equals("lockAndDoSelect")) {
                return true;
            }
        }
        return false;
    }
}
