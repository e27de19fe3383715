package softstop.agent;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import softstop.internal.Fields;
import softstop.internal.Threads;

/** Looks through the wrappers around a thread's or a timer's task. */
final class Tasks {
    private static final int MAX_WRAPPERS = 10;
    private static final Class<?>[] WRAPPED = {Runnable.class, Callable.class, Supplier.class};

    private Tasks() {}

    /** Returns what a thread was made to run, or null. A subclass of Thread may have fields of the same names. */
    static Object of(Thread thread) {
        if (VirtualThreads.is(thread)) {
            return Fields.get(thread, "cont", "target");
        }
        try {
            Field field = Fields.open(Thread.class, Fields.JAVA < 19 ? "target" : "holder");
            return Fields.JAVA < 19 ? field.get(thread) : Fields.get(field.get(thread), "task");
        } catch (ReflectiveOperationException e) {
            return null;
        }
    }

    /** Returns a thread or a task and all that it wraps, outermost first. */
    static List<Object> partsOf(Object outermost) {
        List<Object> parts = new ArrayList<>();
        parts.add(outermost);
        Set<Object> seen = Reflect.identitySet();
        seen.add(outermost);
        int next = 0;
        for (int depth = 0; depth < MAX_WRAPPERS; depth++) {
            for (int end = parts.size(); next < end; next++) {
                for (Object inner : inside(parts.get(next))) {
                    if (inner != null && !(inner instanceof Thread) && seen.add(inner)) {
                        parts.add(inner);
                    }
                }
            }
        }
        return parts;
    }

    private static List<Object> inside(Object part) {
        List<Object> inside = new ArrayList<>();
        if (part instanceof Thread) {
            inside.add(of((Thread) part));
        }
        if (VirtualThreads.is(part)) {
            return inside;
        }
        for (Class<?> type : WRAPPED) {
            inside.addAll(Fields.ofType(part, type, part instanceof Thread ? Thread.class : Object.class));
        }
        return inside;
    }

    /** Reports whether a task runs the app's code, and so is no chore of a framework's. */
    static boolean isApps(Object task) {
        for (Object part : partsOf(task)) {
            String type = part.getClass().getName();
            if (Threads.isApp(type) || type.equals(Work.SCHEDULED_METHOD)) {
                return true;
            }
        }
        return false;
    }

    /** Spring runs a cron job as a timer that sets the next one. */
    static boolean isCron(Object timer) {
        return Reflect.is(Fields.get(timer, "callable", "task"), ".ReschedulingRunnable");
    }
}
