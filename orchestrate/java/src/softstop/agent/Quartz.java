package softstop.agent;

import softstop.internal.Fields;

/** A Quartz scheduler. Its jobs are seen on its threads. */
final class Quartz extends SeenPool {
    private boolean held;

    Quartz(Object scheduler) {
        super(scheduler, "Quartz");
    }

    /** A job that has been handed to a thread shows in no stack yet. */
    @Override
    void count(Tally tally) {
        Object threads = Fields.get(executor, "resources", "threadPool");
        for (Object worker : Reflect.copy(Fields.get(threads, "busyWorkers"))) {
            tally.moving |= held && ((Thread) worker).isAlive();
        }
    }

    @Override
    boolean hold() throws ReflectiveOperationException {
        if (!held && Reflect.call(executor, "isInStandbyMode").equals(false) && !isShutDown()) {
            held = true;
            Reflect.call(executor, "standby");
        }
        return held;
    }

    @Override
    void release() throws ReflectiveOperationException {
        if (held && !isShutDown()) {
            Reflect.call(executor, "start");
        }
        held = false;
    }

    private boolean isShutDown() throws ReflectiveOperationException {
        return Reflect.call(executor, "isShuttingDown").equals(true);
    }
}
