package softstop.agent;

import java.util.Map;
import softstop.internal.Fields;
import softstop.internal.Messages;
import softstop.internal.Threads;

/** Jetty's QueuedThreadPool. Its acceptors, selectors and reserved threads are busy too, as far as it can tell. */
final class JettyPool extends StackPool {
    JettyPool(Object executor, String name) {
        super(executor, name);
    }

    @Override
    boolean shownWhenIdle() {
        return true;
    }

    @Override
    String state() {
        Object state = Fields.call(executor, "getState");
        return "STOPPED".equals(state) ? Messages.DONE : "STOPPING".equals(state) ? Messages.DRAINING : Messages.OPEN;
    }

    @Override
    Work judge(Thread thread, StackTraceElement[] stack) {
        boolean serves = Work.isRequest(stack) || !Threads.frames(stack, true).isEmpty();
        return serves ? Work.of(thread, stack) : Work.NONE;
    }

    /** Jetty queues its own chores too, but those wait only while every thread is taken. */
    @Override
    void countRest(Tally tally, Map<Thread, Work> judged) throws ReflectiveOperationException {
        boolean full = tally.active > 0 && state().equals(Messages.OPEN) && Reflect.call(executor, "getIdleThreads").equals(0);
        tally.queued = full ? (Integer) Reflect.call(executor, "getQueueSize") : 0;
    }
}
